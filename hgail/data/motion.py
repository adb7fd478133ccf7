"""How the observations and continuous actions of recorded episodes move in time.

Every function takes `columns` `[S, F]` or `actions` `[S, A]`, and `steps` `[S]`, each row's index
in its episode. No statistic depends on the units of a column.
"""

import math
from typing import NamedTuple

import numpy as np
from gymnasium import Space, spaces

from hgail.data.spaces import is_image, map_space
from hgail.data.tree import Tree, leaves

MOST_ROWS = 50_000  # The statistics of longer recordings are taken from this many rows.
LEAST_HIDDEN = 0.3  # With a smaller share of errors, skills can only be phases of the state.


class Errors(NamedTuple):
    """What is left of the actions after a regression on the current observation."""

    share: float  # Of an action column's variance, at the median column.
    ambiguity: float  # The same share for the nearest row of another episode, at the median row.
    correlation_time: int  # The first lag at which their autocorrelation is below 0.2.


def is_vector(space: Space) -> bool:
    """Whether a leaf space holds real-valued measurements, as opposed to choices or pixels."""
    return isinstance(space, spaces.Box) and not is_image(space)


def vectors_in(space: Space, observations: Tree) -> list[Tree]:
    """The arrays of all vector leaves, in the order of the space."""
    found: list[Tree] = []
    map_space(lambda leaf, x: found.append(x) if is_vector(leaf) else None, space, observations)
    return found


def as_columns(space: Space, observations: Tree) -> np.ndarray:
    """The vector leaves side by side, `[S, F]`."""
    n = len(leaves(observations)[0])
    return np.hstack(
        [np.zeros((n, 0), np.float32), *(x.reshape(n, -1) for x in vectors_in(space, observations))]
    )


def angles(columns: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """`[F]`: the columns that span one turn, and jump across nearly all of it when they wrap."""
    jumps = np.abs(_changes(columns, steps, 1))
    wraps = jumps > 1.5 * math.pi
    only_wraps = (wraps == (jumps > 0.5 * math.pi)).all(0)
    return wraps.any(0) & only_wraps & (np.ptp(columns, 0) < 2.001 * math.pi)


def sensor_noise(columns: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """`[F]`: the standard deviation of the white noise that would explain the second differences.

    A smooth signal has almost none, while noise of variance σ² gives them the variance 6σ². If no
    column is smooth, noise can't be told from signal, and the result is zero.
    """
    if not is_slow(columns, steps):
        return np.zeros(columns.shape[1])
    second = np.diff(_unwrap(columns, steps), 2, axis=0)[steps[2:] >= 2]
    return np.sqrt(np.mean(np.square(second), 0, np.float64) / 6)


def movement(columns: np.ndarray, steps: np.ndarray, lag: int) -> np.ndarray:
    """`[F]`: the root mean square of the change over `lag` steps, or 0 if no episode is so long."""
    squares = np.square(_changes(_unwrap(columns, steps), steps, lag))
    return np.sqrt(squares.sum(0, np.float64) / max(len(squares), 1))


def is_slow(columns: np.ndarray, steps: np.ndarray) -> bool:
    """Whether a sixth of the columns change little in a twentieth of an episode (2 to 25 steps).

    That holds for an arm and the objects that it moves, but not for a gait.
    """
    lag = int(np.clip(len(steps) / np.count_nonzero(steps == 0) / 20, 2, 25))
    changes = _changes(_standardize(columns), steps, lag)
    return bool(changes.size and np.quantile(np.square(changes).mean(0) / 2, 1 / 6) < 0.3)


def action_errors(columns: np.ndarray, actions: np.ndarray, steps: np.ndarray) -> Errors:
    """The errors of a ridge regression on the columns and on 128 random features of them."""
    x, targets, rng = _standardize(columns), _standardize(actions), np.random.default_rng(0)
    if not (x.size and targets.size):
        return Errors(1.0, 1.0, 1)
    mixes = rng.normal(size=(x.shape[1], 128)) / math.sqrt(x.shape[1])
    features = np.hstack([x, np.tanh(x @ mixes + rng.normal(size=128)), np.ones((len(x), 1))])
    gram = features.T @ features + 1e-4 * len(x) * np.eye(features.shape[1])
    errors = targets - features @ np.linalg.solve(gram, features.T @ targets)
    lag, unit = 1, _standardize(errors)
    while lag < min(32, steps.max()):
        later = np.flatnonzero(steps >= lag)
        if not unit.size or np.mean(unit[later] * unit[later - lag]) < 0.2:
            break
        lag += 1
    episodes, some = np.cumsum(steps == 0), rng.integers(len(x), size=256)
    distances = np.square(x).sum(1) - 2 * x[some] @ x.T + 1e9 * (episodes[some, None] == episodes)
    distances[np.arange(len(some)), some] = np.inf
    gaps = np.square(targets[some] - targets[distances.argmin(1)]).mean(1) / 2
    share = np.quantile(errors.var(0), 0.5, method="higher")
    return Errors(float(share), float(np.median(gaps)), lag)


def position_map(columns: np.ndarray, actions: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """`[F, A]`: if the actions are target positions, each one's slope on the column that it drives.

    Otherwise it is zero. A velocity command also resembles a column, the measured velocity, but
    unlike a position it is the rate of change of another.
    """
    slopes, later = np.zeros((columns.shape[1], actions.shape[1])), np.flatnonzero(steps >= 1)
    if not (columns.size and is_slow(columns, steps)):
        return slopes
    follows = _correlations(columns, actions)
    integrates = _correlations(_changes(columns, steps, 1), actions[later - 1])
    best, each = np.abs(follows).argmax(0), np.arange(actions.shape[1])
    matched = np.abs(follows[best, each]) > 0.9
    if matched.mean() >= 0.5 and np.median(np.abs(integrates).max(0)) < 0.8:
        ratios = actions.std(0) / np.maximum(columns.std(0)[best], 1e-12)
        slopes[best, each] = matched * follows[best, each] * ratios
    return slopes


def lasting_effects(
    columns: np.ndarray, actions: np.ndarray, steps: np.ndarray, duration: int
) -> np.ndarray:
    """`[F, A]`: how far each column moves when an action is raised by 1 for `duration` steps.

    It is zero for a column that the actions don't explain, or that returns by itself. What remains
    are the positions that velocity commands drive.
    """
    effects, ends = (
        np.zeros((columns.shape[1], actions.shape[1])),
        np.flatnonzero(steps >= duration),
    )
    if len(ends) < 10 * actions.shape[1]:
        return effects
    sums = np.cumsum(actions, 0, np.float64) - actions
    means = (sums[ends] - sums[ends - duration]) / duration
    for j, column in enumerate(columns.T):
        before = column[ends - duration]
        design, change = np.column_stack([before, means, np.ones(len(ends))]), column[ends] - before
        fit = np.linalg.lstsq(design.T @ design, design.T @ change)[0]
        if np.var(change - design @ fit) < 0.5 * np.var(change) and fit[0] > -0.3:
            effects[j] = fit[1:-1]
    return effects


def _changes(columns: np.ndarray, steps: np.ndarray, lag: int) -> np.ndarray:
    """The differences between all pairs of rows that are `lag` steps apart in one episode."""
    later = np.flatnonzero(steps >= lag)
    return columns[later] - columns[later - lag]


def _unwrap(columns: np.ndarray, steps: np.ndarray) -> np.ndarray:
    return np.where(angles(columns, steps), np.unwrap(columns, axis=0), columns)


def _standardize(columns: np.ndarray) -> np.ndarray:
    """Constant columns are left out."""
    mean, std = columns.mean(0, np.float64), columns.std(0, np.float64)
    varies = std > 1e-6 * np.abs(mean)
    return (columns[:, varies] - mean[varies]) / std[varies]


def _correlations(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    x, y = (z - z.mean(0, np.float64) for z in (x, y))
    return (
        x.T @ y / np.maximum(np.outer(np.linalg.norm(x, axis=0), np.linalg.norm(y, axis=0)), 1e-30)
    )
