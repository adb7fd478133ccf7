import gzip
import os

import numpy as np
import pandas as pd
import pytest

from hgail.domains.driving.generated import generated_scenes
from hgail.domains.driving.readers import read_scenes
from hgail.domains.driving.scenes import bounds_of
from hgail.domains.driving.splits import select_split
from hgail.errors import InputError


def read(table, path, roadway=None, site=None, **style):
    table.to_csv(path, index=False, **style)
    return read_scenes(str(path), roadway, site)


def lengths(scene):
    return bounds_of(scene.track)[1].tolist()


def commonroad(path, radius=300.0):
    """Two lanes that bend left, and a car at 10 m/s in the middle of the outer one."""

    def point(distance, out):
        x, y = (radius + out) * np.array([np.cos(distance / radius), np.sin(distance / radius)])
        return f"<point><x>{x}</x><y>{y}</y></point>"

    def bound(side, out):
        return f"<{side}Bound>{''.join(point(d, out) for d in range(0, 200, 2))}</{side}Bound>"

    def state(tag, t):
        place = f"<position>{point(70 + t, 2)}</position>"
        return f"<{tag}>{place}<time><exact>{t}</exact></time></{tag}>"

    lanes = "".join(
        f"<lanelet>{bound('left', o)}{bound('right', o + 4)}</lanelet>" for o in (-4, 0)
    )
    shape = "<shape><rectangle><length>4</length><width>2</width></rectangle></shape>"
    later = "".join(state("state", t) for t in range(1, 60))
    car = f"{shape}{state('initialState', 0)}<trajectory>{later}</trajectory>"
    text = f'<commonRoad timeStepSize="0.1">{lanes}<dynamicObstacle id="7">{car}</dynamicObstacle>'
    path.write_text(text + "</commonRoad>")
    return path


@pytest.mark.parametrize(
    "name, style",
    [
        ("plain.csv", {}),
        ("plain.csv.gz", {}),
        ("original.txt", {"sep": " ", "header": False}),
        ("headerless.csv", {"header": False, "lineterminator": "\r\n"}),
        ("european.csv", {"sep": ";", "decimal": ",", "encoding": "utf-8-sig"}),
    ],
)
def test_every_layout_gives_centres_in_metres(platoon, tmp_path, name, style):
    (scene,) = read(platoon.sample(frac=1, random_state=0), tmp_path / name, **style)
    assert lengths(scene) == [30, 62, 62, 62]
    assert scene.position[1] == pytest.approx([45 + 1 - 2.5, -1.8288], abs=1e-3)
    assert scene.size[0] == pytest.approx([5, 2], abs=1e-3)
    assert scene.road.centres[40] == pytest.approx([-5.4864, -1.8288])


def test_columns_padded_with_spaces(platoon, tmp_path):
    (tmp_path / "padded.txt").write_text(platoon.to_string(header=False, index=False, col_space=6))
    assert lengths(*read_scenes(str(tmp_path / "padded.txt"))) == [30, 62, 62, 62]


def test_a_reused_id_is_another_track(platoon, tmp_path):
    later = platoon[platoon.Vehicle_ID == 1].copy()
    later[["Frame_ID", "Global_Time"]] += [500, 50_000]
    assert lengths(*read(pd.concat([platoon, later]), tmp_path / "a.csv"))[:2] == [30, 30]


def test_sites_periods_and_directions_never_share_a_scene(platoon, tmp_path):
    first = platoon.assign(Location="i-80")
    second = first.assign(Global_Time=first.Global_Time + 900_000)
    oncoming = platoon.assign(Location="Peachtree", Local_Y=1000 - platoon.Local_Y)
    table = pd.concat([first, second, oncoming, first[:3]])
    assert [len(scene.track) for scene in read(table, tmp_path / "a.csv")] == [216] * 3
    (scene,) = read(table, tmp_path / "a.csv", site="peachtree")
    assert np.diff(scene.position[:2, 0]) == pytest.approx(1, abs=1e-3)


def test_a_thinned_file_is_resampled_by_its_global_time(platoon, tmp_path):
    thin = platoon[platoon.Frame_ID % 5 == 0]
    (scene,) = read(thin.assign(Frame_ID=thin.Frame_ID // 5), tmp_path / "a.csv")
    assert np.diff(scene.position[:26, 0]) == pytest.approx(1, abs=1e-3)


def test_lanes_come_from_a_roadway(platoon, tmp_path):
    lines = (f"CENTERLINE\nl{x}\n2\n{6e6 + x} {2e6}\n{6e6 + x} {2e6 + 900}\n" for x in (30, 5, 18))
    (tmp_path / "lines.txt").write_text("CENTERLINES\n3\n" + "".join(lines))
    (scene,) = read(platoon, tmp_path / "a.csv", roadway=str(tmp_path / "lines.txt"))
    assert scene.road.centres[40] - scene.position[0, 1] == pytest.approx(
        0.3048 * np.array([-24, -12, 1])
    )


def test_a_roadway_that_was_edited_is_read_again(platoon_file, tmp_path):
    roadway, offsets = tmp_path / "lines.txt", []
    for x in (6e6 + 6, 6e6 + 16):
        roadway.write_text(f"CENTERLINES 1 CENTERLINE a 2 {x} {2e6} {x} {2e6 + 900}")
        os.utime(roadway, (x, x))
        offsets.append(read_scenes(platoon_file, str(roadway))[0].position[0, 1])
    assert offsets == pytest.approx([0, 3.048], abs=1e-3)


def test_a_link_is_read_as_its_own_name_says(tmp_path):
    (tmp_path / "blob").write_bytes(gzip.compress(commonroad(tmp_path / "a.xml").read_bytes()))
    (tmp_path / "linked.xml.gz").symlink_to(tmp_path / "blob")
    assert lengths(*read_scenes(str(tmp_path / "linked.xml.gz"))) == [60]


def test_a_curved_commonroad_scene_is_straightened(tmp_path):
    text = commonroad(tmp_path / "a.xml").read_bytes()
    (tmp_path / "b.xml.gz").write_bytes(gzip.compress(text))
    scene, zipped = read_scenes(str(tmp_path))
    assert np.array_equal(scene.position, zipped.position) and lengths(scene) == [60]
    assert np.diff(scene.position[:, 0]) == pytest.approx(1, abs=0.02)
    assert scene.position[:, 1] == pytest.approx(scene.road.centres[100, 0], abs=0.05)


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda t: t.drop(columns="Local_Y"), "no column Local_Y"),
        (lambda t: t.drop(columns="Local_X"), "no column Local_X"),
        (lambda t: t.assign(Local_Y=t.Local_Y.where(t.index != 3)), "line 5 has no value for Lo"),
        (lambda t: t.assign(v_Width="wide"), "line 2 has 'wide' for v_Width"),
        (lambda t: pd.concat([t, t[:1].assign(Local_Y=9.0)]), "line 218 .* second place"),
        (lambda t: t.assign(Global_Time=1000 * t.Global_Time), "100,000 .* milliseconds"),
        (lambda t: t[:0], "no rows"),
    ],
)
def test_a_bad_table_is_refused_with_the_cause(platoon, tmp_path, change, message):
    with pytest.raises(InputError, match=f"a.csv: .*{message}"):
        read(change(platoon), tmp_path / "a.csv")


def test_bad_files_are_refused_with_the_cause(tmp_path):
    scene = commonroad(tmp_path / "a.xml")
    scene.write_text(scene.read_text().replace("<width>2</width>", ""))
    (tmp_path / "cut.xml.gz").write_bytes(gzip.compress(b"<commonRoad>" * 99)[:20])
    for name, message in {"a.xml": "7 has no number .*width", "cut.xml.gz": "ended"}.items():
        with pytest.raises(InputError, match=message):
            read_scenes(str(tmp_path / name))
    with pytest.raises(InputError, match=r"absent\.csv does not exist"):
        read_scenes(str(tmp_path / "absent.csv"))


def test_the_test_split_is_whole_scenes_or_later_frames(platoon, platoon_file, tmp_path):
    short = read_scenes(platoon_file) * 9
    assert [len(select_split(short, split)) for split in ("train", "test", "validation")] == [
        7,
        2,
        2,
    ]
    copies = [platoon.assign(Frame_ID=platoon.Frame_ID + 100 * i) for i in range(20)]
    long = read(pd.concat(copies).drop(columns="Global_Time"), tmp_path / "long.csv")
    (train,), (test,) = select_split(long, "train"), select_split(long, "test")
    assert train.frame.max() < test.frame.min() == 1500


def test_scenes_that_show_the_same_traffic_are_never_split_apart():
    first, *others = generated_scenes()
    scenes = [first, *others[:2], first.only(first.frame > 40), *others[3:]]
    (held_out,) = select_split(scenes, "test")
    assert np.array_equal(held_out.position, scenes[7].position)


@pytest.mark.parametrize(
    "name, rows, lanes",
    [
        ("ngsim-us101-scenes/USA_US101-10_4_T-1.xml.gz", None, 6),
        ("ngsim-i80-lane1", 62_046, 1),
        ("ngsim-layout-samples/export-25col.csv", 2001, 3),
        ("ngsim-layout-samples/headerless-18col.csv", 5 * (2000 - 26) + 26, 7),
    ],
)
def test_public_recordings(data, name, rows, lanes):
    scenes = read_scenes(str(data / name))
    centres = scenes[0].road.centres
    assert np.isfinite(centres[len(centres) // 2]).sum() == lanes
    assert sum(len(s.track) for s in scenes) == rows if rows else len(lengths(*scenes)) == 42
