"""Readers for NGSIM's trajectory tables (headerless text or CSV) and its lane centre lines."""

import csv
import io
import re
from dataclasses import replace
from typing import IO, Any

import numpy as np
import pandas as pd

from hgail.domains.driving.roads import LANE_WIDTH, Road, to_frenet
from hgail.domains.driving.scenes import DT, LONGEST_GAP, Scene, scenes_of
from hgail.errors import InputError

MAX_ROWS = 6_000_000  # This is enough for any one site.
# The columns that are used, with their indices in a headerless file.
_PLACES = {
    "Vehicle_ID": 0, "Frame_ID": 1, "Global_Time": 3, "Local_X": 4, "Local_Y": 5, "Global_X": 6,
    "Global_Y": 7, "v_Length": 8, "v_Width": 9, "v_Class": 10, "Lane_ID": 13,
}  # fmt: skip
_NAMES = {name.lower().replace("_", ""): name for name in (*_PLACES, "Location")}
_WIDTHS_WITH_NO_HEADER = (18, 24)  # The column counts of the freeway and the street files.
# Default length and width in feet of a motorcycle, a car and a truck.
_SIZES = np.array([(7.5, 3.0), (15.0, 6.0), (35.0, 8.5)])
_FIRST_LINES, _LONGEST_LINE = 50, 10_000  # This much is read to detect the layout.
_OFF_THE_MAP = 50.0  # Metres.
FOOT = 0.3048


def read(stream: IO[bytes], lanes: list[np.ndarray] | None, site: str | None) -> list[Scene]:
    """Return a scene per site, period and direction. `lanes` use the coordinates of `Global_X`."""
    needed = ["Vehicle_ID", "Frame_ID", *(["Global_X", "Global_Y"] if lanes else ["Local_Y"])]
    if site:
        needed.append("Location")
    with io.TextIOWrapper(stream, "utf-8-sig", errors="backslashreplace") as text:
        table = _table(text, needed, site)
    scenes = []
    for _, rows in table.groupby("Location", observed=True):
        for _, period in _with_clock(rows).groupby("period"):
            scenes += _scenes(_without_repeats(period), lanes)
    return scenes


def _table(text: IO[str], needed: list[str], site: str | None) -> pd.DataFrame:
    """Read the columns that are used as numbers, indexed by line number."""
    columns, settings = _layout([text.readline(_LONGEST_LINE) for _ in range(_FIRST_LINES)])
    if missing := [name for name in needed if name not in columns.values()]:
        raise InputError(f"it has no column {' and no '.join(missing)}.")
    text.seek(0)
    pieces, sites = [], set[str]()
    for piece in pd.read_csv(text, chunksize=200_000, low_memory=False, **settings):
        piece.index += settings["skiprows"] + 1
        piece = _rows_of_data(piece, columns)
        places = piece.pop("Location") if "Location" in piece else pd.Series("", piece.index)
        places = places.fillna("").astype(str).str.strip().str.lower()
        sites |= set(places.unique())
        piece = piece[places == site.lower()] if site else piece
        numbers = {name: _numbers(column, settings) for name, column in piece.items()}
        pieces.append(pd.DataFrame(numbers | {"Location": places[piece.index]}))
        if sum(map(len, pieces)) > MAX_ROWS:
            raise InputError(f'it has over {MAX_ROWS:,} rows. Take one Location with "site".')
    if not sum(map(len, pieces)):
        of_site = f" of {site}, only of {sorted(sites)}" if site else ""
        raise InputError(f"it has no rows{of_site}.")
    return pd.concat(pieces)


def _layout(lines: list[str]) -> tuple[dict[int, str], dict[str, Any]]:
    """Return the column names by index, and the settings for `pandas.read_csv`."""
    for number, line in enumerate(lines):  # noqa: B007
        separator, cells = _cells(line)
        names = (_NAMES.get(re.sub(r"[^a-z]", "", cell.lower())) for cell in cells)
        columns = {place: name for place, name in enumerate(names) if name}
        if is_header := len(columns) >= 2:
            break
        if len(cells) in _WIDTHS_WITH_NO_HEADER and re.fullmatch(r"[\d. ]+", cells[0]):
            columns = {place: name for name, place in _PLACES.items()}
            break
    else:
        raise InputError(
            "it is neither NGSIM's 18 columns of numbers, nor a table whose header names "
            f"Vehicle_ID, Frame_ID and Local_Y. It begins {''.join(lines[:1])[:100]!r}."
        )
    if len(set(columns.values())) < len(columns):
        raise InputError(f"line {number + 1} names a column twice.")
    rows = "".join(lines[number + is_header :])
    has_points = re.search(r"\d\.\d", rows) and separator != ";"
    has_decimal_commas = not has_points and separator != "," and re.search(r"\d,\d", rows)
    return columns, {
        "sep": separator,
        "skiprows": number + is_header,
        "names": range(len(cells) + 1),  # The extra column detects rows that are too long.
        "index_col": False,
        "skip_blank_lines": False,
        "skipinitialspace": True,
        "thousands": "," if has_points else None,
        "decimal": "," if has_decimal_commas else ".",
    }


def _cells(line: str) -> tuple[str, list[str]]:
    """Return the line's separator for pandas, and its cells without trailing empty ones."""
    separator = max(",;\t|", key=line.count)
    if separator not in line:
        return r"\s+", line.split()
    return separator, next(csv.reader([line.rstrip(" \n" + separator)], delimiter=separator))


def _rows_of_data(piece: pd.DataFrame, columns: dict[int, str]) -> pd.DataFrame:
    """Drop empty lines, comments, and the repeated headers of concatenated files."""
    piece = piece.dropna(how="all")
    if not pd.api.types.is_numeric_dtype(piece[0]):
        piece = piece[~piece[0].astype(str).str.match(r"\W*vehicle.?id|\s*#", case=False)]
    if (line := piece.iloc[:, -1].first_valid_index()) is not None:
        raise InputError(f"line {line} has more cells than the first.")
    return piece[list(columns)].rename(columns=columns)


def _numbers(column: pd.Series, settings: dict[str, Any]) -> pd.Series:
    numbers = column
    if not pd.api.types.is_numeric_dtype(column):
        text = column.astype(str).str.replace(settings["thousands"] or "", "")
        numbers = pd.to_numeric(text.str.replace(settings["decimal"], "."), errors="coerce")
    if (wrong := ~np.isfinite(numbers)).any():
        cell = column[line := wrong.idxmax()]
        found = "no value" if pd.isna(cell) else repr(str(cell))
        raise InputError(f"line {line} has {found} for {column.name}, which needs a number.")
    return numbers.astype(float)


def _with_clock(rows: pd.DataFrame) -> pd.DataFrame:
    """Add `seconds` and `period` columns. Frames and ids restart in each period of a recording."""
    by_frame = rows.assign(seconds=rows.Frame_ID * DT, period=0)
    if "Global_Time" not in rows:
        return by_frame
    steps = rows.sort_values(["Vehicle_ID", "Global_Time"], kind="stable")
    steps = steps[["Vehicle_ID", "Frame_ID", "Global_Time"]].diff()
    steps = steps[(steps.Vehicle_ID == 0) & (steps.Frame_ID > 0)]
    milliseconds = (steps.Global_Time / steps.Frame_ID).median()
    if milliseconds > 1000 * LONGEST_GAP:
        raise InputError(
            f"Global_Time rises by {milliseconds:,.0f} from one frame to the next. It must be in "
            "milliseconds, with at least one record a second."
        )
    if milliseconds > 1000 * DT:  # The file was subsampled and its frames renumbered.
        return rows.assign(seconds=(rows.Global_Time - rows.Global_Time.min()) / 1000, period=0)
    if milliseconds == 1000 * DT:
        return by_frame.assign(period=rows.Global_Time - milliseconds * rows.Frame_ID)
    return by_frame  # A spreadsheet has rounded the times.


def _without_repeats(rows: pd.DataFrame) -> pd.DataFrame:
    if rows.duplicated(["Vehicle_ID", "seconds"]).any():
        rows = rows.drop_duplicates()
        if (again := rows.duplicated(["Vehicle_ID", "seconds"])).any():
            raise InputError(
                f"line {again.idxmax()} puts a vehicle in a second place in one frame. To tell "
                "periods apart, keep Global_Time with all its digits, or give each its own file."
            )
    return rows


def _scenes(rows: pd.DataFrame, lanes: list[np.ndarray] | None) -> list[Scene]:
    kinds = rows.get("v_Class", pd.Series(2, rows.index)).to_numpy(int).clip(1, 3)
    usual = _SIZES[kinds - 1].T
    size = FOOT * np.column_stack([rows.get("v_Length", usual[0]), rows.get("v_Width", usual[1])])
    if lanes:
        road, front = to_frenet(lanes, FOOT * rows[["Global_X", "Global_Y"]].to_numpy())
        beside = np.abs(front[:, 1] - np.nanmedian(road.centres))
        if np.median(beside) > _OFF_THE_MAP:
            raise InputError("its vehicles are far from the roadway. Is that of another site?")
    else:
        road, front = _on_local_axes(rows)
    found = scenes_of(rows.Vehicle_ID.to_numpy(), rows.seconds.to_numpy(), front, size, road)
    return [replace(one, position=one.position - one.size * (0.5, 0)) for one in found]


def _on_local_axes(rows: pd.DataFrame) -> tuple[Road, np.ndarray]:
    """Use `Local_Y` along the road, and `Local_X` to the right of the road's left edge."""
    lane_ids = rows.get("Lane_ID", pd.Series(1, rows.index)).to_numpy()
    if "Local_X" in rows:
        right = FOOT * rows.Local_X.to_numpy()
        lane_ids = lane_ids if "Lane_ID" in rows else right // LANE_WIDTH
    elif len(np.unique(lane_ids)) > 1:
        raise InputError("it has several lanes but no column Local_X. Add it, or keep one lane.")
    else:
        right = np.zeros(len(rows))
    front = np.column_stack([FOOT * rows.Local_Y, -right])
    return replace(Road.from_traffic(front, lane_ids), is_wide="Local_X" in rows), front


def read_centerlines(stream: IO[bytes]) -> list[np.ndarray]:
    """Read NGSIM.jl's centre lines, given in feet, as `[P, 3]` in metres: x, y and half width."""
    head, *blocks = " ".join(stream.read().decode("utf-8-sig").split()).split(" CENTERLINE ")
    if not blocks or head != f"CENTERLINES {len(blocks)}":
        raise InputError(
            f"it begins {head[:40]!r} and has {len(blocks)} lines. A roadway begins with the word "
            "CENTERLINES and their number, and each of them with the word CENTERLINE."
        )
    lanes = []
    for block in blocks:
        name, count, *words = block.split()
        numbers = np.array(words, float)
        if len(numbers) != 2 * int(count) or len(numbers) < 4 or not np.isfinite(numbers).all():
            raise InputError(f"{name} should have {count} points, each two finite numbers.")
        points = FOOT * numbers.reshape(-1, 2)
        lanes.append(np.column_stack([points, np.full(len(points), LANE_WIDTH / 2)]))
    return lanes
