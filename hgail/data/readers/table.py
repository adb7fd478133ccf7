"""CSV with one row per step: columns `episode`, `obs_*`, `action_*` and optionally `reward`."""

import io
import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from hgail.data.demonstrations import Demonstrations
from hgail.data.limits import check_size
from hgail.data.readers import flat
from hgail.data.readers.selection import Selection, listing
from hgail.data.readers.table_header import ENCODING, Header, columns_of, find_header
from hgail.errors import InputError

EPISODE_NAMES = ("episode", "episode_id", "episode_index")
STEP_NAMES = ("step", "timestep", "t")
SPREADSHEET_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!")


def read(path: Path, selection: Selection) -> Demonstrations:
    check_size(4 * path.stat().st_size)  # A digit and a comma become 8 bytes.
    header = find_header(path, selection)
    columns = columns_of(header, selection)
    table = _read_rows(path, header)
    starts = None
    if episode := header.one(selection.episode_column, EPISODE_NAMES):
        table, starts = _group_by_episode(table, header, episode[0])
    elif not columns.keys() & flat.FLAGS.keys():
        raise InputError(
            f"There is no column 'episode', only {listing(header.names, 60)}. "
            "Add one, or name it with --episode_column."
        )
    _check_commas(table, header, [at for positions in columns.values() for at in positions])
    numbers = {field: _parse_columns(table, header, at) for field, at in columns.items()}
    finals = None
    if starts is not None and "actions" in numbers:
        # If every episode's last row has no action, those rows are the final observations.
        last = np.append(starts[1:], True)
        if np.isnan(numbers["actions"][last]).all() and not (starts & last).any():
            finals = numbers["observations"][last]
            _require_filled(finals, table.index[last], header, columns["observations"])
            _warn_of_dropped(numbers, last, table.index)
            numbers = {field: values[~last] for field, values in numbers.items()}
            table, starts = table[~last], starts[~last]
    for field, values in numbers.items():
        _require_filled(values, table.index, header, columns[field])
    actions = _infer_action_dtype(numbers.get("actions"))
    fields = {"episode_starts": starts, **numbers, "actions": actions}
    order = None if table.index.is_monotonic_increasing else table.index.argsort()
    return flat.from_steps(**fields, final_observations=finals, file_order=order, format="csv")


def _group_by_episode(
    table: pd.DataFrame, header: Header, at: int
) -> tuple[pd.DataFrame, np.ndarray]:
    """Sort rows by episode, in order of first appearance, and flag each episode's first row."""
    labels = table[at]
    if labels.isna().any():
        raise InputError(f"Line {labels.isna().idxmax()} has no {header.names[at]}.")
    if not pd.api.types.is_numeric_dtype(labels):
        labels = labels.astype(str).str.strip()
    episodes = pd.factorize(labels)[0]
    if step := header.one(None, STEP_NAMES):
        steps = _parse_columns(table, header, step)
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


def _warn_of_dropped(numbers: dict[str, np.ndarray], last: np.ndarray, lines: pd.Index) -> None:
    """Warn of rewards and flags on a final observation's row, where some recorders put them."""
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


def _infer_action_dtype(actions: np.ndarray | None) -> np.ndarray | None:
    """Convert whole-number actions to integers, since CSV does not distinguish 1 from 1.0."""
    if actions is None or (actions != np.rint(actions)).any() or np.abs(actions).max() > 2**31:
        return actions
    return actions.astype(np.int64)


def _read_rows(path: Path, header: Header) -> pd.DataFrame:
    """Read the data rows, indexed by their line numbers in the file."""
    width = len(header.names)
    with warnings.catch_warnings():  # Mixed types and long rows are checked below.
        warnings.simplefilter("ignore")
        table = pd.read_csv(
            io.BytesIO(_from_header_on(path, header)),
            sep=header.separator,
            header=None,
            names=range(width + 1),  # One more, to catch rows that are too long.
            index_col=False,
            skiprows=1,
            skip_blank_lines=False,
            skipinitialspace=True,
            keep_default_na=False,
            na_values=[""],
            compression=None,
            **ENCODING,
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
    if (line := table[width].first_valid_index()) is not None:
        raise InputError(
            f"Line {line} has more cells than the {width} that the header names. "
            "Is there a comma inside a number?"
        )
    return table


def _from_header_on(path: Path, header: Header) -> bytes:
    """The file without its title lines and comment text. Comments keep their line numbers."""
    text = re.split(rb"\r\n?|\n", path.read_bytes(), maxsplit=header.line)
    return re.sub(rb"\n# [^\r\n]*", b"\n#", b"\n".join([b"header", *text[header.line :]]))


def _check_comments(rows: pd.DataFrame) -> None:
    """Check that no step is silently dropped because its row starts with #."""
    for line, cell in rows[0].items():
        if cell.strip() in SPREADSHEET_ERRORS:
            raise InputError(f"Line {line} starts with the spreadsheet error {cell}. Fix the cell.")
    numbers = rows.drop(columns=0).apply(pd.to_numeric, errors="coerce")
    if len(steps := rows.index[numbers.notna().any(axis=1)]):
        warnings.warn(
            f"Skipped {len(steps):,} of the CSV's lines that start with # but hold numbers, first "
            f"line {steps[0]}. If they are steps, take the # out of their first cell.",
            stacklevel=1,
        )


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


def _parse_columns(table: pd.DataFrame, header: Header, positions: list[int]) -> np.ndarray:
    """Parse columns to float64 `[N, len(positions)]`, with NaN for empty cells."""
    values = np.empty((len(table), len(positions)))
    for i, at in enumerate(positions):
        column = table[at]
        numeric = pd.api.types.is_numeric_dtype(column)
        values[:, i] = column if numeric else _parse_numbers(column, header.names[at])
    return values


def _parse_numbers(column: pd.Series, name: str) -> pd.Series:
    """Parse numbers in forms such as `0,5`, `−1` and `TRUE`."""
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
