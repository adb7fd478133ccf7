"""Learning curves: the seeds of a group, interpolated onto one x axis and averaged."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hgail.errors import InputError
from hgail.suite.folders import RunRecord, check_columns
from hgail.suite.statistics import Average, Estimate, trailing_mean

X_NAMES = {"iterations": "Iteration", "steps": "EnvSteps", "seconds": "Time"}
MAX_POINTS = 1000  # About one for each pixel of a panel.


class Curve(NamedTuple):
    x: np.ndarray  # [points]
    estimate: Estimate
    complete: np.ndarray  # [points]: whether the average includes every launched seed
    stops: np.ndarray  # The last x of each run that has not finished.


def choose_x(runs: Sequence[RunRecord], x: str | None) -> str:
    """The column for `--x`. The default is steps, or iterations if any run did not log steps."""
    started = [run for run in runs if len(run.progress)]
    if x is None:
        counted = all(np.isfinite(run.values("EnvSteps")).any() for run in started)
        return "EnvSteps" if counted else "Iteration"
    column = X_NAMES.get(x, x)
    check_columns(runs, [column])
    if lacking := [run for run in started if column not in run.columns]:
        raise InputError(
            f"{len(lacking)} of {len(runs)} runs did not log {column}, such as "
            f"{lacking[0].folder}. Use --x iterations, or leave them out."
        )
    return column


def learning_curve(
    runs: Sequence[RunRecord], x: str, y: str, average: Average, smooth: int = 1
) -> Curve:
    """Average runs, interpolating each linearly between its first and last logged values."""
    logged = {run: line for run in runs if (line := _series(run, x, y, smooth)).size}
    lines = list(logged.values())
    reach = {run: _last_valid_x(run, x, line[0]) for run, line in logged.items()}
    if lines and all(line.shape[1] == 1 for line in lines):
        # Single-row runs, such as behavioural cloning, would never overlap on a time axis.
        grid = np.mean([xs for xs, _ in lines], axis=0)
        values = np.array([ys for _, ys in lines])
    else:
        grid = _grid([xs for xs, _ in lines])
        rows = [
            np.where(grid <= reach[run], np.interp(grid, xs, ys, left=np.nan), np.nan)
            for run, (xs, ys) in logged.items()
        ]
        values = np.reshape(rows, (len(lines), len(grid)))
    estimate = average.of(values)
    stopped = ("running", "interrupted", "failed")
    stops = np.array([min(end, grid[-1]) for run, end in reach.items() if run.state in stopped])
    return Curve(grid, estimate, estimate.seeds == len(runs), stops)


def _series(run: RunRecord, x: str, y: str, smooth: int) -> np.ndarray:
    """The logged points sorted by x, `[2, points]`. If an x repeats, its last row is used."""
    points = np.array([run.values(x), run.values(y)])
    newest_first = points[:, ~np.isnan(points).any(axis=0)][:, ::-1]
    xs, rows = np.unique(newest_first[0], return_index=True)
    return np.array([xs, trailing_mean(newest_first[1, rows], smooth)])


def _last_valid_x(run: RunRecord, x: str, xs: np.ndarray) -> float:
    """The x up to which a run's last value is extended: its last row, or at most its longest gap.

    This keeps a run whose last iteration completed no episode, but not one that stopped logging.
    """
    return min(np.nanmax(run.values(x)), xs[-1] + np.diff(xs).max(initial=0))


def _grid(axes: list[np.ndarray]) -> np.ndarray:
    """Every logged x or, if there are too many, an even grid plus each run's endpoints."""
    grid = np.unique(np.concatenate([[], *axes]))
    if len(grid) <= MAX_POINTS:
        return grid
    ends = [xs[[0, -1]] for xs in axes]
    return np.union1d(np.linspace(grid[0], grid[-1], MAX_POINTS), ends)
