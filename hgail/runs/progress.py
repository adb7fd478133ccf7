"""progress.csv: one row for each iteration."""

import csv
import io
import math
import os
from collections.abc import Iterator, Mapping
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
    """Opened after `done` iterations. Later rows were lost with their state, and are dropped."""

    def __init__(self, path: Path, done: int) -> None:
        self.path = path
        self.columns, *rows = self._read() or [list(FIRST_COLUMNS)]
        if self.columns[0] != "Iteration":
            raise InputError(
                f"{path} should start with Iteration and a comma, but starts with "
                f"{self.columns[0][:30]!r}. Save it again as CSV with commas, or move it away."
            )
        self._rewrite(list(_rows_before(done, rows)))

    def append(self, metrics: Mapping[str, float]) -> None:
        named = {never_a_formula(name): value for name, value in metrics.items()}
        if new := [name for name in named if name not in self.columns]:
            self.columns += new
            self._rewrite(self._read()[1:])
        row = [_cell(named.get(name, math.nan)) for name in self.columns]
        with self.path.open("ab") as file:
            file.write(as_csv([row]).encode())

    def sync(self) -> None:
        """Before a checkpoint, so that a power cut can't leave it ahead of the rows."""
        with self.path.open("ab") as file:
            os.fsync(file.fileno())

    def _read(self) -> list[list[str]]:
        text = self.path.read_text("utf-8-sig", "replace") if self.path.exists() else ""
        return [row for row in csv.reader(io.StringIO(text)) if any(row)]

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


def _rows_before(done: int, rows: list[list[str]]) -> Iterator[list[str]]:
    """A kill can cut a row inside its number, which then no longer follows the one before."""
    last = -1
    for row in rows:
        if row[0].isdecimal() and last < int(row[0]) < done:
            last = int(row[0])
            yield row


def _cell(value: float) -> str:
    if math.isnan(value):
        return ""
    return str(int(value)) if value % 1 == 0 else f"{value:.9g}"
