"""CSV with one row per step: columns `episode`, `obs_*`, `action_*` and optionally `reward`."""

import csv
import io
import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hgail.data.columns import column_order
from hgail.data.demonstrations import Demonstrations
from hgail.data.limits import check_size
from hgail.data.readers import flat
from hgail.data.readers.selection import Selection, listing
from hgail.data.readers.table_header import (
    ENCODING,
    Header,
    columns_of,
    find_header,
    normalize_name,
)
from hgail.errors import InputError

SPREADSHEET_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!")


def read(path: Path, selection: Selection) -> Demonstrations:
    check_size(4 * path.stat().st_size)  # A digit and a comma become 8 bytes.
    header = find_header(path, selection)
    columns = columns_of(header, selection)
    table = _read_steps(path, header, selection)
    starts = None
    if episode := columns.pop("episode", None):
        step = columns.pop("step", [])
        table, starts = _group_by_episode(table, header, episode[0], step, columns["observations"])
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
    return flat.from_steps(
        **fields,
        final_observations=finals,
        file_order=order,
        obs_columns=header.names_at(columns["observations"]),
        action_columns=header.names_at(columns.get("actions", ())) or None,
        format="csv",
    )


def _group_by_episode(
    table: pd.DataFrame, header: Header, at: int, step: list[int], observed: list[int]
) -> tuple[pd.DataFrame, np.ndarray]:
    """Sort rows by episode, in order of first appearance, and flag each episode's first row."""
    labels = table[at].str.strip()
    if (missing := labels.isna() | (labels == "")).any():
        raise InputError(f"Line {missing.idxmax()} has no {header.names[at]}.")
    episodes = pd.factorize(labels)[0]
    steps = _time_steps(table, header, episodes, step, observed) if step else None
    if steps is not None:
        order = np.lexsort((steps, episodes))
        if (np.diff(order) < 0).any():
            table, episodes, steps = table.iloc[order], episodes[order], steps[order]
        wrong = (np.diff(episodes) == 0) & (np.diff(steps) == 0)
        problem = f"repeats the episode and {header.names[step[0]]} of another line"
    else:
        wrong = np.diff(episodes) < 0
        problem = "goes back to an earlier episode, and no step column gives the order"
    if wrong.any():
        line = table.index[wrong.argmax() + 1]
        raise InputError(f"Line {line} {problem}. Give each episode its own label.")
    return table, np.diff(episodes, prepend=-1) != 0


def _time_steps(
    table: pd.DataFrame, header: Header, episodes: np.ndarray, step: list[int], observed: list[int]
) -> np.ndarray | None:
    """The values `[N]` of the step column, or None if it turns out not to hold the time.

    A `T`, or a `t` among the observations, may be a temperature or a torque. It counts as the
    time only if it already increases within each episode, or ticks evenly from 0 or 1.
    """
    values = _parse_columns(table, header, step)
    _require_filled(values, table.index, header, step)
    steps, (at,) = values[:, 0], step
    if header.names[at] != "t" or (at not in observed and "T" not in header.cells[at]):
        return steps
    order = np.lexsort((steps, episodes))
    within = np.diff(episodes[order]) == 0
    ticks, firsts = np.diff(steps[order])[within], steps[order][np.append(True, ~within)]
    if (ticks > 0).all():
        if (np.diff(order)[within] > 0).all():
            return steps
        if np.isin(firsts, (0, 1)).all() and np.allclose(ticks, ticks[0], rtol=0.05):
            return steps
    if at not in observed:
        warnings.warn(
            "The column T does not look like a time step, so the rows keep the file's order. "
            "To sort them by it, rename it to step.",
            stacklevel=1,
        )
    return None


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


def _read_steps(path: Path, header: Header, selection: Selection) -> pd.DataFrame:
    """Read the data rows, indexed by line number, with their cells in the header's order."""
    columns = columns_of(header, selection)
    # Labels are text: episode 1.10 is not episode 1.1.
    table = _read_rows(path, header, dict.fromkeys(columns.get("episode", ()), str))
    repeats = _repeated_headers(table, header, columns["observations"][0])
    if any(repeat.names != header.names for repeat in repeats):
        table = _align_sections(_read_rows(path, header, str), header, repeats, selection)
    table = table.drop(index=[repeat.line for repeat in repeats]) if repeats else table
    if table.empty:
        raise InputError("There is a header, but no rows.")
    if (line := table[len(header.names)].first_valid_index()) is not None:
        raise InputError(
            f"Line {line} has more cells than the {len(header.names)} that the header names. "
            "Is there a comma inside a number?"
        )
    return table


def _repeated_headers(table: pd.DataFrame, header: Header, numeric_column: int) -> list[Header]:
    """The later header lines that concatenating files leaves, which have names and no numbers."""
    if pd.api.types.is_numeric_dtype(column := table[numeric_column]):
        return []
    is_word = column.astype("string").str.contains(r"(?i)^(?!\s*(?:true|false))[^\d]*[a-z]")
    rows = table[is_word.fillna(False)].iloc[:, : len(header.names)].fillna("").astype(str)
    rows = rows[rows.apply(pd.to_numeric, errors="coerce").isna().all(axis=1)]
    headers = (
        Header(line, header.separator, [cell.lstrip("\ufeff") for cell in cells])
        for line, *cells in rows.itertuples()
    )
    return [other for other in headers if {*other.names} & {*header.names} - {""}]


def _align_sections(
    table: pd.DataFrame, header: Header, repeats: list[Header], selection: Selection
) -> pd.DataFrame:
    """Move the cells under each later header to the columns of the same name in the first."""
    wanted, aligned = columns_of(header, selection), table.copy()
    ends = [repeat.line for repeat in repeats[1:]] + [table.index[-1]]
    for repeat, end in zip(repeats, ends, strict=True):
        place = f"The header on line {repeat.line}"
        try:
            found = columns_of(repeat, selection)
        except InputError as error:
            raise InputError(f"{place} differs from the first. {error}") from error
        for field in wanted | found:
            source, target = found.get(field, []), wanted.get(field, [])
            order = column_order(
                repeat.names_at(source), place, header.names_at(target), "the first header"
            )
            cells = table.loc[repeat.line : end, [source[i] for i in order]]
            aligned.loc[repeat.line : end, target] = cells.to_numpy()
    return aligned


def _read_rows(path: Path, header: Header, dtype: Any) -> pd.DataFrame:
    """Read the rows below the header, without empty rows and comments."""
    width = len(header.names)
    with warnings.catch_warnings():  # Mixed types and long rows are checked below.
        warnings.simplefilter("ignore")
        table = pd.read_csv(
            io.BytesIO(_from_header_on(path, header)),
            sep=header.separator,
            header=None,
            names=range(width + 1),  # One more, to catch rows that are too long.
            dtype=dtype,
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
        comments = table[0].astype(str).str.strip().str.startswith("#")
        # A header that starts with # is kept for `_repeated_headers`.
        comments[comments] = ~table[0][comments].map(normalize_name).isin({*header.names} - {""})
        _check_comments(table[comments])
        unused |= comments
    return table[~unused] if unused.any() else table


def _from_header_on(path: Path, header: Header) -> bytes:
    """The file without its title lines and comment text. Comments keep their line numbers."""

    def strip_comment(match: re.Match[bytes]) -> bytes:
        line = match[1].decode(ENCODING["encoding"], ENCODING["encoding_errors"])
        cells = next(csv.reader([line], delimiter=header.separator, skipinitialspace=True), [])
        names = list(map(normalize_name, cells))
        reordered = names != header.names and sorted(names) == sorted(header.names)
        return b"\n" + (match[1] if reordered else b"#")  # `numpy.savetxt` comments its headers.

    text = re.split(rb"\r\n?|\n", path.read_bytes(), maxsplit=header.line)
    return re.sub(rb"\n# ([^\r\n]*)", strip_comment, b"\n".join([b"header", *text[header.line :]]))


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
