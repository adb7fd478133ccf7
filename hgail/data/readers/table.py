"""CSV with one row per step: an `episode` column, `obs_*`, `action_*` and perhaps `reward`."""

import csv
import io
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from hgail.data.demonstrations import Demonstrations
from hgail.data.limits import check_size
from hgail.data.readers import flat
from hgail.data.readers.selection import Selection, listed
from hgail.errors import InputError

SEPARATORS = ",;\t| "
HEADER_LINES = 50  # The header may follow a title or comments.
MAX_LINE = 1_000_000
EPISODE_NAMES = ("episode", "episode_id", "episode_index")
STEP_NAMES = ("step", "timestep", "t")
SPREADSHEET_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!")
# Bytes that are not UTF-8 can only be in text, such as a note, where any spelling will do.
ENCODING, ENCODING_ERRORS = "utf-8-sig", "backslashreplace"


@dataclass(frozen=True)
class Header:
    """The line that names the columns. Case and surrounding spaces do not matter."""

    line: int
    separator: str
    names: list[str]

    def one(self, given: str | None, defaults: Sequence[str]) -> list[int]:
        """The position of the column that was asked for, or else of the first default found."""
        found = [given] if given else [name for name in defaults if name in self.names]
        return self._positions(found[:1])

    def several(self, given: Sequence[str] | None, prefixes: Sequence[str]) -> list[int]:
        """The positions of the columns asked for, or else of those with the first prefix found."""
        if given:
            return self._positions(given)
        for prefix in prefixes:
            pattern = re.compile(rf"{prefix}(\d+|[_.\[ -].+)?")
            if names := [name for name in self.names if pattern.fullmatch(name)]:
                return self._positions(_by_number(names))
        return []

    def _positions(self, wanted: Sequence[str]) -> list[int]:
        positions = []
        for given in wanted:
            key = _plain(given)
            names = [key] if key in self.names else [n for n in self.names if fnmatchcase(n, key)]
            if not names:
                raise InputError(f"There is no column {given!r}, only {listed(self.names, 60)}.")
            for name in names:
                if self.names.count(name) > 1:
                    raise InputError(f"Two columns are named {name!r}. Rename one.")
                positions.append(self.names.index(name))
        return positions


def read(path: Path, selection: Selection) -> Demonstrations:
    check_size(4 * path.stat().st_size)  # A digit and a comma become 8 bytes.
    header = _find_header(path, selection)
    columns = _columns(header, selection)
    table = _read_rows(path, header)
    starts = None
    if episode := header.one(selection.episode_column, EPISODE_NAMES):
        table, starts = _by_episode(table, header, episode[0])
    elif not columns.keys() & flat.FLAGS.keys():
        raise InputError(
            f"There is no column 'episode', only {listed(header.names, 60)}. "
            "Add one, or name it with --episode_column."
        )
    _check_commas(table, header, [at for positions in columns.values() for at in positions])
    numbers = {field: _numbers(table, header, at) for field, at in columns.items()}
    finals = None
    if starts is not None and "actions" in numbers:
        # A last row with no action, in every episode, holds the final observation.
        last = np.append(starts[1:], True)
        if np.isnan(numbers["actions"][last]).all() and not (starts & last).any():
            finals = numbers["observations"][last]
            _require_filled(finals, table.index[last], header, columns["observations"])
            _warn_of_dropped(numbers, last, table.index)
            numbers = {field: values[~last] for field, values in numbers.items()}
            table, starts = table[~last], starts[~last]
    for field, values in numbers.items():
        _require_filled(values, table.index, header, columns[field])
    fields = {"episode_starts": starts, **numbers, "actions": _typed(numbers.get("actions"))}
    order = None if table.index.is_monotonic_increasing else table.index.argsort()
    return flat.from_steps(**fields, final_observations=finals, file_order=order, format="csv")


def _warn_of_dropped(numbers: dict[str, np.ndarray], last: np.ndarray, lines: pd.Index) -> None:
    """Some recorders put a step's reward and flags on the next row, with what it led to."""
    for field in ("rewards", "terminals", "timeouts"):
        if field not in numbers:
            continue
        values = np.nan_to_num(numbers[field][:, 0])
        lost = last & (values != 0)
        if field != "rewards":  # A flag may be on both rows.
            lost &= np.roll(values, 1) == 0
        if lost.any():
            warnings.warn(
                f"Line {lines[lost.argmax()]} of the CSV is a final observation, so its value "
                f"among the {field} is dropped. Put each on the row of the action that caused it.",
                stacklevel=1,
            )


def _plain(name: str) -> str:
    return name.strip().lstrip("#").strip().casefold()


def _by_number(names: list[str]) -> list[str]:
    """`obs_2` before `obs_10`, if all are numbered alike. Otherwise the file's order stands."""
    parts = [re.fullmatch(r"(\D+)(\d+)\]?", name) for name in names]
    numbers = {part[0]: int(part[2]) for part in parts if part}
    if not all(parts) or len({part[1] for part in parts if part}) > 1:
        return names
    present = set(numbers.values())
    for number in range(min(*present, 1), max(present)):
        if number not in present:
            raise InputError(
                f"The columns {listed(names)} skip number {number}. If that is meant, "
                "name them with --obs_columns or --action_columns."
            )
    return sorted(names, key=numbers.__getitem__)


def _find_header(path: Path, selection: Selection) -> Header:
    """The first line and separator that give the most of the columns that are looked for."""
    patterns = [
        *map(_plain, selection.obs_columns or ["obs*", "state*"]),
        *map(_plain, selection.action_columns or ["act*"]),
        _plain(selection.episode_column or "episode*"),
    ]
    with path.open(encoding=ENCODING, errors=ENCODING_ERRORS) as file:
        lines = list(islice(iter(lambda: file.readline(MAX_LINE), ""), HEADER_LINES))

    def score(header: Header) -> tuple[int, bool]:
        hits = sum(
            any(name == pattern or fnmatchcase(name, pattern) for name in header.names)
            for pattern in patterns
        )
        return hits, hits > 0 and header.separator != " "  # Words in a title are not columns.

    candidates = (
        Header(number, separator, list(map(_plain, cells)))
        for number, line in enumerate(lines, start=1)
        for separator in SEPARATORS
        if separator in line
        for cells in csv.reader([line], delimiter=separator, skipinitialspace=True)
    )
    header = max(candidates, key=score, default=None)
    if header is None or not score(header)[0]:
        raise InputError(
            f"This is no known format. If it is CSV, it needs a header with the columns episode, "
            "obs_* and action_*, or others named by --episode_column, --obs_columns and "
            f"--action_columns. It begins: {''.join(lines[:1]).strip()[:200]!r}"
        )
    if len(list(csv.reader(lines[: header.line], delimiter=header.separator))) < header.line:
        raise InputError(
            f"A quoted cell above line {header.line} runs over several lines. Remove the title."
        )
    return header


def _columns(header: Header, selection: Selection) -> dict[str, list[int]]:
    """The positions of each field's columns, for the fields that the file has."""
    columns = {
        "observations": header.several(selection.obs_columns, flat.NAMES["observations"]),
        "actions": header.several(selection.action_columns, ("action", "actions", "act")),
        "rewards": header.one(selection.reward_column, flat.NAMES["rewards"]),
    } | {field: header.one(None, names) for field, names in flat.FLAGS.items()}
    if not columns["observations"]:
        raise InputError(
            f"No column is named obs_*, only {listed(header.names, 60)}. "
            "Name the observations with --obs_columns."
        )
    if both := sorted({*columns["observations"]} & {*columns["actions"]}):
        raise InputError(
            f"The column {header.names[both[0]]!r} is taken for both an observation and an action. "
            "Set them apart with --obs_columns and --action_columns."
        )
    return {field: positions for field, positions in columns.items() if positions}


def _read_rows(path: Path, header: Header) -> pd.DataFrame:
    """The rows that hold data, indexed by their line in the file."""
    width = len(header.names)
    # A comment's words would count as cells. Its line stays, so that the others keep their numbers.
    source = io.BytesIO(re.sub(rb'\n# [^"\r\n]*(?![^\r\n])', b"\n#", path.read_bytes()))
    with (
        source,
        warnings.catch_warnings(),
    ):  # About mixed types and long rows, which are dealt with below.
        warnings.simplefilter("ignore")
        table = pd.read_csv(
            source,
            sep=header.separator,
            header=None,
            names=range(width + 1),  # One more, to catch rows that are too long.
            index_col=False,
            skiprows=header.line,
            skip_blank_lines=False,
            skipinitialspace=True,
            keep_default_na=False,
            na_values=[""],
            compression=None,
            encoding=ENCODING,
            encoding_errors=ENCODING_ERRORS,
        )
    table.index += header.line + 1
    unused = table.isna().all(axis=1)
    if not pd.api.types.is_numeric_dtype(table[0]):
        first = table[0].astype(str).str.strip()
        comments = first.str.startswith("#")
        _check_comments(table[comments])
        unused |= comments | (first.str.casefold() == header.names[0])
    table = table[~unused] if unused.any() else table
    if table.empty:
        raise InputError("There is a header, but no rows.")
    if header.separator == " " and not header.names[0] and table[width - 1].isna().all():
        raise InputError(
            f"The # of line {header.line} counts as a column, which the rows do not have. "
            "Remove it, or give numpy.savetxt comments=''."
        )
    if (line := table[width].first_valid_index()) is not None:
        raise InputError(
            f"Line {line} has more cells than the {width} that the header names. "
            "Is there a comma inside a number?"
        )
    return table


def _check_comments(rows: pd.DataFrame) -> None:
    """Rows that start with # are dropped, and no step may be lost among them unnoticed."""
    for line, cell in rows[0].items():
        if cell.strip() in SPREADSHEET_ERRORS:
            raise InputError(f"Line {line} starts with the spreadsheet error {cell}. Mend it.")
    numbers = rows.drop(columns=0).apply(pd.to_numeric, errors="coerce")
    if len(steps := rows.index[numbers.notna().any(axis=1)]):
        warnings.warn(
            f"Skipped {len(steps):,} of the CSV's lines that start with # but hold numbers, first "
            f"line {steps[0]}. If they are steps, take the # out of their first cell.",
            stacklevel=1,
        )


def _by_episode(table: pd.DataFrame, header: Header, at: int) -> tuple[pd.DataFrame, np.ndarray]:
    """The rows in order, episodes as they first appear, and which rows start one."""
    labels = table[at]
    if labels.isna().any():
        raise InputError(f"Line {labels.isna().idxmax()} has no {header.names[at]}.")
    if not pd.api.types.is_numeric_dtype(labels):
        labels = labels.astype(str).str.strip()
    episodes = pd.factorize(labels)[0]
    if step := header.one(None, STEP_NAMES):
        steps = _numbers(table, header, step)
        _require_filled(steps, table.index, header, step)
        order = np.lexsort((steps[:, 0], episodes))
        if (np.diff(order) < 0).any():
            table, episodes, steps = table.iloc[order], episodes[order], steps[order]
        wrong = (np.diff(episodes) == 0) & (np.diff(steps[:, 0]) == 0)
        problem = f"repeats the episode and {header.names[step[0]]} of another line"
    else:
        wrong = np.diff(episodes) < 0
        problem = "goes back to an earlier episode, and no step column gives the order"
    if wrong.any():
        line = table.index[wrong.argmax() + 1]
        raise InputError(f"Line {line} {problem}. Give each episode its own label.")
    return table, np.diff(episodes, prepend=-1) != 0


def _check_commas(table: pd.DataFrame, header: Header, positions: list[int]) -> None:
    """Refuse commas in numbers, unless the file as a whole shows that they mark decimals."""
    texts = {
        at: table[at].dropna().astype(str).str.strip()
        for at in positions
        if not pd.api.types.is_numeric_dtype(table[at])
    }
    if not texts:
        return
    cells = pd.concat(texts)
    commas = cells[cells.str.contains(r"\d,\d")]
    if commas.empty:
        return
    fractions = (table[at].astype(float) % 1 > 0 for at in positions if at not in texts)
    points = cells.str.contains(".", regex=False).any() or any(map(np.any, fractions))
    if points or commas.str.fullmatch(r"[-+−]?[1-9]\d{0,2},\d{3}").all():
        at, line = commas.index[0]
        raise InputError(
            f"Line {line} has {commas.iloc[0]!r} for {header.names[at]}, where the comma could "
            "mark decimals or thousands. Save numbers with a decimal point and no grouping."
        )


def _numbers(table: pd.DataFrame, header: Header, positions: list[int]) -> np.ndarray:
    """`[N, len(positions)]` float64, with NaN for an empty cell."""
    values = np.empty((len(table), len(positions)))
    for i, at in enumerate(positions):
        column = table[at]
        numeric = pd.api.types.is_numeric_dtype(column)
        values[:, i] = column if numeric else _parsed(column, header.names[at])
    return values


def _parsed(column: pd.Series, name: str) -> pd.Series:
    """Numbers that were typed by hand or saved by a spreadsheet: `0,5`, `−1` and `TRUE`."""
    text = column.astype("string").str.strip().str.casefold().str.replace("−", "-")
    text = text.replace({"true": "1", "false": "0", "": None})
    numbers = pd.to_numeric(text.str.replace(",", "."), errors="coerce").astype(float)
    if (wrong := numbers.isna() & text.notna()).any():
        line = wrong.idxmax()
        raise InputError(f"Line {line} has {column[line]!r} for {name}, which is not a number.")
    return numbers


def _require_filled(
    values: np.ndarray, lines: pd.Index, header: Header, positions: list[int]
) -> None:
    if (wrong := ~np.isfinite(values)).any():
        row, column = np.unravel_index(wrong.argmax(), wrong.shape)
        found = "no value" if np.isnan(values[row, column]) else values[row, column]
        name = header.names[positions[column]]
        raise InputError(f"Line {lines[row]} has {found} for {name}, which needs a finite number.")


def _typed(actions: np.ndarray | None) -> np.ndarray | None:
    """Whole numbers are discrete actions. Text does not keep the difference between 1 and 1.0."""
    if actions is None or (actions != np.rint(actions)).any() or np.abs(actions).max() > 2**31:
        return actions
    return actions.astype(np.int64)
