"""The final score of each run, and its average over the seeds of each group."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from hgail.suite.folders import RunRecord
from hgail.suite.groups import Group, flag_names
from hgail.suite.settings import short_text
from hgail.suite.statistics import Average


class Score(NamedTuple):
    center: float
    low: float
    high: float
    seeds: int  # How many runs had a value to average.


class Scoring(NamedTuple):
    """Scores a run by the mean of its last logged values, whether or not it finished."""

    average: Average = Average()
    last: int | None = None  # How many final values to average. By default, the last tenth.

    def __str__(self) -> str:
        tail = f"last {self.last}" if self.last else "last tenth of its"
        return f"{self.average}. Each seed, finished or not, gives the mean of the {tail} values."

    def of_run(self, run: RunRecord, column: str) -> float:
        values = run.values(column)
        values = values[~np.isnan(values)]
        count = self.last or math.ceil(len(values) / 10)
        return float(values[-count:].mean()) if len(values) else math.nan

    def of_group(self, group: Group, column: str) -> Score:
        finals = np.array([[self.of_run(run, column)] for run in group.runs])
        return Score(*(part.item() for part in self.average.of(finals)))


def score_frame(groups: Sequence[Group], columns: Sequence[str], scoring: Scoring) -> pd.DataFrame:
    """A row per group: flags, `finished`, `launched`, then `C`, `C_low`, `C_high`, `C_seeds`."""
    names = flag_names(groups)
    rows = []
    for group in groups:
        counts = {"finished": group.finished, "launched": len(group.runs)}
        scores = {
            column + suffix: value
            for column in columns
            for suffix, value in zip(
                ("", "_low", "_high", "_seeds"), scoring.of_group(group, column), strict=True
            )
        }
        rows.append(_flag_cells(group, names) | counts | scores)
    return pd.DataFrame(rows).astype({"finished": "Int64"})


def score_table(groups: Sequence[Group], columns: Sequence[str], scoring: Scoring) -> pd.DataFrame:
    """Like `score_frame`, but with readable cells such as `-152.3 [-170.1, -140.8]` and `4/5`."""
    names = flag_names(groups)
    rows = []
    for group in groups:
        launched = len(group.runs)
        scores = {name: _score_text(scoring.of_group(group, name), launched) for name in columns}
        rows.append(_flag_cells(group, names) | scores | {"seeds finished": finished_text(group)})
    return pd.DataFrame(rows)


def finished_text(group: Group) -> str:
    return f"{'?' if group.finished is None else group.finished}/{len(group.runs)}"


def number_text(value: float) -> str:
    """Format with four significant digits, avoiding exponents for typical returns."""
    return f"{value:.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.4g}"


def _flag_cells(group: Group, names: Sequence[str]) -> dict[str, str]:
    """The group's value of each flag, including the defaults that its label omits."""
    defaults = {name: short_text(group.settings.get(name, "")) for name in names}
    return defaults | group.flags


def _score_text(score: Score, launched: int) -> str:
    if not score.seeds:
        return "no values"
    text = number_text(score.center)
    if score.seeds > 1:
        text += f" [{number_text(score.low)}, {number_text(score.high)}]"
    return text if score.seeds == launched else f"{text} (from {score.seeds} of {launched})"
