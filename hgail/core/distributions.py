"""Distributions over actions and latents, for a batch of B rows.

Each is a named tuple of its parameters, so it can be sliced and differentiated as a tree. Its
`log_prob`, `entropy` and `kl` are `[B]`.
"""

import math
from typing import NamedTuple, Protocol, Self

import optree

from hgail.core import random
from hgail.core.backend import Tensor, tf
from hgail.data.tree import Tree

IMPOSSIBLE = -1e9  # A logit whose probability is exactly 0, yet whose products stay finite.
_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


class Distribution(Protocol):
    def sample(self, key: Tensor) -> Tree: ...
    def mode(self) -> Tree: ...
    def log_prob(self, value: Tree) -> Tensor: ...
    def entropy(self) -> Tensor: ...
    def kl(self, other: Self) -> Tensor:
        """KL(self ‖ other)."""


class Gaussian(NamedTuple):
    """Independent normal variables. Both parameters are `[B, ...]`."""

    mean: Tensor
    log_std: Tensor

    def sample(self, key: Tensor) -> Tensor:
        return self.mean + tf.exp(self.log_std) * random.normal(key, self.mean.shape)

    def mode(self) -> Tensor:
        return self.mean

    def log_prob(self, value: Tensor) -> Tensor:
        z = (tf.cast(value, tf.float32) - self.mean) * tf.exp(-self.log_std)
        return _sum_in_row(-0.5 * tf.square(z) - self.log_std - _LOG_ROOT_TWO_PI)

    def entropy(self) -> Tensor:
        return _sum_in_row(self.log_std + _LOG_ROOT_TWO_PI + 0.5)

    def kl(self, other: Self) -> Tensor:
        log_ratio = self.log_std - other.log_std
        z = (self.mean - other.mean) * tf.exp(-other.log_std)
        return _sum_in_row(0.5 * (tf.exp(2 * log_ratio) - 1 + tf.square(z)) - log_ratio)


class Categorical(NamedTuple):
    """Independent choices among K values each, numbered from 0. `logits` is `[B, ..., K]`."""

    logits: Tensor

    def log_probs(self) -> Tensor:
        shifted = self.logits - tf.stop_gradient(tf.reduce_max(self.logits, -1, keepdims=True))
        return shifted - tf.math.log(tf.reduce_sum(tf.exp(shifted), -1, keepdims=True))

    def sample(self, key: Tensor) -> Tensor:
        return random.categorical(key, self.logits)

    def mode(self) -> Tensor:
        return tf.argmax(self.logits, -1, tf.int32)

    def log_prob(self, value: Tensor) -> Tensor:
        return _sum_in_row(tf.one_hot(value, self.logits.shape[-1]) * self.log_probs())

    def entropy(self) -> Tensor:
        log_p = self.log_probs()
        return -_sum_in_row(tf.exp(log_p) * log_p)

    def kl(self, other: Self) -> Tensor:
        log_p = self.log_probs()
        return _sum_in_row(tf.exp(log_p) * (log_p - other.log_probs()))


class Product(NamedTuple):
    """Independent distributions, in the nesting of a `Tuple` or `Dict` space."""

    factors: Tree

    def sample(self, key: Tensor) -> Tree:
        factors, nesting = self._flat()
        return nesting.unflatten(f.sample(random.fold(key, i)) for i, f in enumerate(factors))

    def mode(self) -> Tree:
        factors, nesting = self._flat()
        return nesting.unflatten(factor.mode() for factor in factors)

    def log_prob(self, value: Tree) -> Tensor:
        factors, nesting = self._flat()
        values = nesting.flatten_up_to(value)
        return sum(factor.log_prob(x) for factor, x in zip(factors, values, strict=True))

    def entropy(self) -> Tensor:
        return sum(factor.entropy() for factor in self._flat()[0])

    def kl(self, other: Self) -> Tensor:
        return sum(p.kl(q) for p, q in zip(self._flat()[0], other._flat()[0], strict=True))

    def _flat(self) -> tuple[list[Distribution], optree.PyTreeSpec]:
        return optree.tree_flatten(self.factors, is_leaf=lambda node: hasattr(node, "log_prob"))


def _sum_in_row(x: Tensor) -> Tensor:
    return tf.reduce_sum(x, list(range(1, len(x.shape))))
