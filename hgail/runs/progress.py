"""progress.csv: one row for each iteration."""

import csv
import io
import itertools
import math
import os
import re
from collections.abc import Mapping
from pathlib import Path

from hgail.errors import InputError
from hgail.runs.files import replacing
from hgail.runs.spreadsheets import as_csv, never_a_formula

FIRST_COLUMNS = (
    *("Iteration", "EnvSteps", "AverageReturn", "StdReturn", "NumTrajs"),
    *("MeanKL", "Entropy", "ExplainedVariance", "ItrTime", "Time"),
)
_LONGEST_TWO_ROWS = 32_768


class ProgressFile:
    """Opened after `done` iterations, which it holds in order.

    Any later rows were lost with their state. If a row is dropped, the file is first copied.
    """

    def __init__(self, path: Path, done: int) -> None:
        self.path = path
        self.columns, *rows = _read(path)
        kept = [row for itr, row in sorted(_by_iteration(rows).items()) if itr < done]
        if len(kept) < len(rows):
            names = (path.with_suffix(f".replaced-{n}.csv") for n in itertools.count(1))
            with replacing(next(name for name in names if not name.exists())) as file:
                file.write(path.read_bytes())
        self._rewrite(kept)

    def append(self, metrics: Mapping[str, float]) -> None:
        named = {never_a_formula(name): value for name, value in metrics.items()}
        if new := [name for name in named if name not in self.columns]:
            self.columns += new
            self._rewrite(_read(self.path)[1:])
        row = [_cell(named.get(name, math.nan)) for name in self.columns]
        with self.path.open("ab") as file:
            file.write(as_csv([row]).encode())

    def sync(self) -> None:
        """Before a checkpoint, so that a power cut can't leave it ahead of the rows."""
        with self.path.open("ab") as file:
            os.fsync(file.fileno())

    def _rewrite(self, rows: list[list[str]]) -> None:
        padded = (row + [""] * (len(self.columns) - len(row)) for row in rows)
        with replacing(self.path) as file:
            file.write(as_csv([self.columns, *padded]).encode())


def iterations_logged(path: Path) -> int:
    """How far a run has come, read from the end of its progress.csv alone."""
    try:
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - _LONGEST_TWO_ROWS))
            return int(file.read().split(b"\n")[-2].partition(b",")[0]) + 1
    except OSError, IndexError, ValueError:  # It has no whole row yet.
        return 0


def iterations_in(path: Path) -> int:
    """Like `iterations_logged`, but it reads every row, so their order does not matter."""
    return max(_by_iteration(_read(path)[1:]), default=-1) + 1


def _read(path: Path) -> list[list[str]]:
    """The header, and then the rows."""
    text = path.read_text("utf-8-sig", "replace") if path.exists() else ""
    rows = [row for row in csv.reader(io.StringIO(text)) if any(row)] or [list(FIRST_COLUMNS)]
    if rows[0][0] != "Iteration":
        raise InputError(
            f"{path} should start with Iteration and a comma, but starts with "
            f"{rows[0][0][:30]!r}. Save it again as CSV with commas, or move it away."
        )
    return rows


def _by_iteration(rows: list[list[str]]) -> dict[int, list[str]]:
    """A kill can cut the last row inside its number, so the first row with a number counts."""
    numbered = (row for row in reversed(rows) if re.fullmatch(r"\d+(\.0*)?", row[0].strip()))
    return {int(float(row[0])): row for row in numbered}


def _cell(value: float) -> str:
    if math.isnan(value):
        return ""
    return str(int(value)) if value % 1 == 0 else f"{value:.9g}"
