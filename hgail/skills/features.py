"""Converts observations and actions of any space to the columns that skill discovery models."""

import math
from typing import NamedTuple

import numpy as np
from gymnasium import Space, spaces

from hgail.core.normalizer import CLIP
from hgail.data.spaces import map_space
from hgail.data.tree import Tree, leaves

_MAX_COLUMNS, _MAX_VALUES, _MAX_CHOICES = 128, 64, 32
_N_COMPONENTS, _SAMPLE, _BLOCK = 32, 512, 4096
_MAX_WEIGHTS, _FEW_LOGITS = 2**16, 256  # Of a skill's linear map from features to actions.


class Targets(NamedTuple):
    """The actions that the skills must explain, in S rows."""

    values: np.ndarray  # [S, D], the standardised continuous actions.
    floors: np.ndarray  # [D], the minimum standard deviation of the noise in each column.
    choices: np.ndarray  # [S, C], the discrete actions, numbered from 0.
    n_values: int  # The largest number of values of a discrete action.


def noise_floors(values: np.ndarray) -> np.ndarray:
    """Return the minimum noise `[D]` of continuous actions `[S, D]`, in standard deviations.

    Without a floor, a column that can be predicted exactly outweighs all others. A binary column,
    such as a gripper, gets a floor so high that it only breaks ties. Otherwise the skills would be
    "open" and "closed".
    """
    binary = ((values == values.min(0)) | (values == values.max(0))).all(0)
    varies = values.std(0, np.float64) > 1e-6 * np.abs(values).max(0)
    return np.where(binary & (varies & ~binary).any(), 2.0, 0.1).astype(np.float32)


def as_features(space: Space, observations: Tree) -> np.ndarray:
    """Return features `[S, F]`. A `Box` is standardised, after PCA if wide. Others are one-hot."""

    def leaf(space: Space, x: np.ndarray) -> np.ndarray:
        x = x.reshape(len(x), -1)
        if not isinstance(space, spaces.Box) and x.shape[1] * np.ptp(x) <= 4 * _MAX_COLUMNS:
            ranks = _rank_columns(x, 4 * _MAX_COLUMNS)
            return (ranks[..., None] == np.arange(ranks.max() + 1)).reshape(len(x), -1)
        return _standardize(x)

    columns = leaves(map_space(leaf, space, observations))
    return np.concatenate(columns, 1, dtype=np.float32)


def as_targets(space: Space, actions: Tree) -> Targets:
    """Split actions `[S, ...]` into continuous and discrete columns, and drop constant ones."""
    n = len(leaves(actions)[0])
    values, choices = [np.zeros((n, 0), np.float32)], [np.zeros((n, 0), np.int32)]

    def collect(space: Space, x: np.ndarray) -> None:
        (values if isinstance(space, spaces.Box) else choices).append(x.reshape(n, -1))

    map_space(collect, space, actions)
    continuous, discrete = _standardize(np.concatenate(values, 1)), np.concatenate(choices, 1)
    discrete = _rank_columns(discrete[:, np.ptp(discrete, 0) > 0][:, :_MAX_CHOICES], _MAX_VALUES)
    return Targets(continuous, noise_floors(continuous), discrete, int(discrete.max(initial=0)) + 1)


def fit_to_budget(features: np.ndarray, targets: Targets) -> tuple[np.ndarray, Targets]:
    """Reduce wide `features` `[S, F]` and many discrete actions, if there are both.

    A search takes time in proportion to their product, which for graphs would be hours.
    """
    outputs = targets.values.shape[1] + targets.choices.shape[1] * targets.n_values
    if features.shape[1] * outputs <= _MAX_WEIGHTS:
        return features, targets
    choices = targets.choices[:, : _FEW_LOGITS // targets.n_values]
    return _standardize(features), targets._replace(choices=choices)


def by_frequency(values: np.ndarray) -> np.ndarray:
    """Renumber `values` `[S]` as 0, 1, ..., from the most frequent."""
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.argsort(np.argsort(-counts, kind="stable")).astype(np.int32)[which]


def _standardize(x: np.ndarray) -> np.ndarray:
    if x.shape[1] > _MAX_COLUMNS:
        x = _principal_components(x)
    mean, std = x.mean(0, np.float64), x.std(0, np.float64)
    varies = std > 1e-6 * np.abs(mean)
    scaled = (x[:, varies] - mean[varies].astype("f")) / std[varies].astype("f")
    return scaled.clip(-CLIP, CLIP).astype(np.float32, copy=False)


def _principal_components(x: np.ndarray) -> np.ndarray:
    """Project `x` `[S, F]` on the principal components of an evenly spaced sample of its rows."""
    sample = x[:: math.ceil(len(x) / _SAMPLE)].astype(np.float32)
    mean = sample.mean(0)
    sample -= mean
    eigenvalues, eigenvectors = np.linalg.eigh(sample @ sample.T)
    leading = eigenvectors[:, eigenvalues > 1e-5 * eigenvalues[-1]][:, -_N_COMPONENTS:]
    directions = sample.T @ leading
    blocks = (x[i : i + _BLOCK] for i in range(0, len(x), _BLOCK))
    return np.concatenate([(block - mean) @ directions for block in blocks])


def _rank_columns(x: np.ndarray, most: int) -> np.ndarray:
    """Apply `by_frequency` to each column, merging all ranks from `most - 1` on."""
    ranks = np.empty(x.shape, np.int32)
    for index, column in enumerate(x.T):
        ranks[:, index] = by_frequency(column)
    return ranks.clip(max=most - 1)
