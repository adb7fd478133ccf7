"""progress.csv: one row for each iteration."""

import csv
import io
import math
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from hgail.runs.files import replacing

FIRST_COLUMNS = (
    *("Iteration", "EnvSteps", "AverageReturn", "StdReturn", "NumTrajs"),
    *("MeanKL", "Entropy", "ExplainedVariance", "ItrTime", "Time"),
)


class ProgressFile:
    """Opened after `done` iterations. Any later rows were lost with their state, and are dropped."""

    def __init__(self, path: Path, done: int) -> None:
        self.path, self.columns = path, list(FIRST_COLUMNS)
        rows = self._read()
        self.columns = rows[0] if rows else self.columns
        self._rewrite(rows[1 : done + 1])

    def append(self, metrics: Mapping[str, float]) -> None:
        named = {_as_text(name): value for name, value in metrics.items()}
        if new := [name for name in named if name not in self.columns]:
            self.columns += new
            self._rewrite(self._read()[1:])
        with self.path.open("ab") as file:
            file.write(_encoded([[_cell(named.get(name, math.nan)) for name in self.columns]]))

    def sync(self) -> None:
        """Before a checkpoint, so that a power cut can't leave it ahead of the rows."""
        with self.path.open("ab") as file:
            os.fsync(file.fileno())

    def _read(self) -> list[list[str]]:
        text = self.path.read_text("utf-8") if self.path.exists() else ""
        return list(csv.reader(io.StringIO(text)))

    def _rewrite(self, rows: list[list[str]]) -> None:
        padded = (row + [""] * (len(self.columns) - len(row)) for row in rows)
        with replacing(self.path) as file:
            file.write(_encoded([self.columns, *padded]))


def _encoded(rows: Iterable[list[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()


def _cell(value: float) -> str:
    return "" if math.isnan(value) else str(int(value)) if value % 1 == 0 else f"{value:.9g}"


def _as_text(name: str) -> str:
    """A spreadsheet would run a user's metric whose name starts like a formula."""
    return f"'{name}" if name.startswith(("=", "+", "-", "@")) else name
