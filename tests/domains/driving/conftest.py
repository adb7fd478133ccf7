import numpy as np
import pandas as pd
import pytest

FOOT = 0.3048


@pytest.fixture(scope="session")
def platoon():
    """An NGSIM table. Three cars in lane 1 keep 10 m/s, 20 m apart, and the first leaves early.

    A fourth keeps 12 m/s in lane 2. All are 5 m long and 2 m wide.
    """
    cars = [(1, 1, 45.0, 10.0, 30), (2, 1, 25.0, 10.0, 62), (3, 1, 5.0, 10.0, 62)]
    cars.append((4, 2, 30.0, 12.0, 62))
    tables = []
    for vehicle, lane, front, speed, count in cars:
        frames = np.arange(count)
        columns = {
            "Vehicle_ID": vehicle,
            "Frame_ID": 100 + frames,
            "Total_Frames": count,
            "Global_Time": 1113433136000 + 100 * frames,
            "Local_X": 12.0 * lane - 6,
            "Local_Y": ((front + speed * frames / 10) / FOOT).round(4),
            "Global_X": 6e6 + 12.0 * lane - 6,
            "Global_Y": (2e6 + (front + speed * frames / 10) / FOOT).round(4),
            "v_Length": round(5 / FOOT, 4),
            "v_Width": round(2 / FOOT, 4),
            "v_Class": 2,
            "v_Vel": round(speed / FOOT, 2),
            "v_Acc": 0.0,
            "Lane_ID": lane,
        }
        unused = dict.fromkeys(["Preceding", "Following", "Space_Headway", "Time_Headway"], 0)
        tables.append(pd.DataFrame(columns | unused))
    return pd.concat(tables, ignore_index=True)


@pytest.fixture(scope="session")
def platoon_file(platoon, tmp_path_factory):
    path = tmp_path_factory.mktemp("traffic") / "platoon.csv"
    platoon.to_csv(path, index=False)
    return str(path)
