"""Policy heads, which map a network's last layer to a distribution over an action space.

Sampled actions are unclipped and numbered from 0. `to_environment` maps them into the space.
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
from hgail.core.normalizer import action_statistics
from hgail.core.tensors import as_vectors
from hgail.data.masks import Choice, Path, at
from hgail.data.spaces import array_dtype, map_space
from hgail.data.tree import Tree
from hgail.policies.pointer import ChoiceHead

_GAIN = 0.01  # A small output gain makes a new policy nearly centred and independent of the state.
_MIN_LOG_STD = -7.0


class Head(Protocol):
    def init(self, rng: np.random.Generator, n_in: int, units: Tree) -> Tree:
        """Return the initial weights. `units` holds the actions' normalisation statistics."""

    def __call__(self, weights: Tree, hidden: Tensor, observations: Tree) -> Distribution:
        """Return the action distribution for the features `hidden` `[B, n_in]`."""


def head_for(
    space: Space, init_log_std: float, choices: Sequence[Choice] = (), path: Path = ()
) -> Head:
    """Return the head for `space`. `choices` are its components with a mask or candidates."""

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
    """A Gaussian over normalised actions, with a state-independent standard deviation."""

    space: spaces.Box
    init_log_std: float

    def init(self, rng: np.random.Generator, n_in: int, units: Tree) -> Tree:
        return {
            "mean": init_dense(rng, n_in, math.prod(self.space.shape), _GAIN),
            "log_std": np.full(self.space.shape, self.init_log_std, np.float32),
            "units": units,
        }

    def __call__(self, weights: Tree, hidden: Tensor, observations: Tree) -> Gaussian:
        centre, scale = (tf.stop_gradient(weights["units"][name]) for name in ("mean", "std"))
        mean = tf.reshape(dense(weights["mean"], hidden), [-1, *self.space.shape])
        log_std = tf.maximum(weights["log_std"], _MIN_LOG_STD) + tf.math.log(scale)
        return Gaussian(centre + scale * mean, tf.broadcast_to(log_std, mean.shape))


@part
class CategoricalHead:
    """Independent categorical variables, for `Discrete`, `MultiDiscrete` and `MultiBinary`."""

    space: Space

    def init(self, rng: np.random.Generator, n_in: int, units: Tree) -> Tree:
        return init_dense(rng, n_in, self._value_mask().size, _GAIN)

    def __call__(self, weights: Tree, hidden: Tensor, observations: Tree) -> Categorical:
        exists = self._value_mask()
        logits = tf.reshape(dense(weights, hidden), [-1, *exists.shape])
        return Categorical(logits if exists.all() else tf.where(exists, logits, IMPOSSIBLE))

    def _value_mask(self) -> np.ndarray:
        """Return a mask `[*shape, K]` that is false where a component has fewer than K values."""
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
    """Map sampled actions `[B, ...]` into the space, by clipping, rounding and offsetting."""

    def leaf(space: Space, action: Tensor) -> Tensor:
        if not isinstance(space, spaces.Box):
            return action + _start(space)
        inside = tf.minimum(tf.maximum(action, space.low.astype("f")), space.high.astype("f"))
        is_integer = np.issubdtype(space.dtype, np.integer)
        return tf.cast(tf.round(inside) if is_integer else inside, array_dtype(space))

    return map_space(leaf, space, actions)


def from_recording(space: Space, actions: Tree) -> Tree:
    """Convert recorded NumPy actions `[S, ...]` to the form in which a policy samples them."""

    def leaf(space: Space, action: np.ndarray) -> np.ndarray:
        return action.astype("f") if isinstance(space, spaces.Box) else action - _start(space)

    return map_space(leaf, space, actions)


def out_of_bounds_penalty(space: Space, distribution: Distribution) -> Tensor:
    """Return the squared distance `[B]` of Gaussian means outside their bounds, in half-ranges."""
    if isinstance(distribution, Product):
        entries: Any = space
        keys = entries.keys() if isinstance(space, spaces.Dict) else range(len(entries))
        return sum(out_of_bounds_penalty(entries[key], distribution.factors[key]) for key in keys)
    if not (isinstance(distribution, Gaussian) and isinstance(space, spaces.Box)):
        return 0.0
    low, high, mean = space.low.astype("f"), space.high.astype("f"), distribution.mean
    outside = tf.maximum(mean - high, 0.0) + tf.maximum(low - mean, 0.0)
    return tf.reduce_sum(as_vectors(tf.square(outside / action_statistics(space)["std"])), 1)


def with_log_stds_of(weights: Tree, other: Tree) -> Tree:
    """Return `weights` with every `log_std` taken from `other` and excluded from gradients."""
    return optree.tree_map_with_path(
        lambda path, own, taken: tf.stop_gradient(taken) if path[-1] == "log_std" else own,
        weights,
        other,
    )


def _start(space: Space) -> np.ndarray:
    return np.asarray(getattr(space, "start", 0), np.int32)
