"""A CSV's rows and numbers, as people type them and spreadsheets save them."""

import io
import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from hgail.data.readers.table_header import ENCODING, ENCODING_ERRORS, Header
from hgail.errors import InputError

SPREADSHEET_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!")


def read_rows(path: Path, header: Header) -> pd.DataFrame:
    """The rows that hold data, indexed by their line in the file."""
    width = len(header.names)
    with warnings.catch_warnings():  # About mixed types and long rows, which are dealt with below.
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
    if (line := table[width].first_valid_index()) is not None:
        raise InputError(
            f"Line {line} has more cells than the {width} that the header names. "
            "Is there a comma inside a number?"
        )
    return table


def _from_header_on(path: Path, header: Header) -> bytes:
    """Titles and the words of comments are not CSV. A comment's line stays, to keep the count."""
    text = re.split(rb"\r\n?|\n", path.read_bytes(), maxsplit=header.line)
    return re.sub(rb"\n# [^\r\n]*", b"\n#", b"\n".join([b"header", *text[header.line :]]))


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


def check_commas(table: pd.DataFrame, header: Header, positions: list[int]) -> None:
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


def numbers_in(table: pd.DataFrame, header: Header, positions: list[int]) -> np.ndarray:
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


def require_filled(
    values: np.ndarray, lines: pd.Index, header: Header, positions: list[int]
) -> None:
    if (wrong := ~np.isfinite(values)).any():
        row, column = np.unravel_index(wrong.argmax(), wrong.shape)
        found = "no value" if np.isnan(values[row, column]) else values[row, column]
        name = header.names[positions[column]]
        raise InputError(f"Line {lines[row]} has {found} for {name}, which needs a finite number.")
