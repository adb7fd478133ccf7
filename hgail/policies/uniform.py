"""The random baseline: a policy that samples uniformly from the legal actions."""

import itertools
from typing import NamedTuple

import numpy as np
from gymnasium import Space, spaces

from hgail.core import random
from hgail.core.backend import Tensor, tf
from hgail.core.distributions import Distribution
from hgail.core.kernel import part
from hgail.data.spaces import map_space
from hgail.data.tree import Tree, map_tree
from hgail.policies.context import Context
from hgail.policies.policy import Policy


@part
class UniformPolicy(Policy):
    """It does not learn and has no mode, so it samples even when asked to be deterministic.

    Discrete actions come from the usual heads with zero weights, so they obey the same masks.
    """

    always_samples = True

    def init(self, rng: np.random.Generator, action_statistics: Tree) -> Tree:
        return {"head": map_tree(np.zeros_like, self.head.init(rng, 1, action_statistics))}

    def step(self, weights: Tree, context: Context) -> tuple["_Uniform", Tensor]:
        hidden = tf.zeros([context.starts.shape[0], 1])
        choices = self.head(weights["head"], hidden, context.observations)
        return _Uniform(self.spec.action_space, choices), None


class _Uniform(NamedTuple):
    space: Space
    choices: Distribution

    def sample(self, key: Tensor) -> Tree:
        numbers = itertools.count(2**16)  # These key indices are above those of the heads.

        def leaf(space: Space, sampled: Tensor) -> Tensor:
            if not isinstance(space, spaces.Box):
                return sampled
            return _sample_box(space, random.fold(key, next(numbers)), sampled.shape)

        return map_space(leaf, self.space, self.choices.sample(key))


def _sample_box(space: spaces.Box, key: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Sample like `Box.sample`: uniform if bounded, exponential if half-bounded, or else normal."""
    below, above = space.bounded_below, space.bounded_above
    margin = 0.5 * np.issubdtype(space.dtype, np.integer)  # Rounding then favours no value.
    low = np.where(below, space.low - margin, 0).astype(np.float32)
    high = np.where(above, space.high + margin, 0).astype(np.float32)
    unit = random.uniform(key, shape)
    one_sided = tf.where(below, low - tf.math.log(unit), high + tf.math.log(unit))
    unbounded = tf.where(below | above, one_sided, tf.math.ndtri(unit))
    return tf.where(below & above, (1 - unit) * low + unit * high, unbounded)
