"""Smoothing of noisy tracks, for actions and errors, and causal filtering, for observations.

Each function takes `positions` `[R, 2]`, ordered by track, and the tracks' `lengths`.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import solveh_banded

from hgail.data.tree import take
from hgail.domains.driving.motion import (
    ACTION_LIMITS,
    Estimate,
    Pose,
    filter_step,
    move,
    pose_of,
)
from hgail.domains.driving.scenes import DT, ages

_STIFFNESS = 4000.0, 30_000.0  # Along and across. They halve periods of 2.5 s and 3.5 s.
_ROUNDS = 8
_CORRECTION_GAIN = 1.5  # The fraction of a position error that derived actions correct per second.


def smooth_positions(positions: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Apply the Whittaker smoother, which is least squares with a penalty on jerk.

    Accelerations beyond the action limit get an extra penalty, which grows in each round.
    """
    age = ages(lengths)
    origin = positions[np.arange(len(age)) - age]  # Centring keeps the system accurate.
    along, across = (positions - origin).T
    jerk, stiffer = _penalty((-1, 3, -3, 1), 1.0 * (age[3:] >= 3)), np.zeros(len(age) - 2)
    for _ in range(_ROUNDS):
        result = _solve(_STIFFNESS[0] * jerk + _penalty((1, -2, 1), stiffer), along)
        excess = (np.abs(np.diff(result, 2)) > ACTION_LIMITS[0] * DT**2) & (age[2:] >= 2)
        if not excess.any():
            break
        stiffer[excess] = 3 * stiffer[excess] + 50
    return origin + np.column_stack([result, _solve(_STIFFNESS[1] * jerk, across)])


def derive_actions(positions: np.ndarray, lengths: np.ndarray) -> tuple[Pose, np.ndarray]:
    """Return the poses `[R]` and the bounded actions `[R, 2]` that reproduce smoothed tracks.

    Each action also corrects the error that clipping the earlier ones has caused.
    """
    first = np.cumsum(lengths) - lengths
    velocity = np.diff(positions, axis=0, prepend=0) / DT
    velocity[first] = 2 * velocity[first + 1] - velocity[first + 2]
    poses, actions = np.array(pose_of(positions, velocity, np)), np.zeros_like(positions)
    for _, rows in _by_age(lengths):
        pose = Pose(*poses[:, rows - 1])
        error = positions[rows - 1] - np.column_stack(pose[:2])
        aim = pose_of(positions[rows], velocity[rows] + _CORRECTION_GAIN * error, np)
        change = np.column_stack([aim.speed - pose.speed, aim.heading - pose.heading])
        actions[rows - 1] = np.clip(change / DT, -ACTION_LIMITS, ACTION_LIMITS)
        poses[:, rows] = move(pose, actions[rows - 1], np)
    return Pose(*poses), actions


def filter_positions(positions: np.ndarray, lengths: np.ndarray) -> Estimate:
    """Return the causal state estimate at each row, which uses no later rows."""
    known = Estimate(positions.copy(), np.zeros_like(positions), np.zeros_like(positions))
    for age, rows in _by_age(lengths):
        later = filter_step(take(known, rows - 1), positions[rows], age)
        for field, values in zip(known, later, strict=True):
            field[rows] = values
    return known


def _by_age(lengths: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Yield the rows of every track's second frame, then those of its third, and so on."""
    first = np.cumsum(lengths) - lengths
    for age in range(1, lengths.max()):
        yield age, first[lengths > age] + age


def _penalty(stencil: tuple[int, ...], weights: np.ndarray) -> np.ndarray:
    """Return DᵀWD as 4 lower bands, where row i of D is the stencil shifted by i."""
    count = len(weights)
    bands = np.zeros((4, count + len(stencil) - 1))
    for i, left in enumerate(stencil):
        for band, right in enumerate(stencil[i:]):
            bands[band, i : i + count] += left * right * weights
    return bands


def _solve(penalty: np.ndarray, values: np.ndarray) -> np.ndarray:
    return solveh_banded(penalty + np.eye(4, 1), values, lower=True)
