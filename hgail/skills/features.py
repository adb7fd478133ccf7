"""Observations and actions of any space as plain columns, for the search for skills."""

import math
from typing import NamedTuple

import numpy as np
from gymnasium import Space, spaces

from hgail.core.normalizer import CLIP
from hgail.data.spaces import map_space
from hgail.data.tree import Tree, leaves

_MOST_COLUMNS, _MOST_VALUES, _MOST_CHOICES = 128, 64, 32
_REDUCED, _SAMPLE, _BLOCK = 32, 512, 4096


class Targets(NamedTuple):
    """What a skill has to explain, in S rows."""

    values: np.ndarray  # [S, D], standardised.
    floors: np.ndarray  # [D], the least noise that each column is taken to have.
    choices: np.ndarray  # [S, C], numbered from 0.
    n_values: int  # The most values that a choice has.


def noise_floors(values: np.ndarray) -> np.ndarray:
    """For continuous actions `[S, D]`, the least noise of each column, in its standard deviations.

    Without a floor, a column that can be predicted exactly outweighs all others. A column with two
    values, such as a gripper, has a floor so high that it only settles ties: otherwise the skills
    become "open" and "closed".
    """
    binary = ((values == values.min(0)) | (values == values.max(0))).all(0)
    varies = values.std(0, np.float64) > 1e-6 * np.abs(values).max(0)
    return np.where(binary & (varies & ~binary).any(), 2.0, 0.1).astype(np.float32)


def as_features(space: Space, observations: Tree) -> np.ndarray:
    """`[S, F]`: each `Box` standardised or, if it is wide, reduced; all else one-hot."""

    def leaf(space: Space, x: np.ndarray) -> np.ndarray:
        x = x.reshape(len(x), -1)
        if not isinstance(space, spaces.Box) and x.shape[1] * np.ptp(x) <= 4 * _MOST_COLUMNS:
            ranks = _ranked(x, 4 * _MOST_COLUMNS)
            return (ranks[..., None] == np.arange(ranks.max() + 1)).reshape(len(x), -1)
        return _standardized(x)

    columns = leaves(map_space(leaf, space, observations))
    return np.concatenate(columns, 1, dtype=np.float32)


def as_targets(space: Space, actions: Tree) -> Targets:
    """Constant columns are left out."""
    n = len(leaves(actions)[0])
    values, choices = [np.zeros((n, 0), np.float32)], [np.zeros((n, 0), np.int32)]

    def collect(space: Space, x: np.ndarray) -> None:
        (values if isinstance(space, spaces.Box) else choices).append(x.reshape(n, -1))

    map_space(collect, space, actions)
    continuous, discrete = _standardized(np.concatenate(values, 1)), np.concatenate(choices, 1)
    discrete = _ranked(discrete[:, np.ptp(discrete, 0) > 0][:, :_MOST_CHOICES], _MOST_VALUES)
    return Targets(continuous, noise_floors(continuous), discrete, int(discrete.max(initial=0)) + 1)


def by_frequency(values: np.ndarray) -> np.ndarray:
    """The values renamed 0, 1, ..., from the commonest."""
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.argsort(np.argsort(-counts, kind="stable")).astype(np.int32)[which]


def _standardized(x: np.ndarray) -> np.ndarray:
    if x.shape[1] > _MOST_COLUMNS:
        x = _principal_components(x)
    mean, deviation = x.mean(0, np.float64), x.std(0, np.float64)
    varies = deviation > 1e-6 * np.abs(mean)
    scaled = (x[:, varies] - mean[varies].astype("f")) / deviation[varies].astype("f")
    return scaled.clip(-CLIP, CLIP).astype(np.float32, copy=False)


def _principal_components(x: np.ndarray) -> np.ndarray:
    """The rows along the leading directions of an evenly spaced sample of them."""
    sample = x[:: math.ceil(len(x) / _SAMPLE)].astype(np.float32)
    mean = sample.mean(0)
    sample -= mean
    sizes, mixes = np.linalg.eigh(sample @ sample.T)
    directions = sample.T @ mixes[:, sizes > 1e-5 * sizes[-1]][:, -_REDUCED:]
    return np.concatenate(
        [(x[i : i + _BLOCK] - mean) @ directions for i in range(0, len(x), _BLOCK)]
    )


def _ranked(x: np.ndarray, most: int) -> np.ndarray:
    """`by_frequency` in each column. Values past `most` share a number."""
    ranks = np.empty(x.shape, np.int32)
    for index, column in enumerate(x.T):
        ranks[:, index] = by_frequency(column)
    return ranks.clip(max=most - 1)
