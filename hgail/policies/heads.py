"""From a network's last layer to a distribution over actions. There is one head for each space.

A policy draws actions unclipped, with choices numbered from 0. `to_environment` makes them legal.
"""

import math
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
import optree
from gymnasium import Space, spaces

from hgail.core.backend import Tensor, tf
from hgail.core.distributions import IMPOSSIBLE, Categorical, Distribution, Gaussian, Product
from hgail.core.kernel import part
from hgail.core.networks import dense, init_dense
from hgail.core.normalizer import action_units
from hgail.core.tensors import as_vectors
from hgail.data.masks import Choice, Path, at
from hgail.data.spaces import array_dtype, map_space
from hgail.data.tree import Tree
from hgail.policies.pointer import ChoiceHead

_GAIN = 0.01  # So that a new policy is nearly the same, and centred, everywhere.
_LEAST_LOG_STD = -7.0


class Head(Protocol):
    def init(self, rng: np.random.Generator, n_in: int, units: Tree) -> Tree:
        """The first weights. `units` is the normaliser's entry for this action space."""

    def __call__(self, weights: Tree, hidden: Tensor, observations: Tree) -> Distribution:
        """For `hidden` [B, n_in]."""


def head_for(
    space: Space, init_log_std: float, choices: Sequence[Choice] = (), path: Path = ()
) -> Head:
    """`choices` are the parts of an environment's action that its observation bears on."""

    def inner(key: str | int) -> Head:
        return head_for(at(space, (key,)), init_log_std, choices, (*path, key))

    for choice in choices:
        if choice.path == path:
            return ChoiceHead(choice, _GAIN)
    match space:
        case spaces.Box():
            return GaussianHead(space, init_log_std)
        case spaces.Dict():
            return NestedHead({key: inner(key) for key in space})
        case spaces.Tuple():
            return NestedHead(tuple(map(inner, range(len(space)))))
    return CategoricalHead(space)


@part
class GaussianHead:
    """The deviation does not depend on the state. It and the mean are learned in `units`."""

    space: spaces.Box
    init_log_std: float

    def init(self, rng: np.random.Generator, n_in: int, units: Tree) -> Tree:
        return {
            "mean": init_dense(rng, n_in, math.prod(self.space.shape), _GAIN),
            "log_std": np.full(self.space.shape, self.init_log_std, np.float32),
            "units": units,
        }

    def __call__(self, weights: Tree, hidden: Tensor, observations: Tree) -> Gaussian:
        middle, scale = (tf.stop_gradient(weights["units"][name]) for name in ("mean", "std"))
        mean = tf.reshape(dense(weights["mean"], hidden), [-1, *self.space.shape])
        log_std = tf.maximum(weights["log_std"], _LEAST_LOG_STD) + tf.math.log(scale)
        return Gaussian(middle + scale * mean, tf.broadcast_to(log_std, mean.shape))


@part
class CategoricalHead:
    """For `Discrete`, and for `MultiDiscrete` and `MultiBinary` as independent choices."""

    space: Space

    def init(self, rng: np.random.Generator, n_in: int, units: Tree) -> Tree:
        return init_dense(rng, n_in, self._exists().size, _GAIN)

    def __call__(self, weights: Tree, hidden: Tensor, observations: Tree) -> Categorical:
        exists = self._exists()
        logits = tf.reshape(dense(weights, hidden), [-1, *exists.shape])
        return Categorical(logits if exists.all() else tf.where(exists, logits, IMPOSSIBLE))

    def _exists(self) -> np.ndarray:
        """[*shape, K]: choices with fewer than K values are padded."""
        match self.space:
            case spaces.Discrete():
                counts = np.asarray(self.space.n)
            case spaces.MultiDiscrete():
                counts = self.space.nvec
            case _:
                counts = np.full(self.space.shape or (), 2)
        return np.arange(counts.max()) < counts[..., None]


@part
class NestedHead:
    heads: dict[str, Head] | tuple[Head, ...]

    def init(self, rng: np.random.Generator, n_in: int, units: Tree) -> Tree:
        return optree.tree_map(lambda head, own: head.init(rng, n_in, own), self.heads, units)

    def __call__(self, weights: Tree, hidden: Tensor, observations: Tree) -> Product:
        factors = optree.tree_map(lambda h, own: h(own, hidden, observations), self.heads, weights)
        return Product(factors)


def to_environment(space: Space, actions: Tree) -> Tree:
    """Drawn actions as members of the space."""

    def leaf(space: Space, action: Tensor) -> Tensor:
        if not isinstance(space, spaces.Box):
            return action + _start(space)
        inside = tf.minimum(tf.maximum(action, space.low.astype("f")), space.high.astype("f"))
        whole = np.issubdtype(space.dtype, np.integer)
        return tf.cast(tf.round(inside) if whole else inside, array_dtype(space))

    return map_space(leaf, space, actions)


def from_recording(space: Space, actions: Tree) -> Tree:
    """Recorded actions, in NumPy, as a policy would have drawn them."""

    def leaf(space: Space, action: np.ndarray) -> np.ndarray:
        return action.astype("f") if isinstance(space, spaces.Box) else action - _start(space)

    return map_space(leaf, space, actions)


def overreach(space: Space, distribution: Distribution) -> Tensor:
    """[B] or 0: how far Gaussians' means lie outside their bounds, squared, in half-ranges."""
    if isinstance(distribution, Product):
        entries: Any = space
        keys = entries.keys() if isinstance(space, spaces.Dict) else range(len(entries))
        return sum(overreach(entries[key], distribution.factors[key]) for key in keys)
    if not (isinstance(distribution, Gaussian) and isinstance(space, spaces.Box)):
        return 0.0
    low, high, mean = space.low.astype("f"), space.high.astype("f"), distribution.mean
    outside = tf.maximum(mean - high, 0.0) + tf.maximum(low - mean, 0.0)
    return tf.reduce_sum(as_vectors(tf.square(outside / action_units(space)["std"])), 1)


def with_deviations_of(weights: Tree, other: Tree) -> Tree:
    """`weights`, with every Gaussian's deviation taken from `other` and held constant."""
    return optree.tree_map_with_path(
        lambda path, own, taken: tf.stop_gradient(taken) if path[-1] == "log_std" else own,
        weights,
        other,
    )


def _start(space: Space) -> np.ndarray:
    return np.asarray(getattr(space, "start", 0), np.int32)
