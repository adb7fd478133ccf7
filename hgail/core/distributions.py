"""Probability distributions over actions and latents, for a batch of B rows.

Each is a named tuple of its parameters, so it can be sliced and differentiated as a tree. The
results of `log_prob`, `entropy` and `kl` have the shape `[B]`.
"""

import functools
import math
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import optree

from hgail.core import random
from hgail.core.backend import Tensor, tf
from hgail.data.tree import Tree

IMPOSSIBLE = -1e9  # A logit whose probability is exactly 0, yet whose products stay finite.
_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
_FIXED_KEY = random.make_key(0, "orders")


class Distribution(Protocol):
    def sample(self, key: Tensor) -> Tree: ...
    def mode(self) -> Tree: ...
    def log_prob(self, value: Tree) -> Tensor: ...
    def entropy(self) -> Tensor: ...
    def kl(self, other: Self) -> Tensor:
        """Return KL(self ‖ other)."""


class Gaussian(NamedTuple):
    """A Gaussian with diagonal covariance. Both parameters are `[B, ...]`."""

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
    """Independent categorical variables over the values 0 to K - 1. `logits` is `[B, ..., K]`."""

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
    """A product of independent distributions, nested like a `Tuple` or `Dict` space."""

    factors: Tree

    def sample(self, key: Tensor) -> Tree:
        factors, nesting = self.flatten()
        return nesting.unflatten(f.sample(random.fold(key, i)) for i, f in enumerate(factors))

    def mode(self) -> Tree:
        factors, nesting = self.flatten()
        return nesting.unflatten(factor.mode() for factor in factors)

    def log_prob(self, value: Tree) -> Tensor:
        factors, nesting = self.flatten()
        values = nesting.flatten_up_to(value)
        return sum(factor.log_prob(x) for factor, x in zip(factors, values, strict=True))

    def entropy(self) -> Tensor:
        return sum(factor.entropy() for factor in self.flatten()[0])

    def kl(self, other: Self) -> Tensor:
        return sum(p.kl(q) for p, q in zip(self.flatten()[0], other.flatten()[0], strict=True))

    def flatten(self) -> tuple[list[Distribution], optree.PyTreeSpec]:
        return optree.tree_flatten(self.factors, is_leaf=lambda node: hasattr(node, "log_prob"))


class _Logits(NamedTuple):
    logits: Tensor  # [B, W], with W at least k.


class PlackettLuce(_Logits):
    """The Plackett-Luce distribution: k draws from one softmax, without replacement.

    Samples are `[B, k]`, in the order drawn. If fewer than k values are legal, the first repeats.
    `log_prob` is exact. The exact entropy and KL divergence are sums over all orderings, so they
    are estimated by summing the k conditional terms along one sampled ordering per row. By the
    chain rule, their batch means are unbiased. They are exact for k = 1, and the KL estimate is 0
    only for equal distributions.
    """

    k = 1

    def sample(self, key: Tensor) -> Tensor:
        return self._top_k(self.logits + random.gumbel(key, self.logits.shape))

    def mode(self) -> Tensor:
        return self._top_k(self.logits)

    def log_prob(self, value: Tensor) -> Tensor:
        draws = _Draws(value, self.logits)
        return draws.total(draws.at_draws(self.logits) - draws.log_normalizers(self.logits))

    def entropy(self) -> Tensor:
        draws = _Draws(self._fixed_noise_order(), self.logits)
        return draws.total(draws.log_normalizers(self.logits) - draws.expectations(self.logits))

    def kl(self, other: Self) -> Tensor:
        draws = _Draws(self._fixed_noise_order(), self.logits)
        shift = draws.log_normalizers(other.logits) - draws.log_normalizers(self.logits)
        return draws.total(draws.expectations(self.logits - other.logits) + shift)

    def _fixed_noise_order(self) -> Tensor:
        """Sample an ordering from fixed noise, drawn by column so that padding has no effect."""
        noise = random.gumbel(tf.constant(_FIXED_KEY), self.logits.shape[::-1])
        return self._top_k(self.logits + tf.transpose(noise))

    def _top_k(self, scores: Tensor) -> Tensor:
        scores, order = tf.math.top_k(tf.stop_gradient(scores), self.k)
        return tf.where(scores > IMPOSSIBLE / 2, order, order[:, :1])


@functools.cache
def subsets_of(k: int) -> type[PlackettLuce]:
    """Return the class for k draws. k is not a field, because all fields are differentiated."""
    return type(f"PlackettLuce{k}", (PlackettLuce,), {"k": k})


class _Draws:
    """The k conditional softmaxes along `order`.

    All undrawn values are merged into one, so that a row costs W + k² operations instead of k W.
    """

    def __init__(self, order: Tensor, logits: Tensor) -> None:
        k, width = order.shape[1], logits.shape[1]
        self.logits, self.indices = logits, order + width * tf.range(order.shape[0])[:, None]
        repeats = tf.equal(order[:, :, None], order[:, None]) & np.tri(k, k, -1, bool)
        self.is_new = ~tf.reduce_any(repeats, 2)
        size = order.shape[0] * width
        hits = tf.math.unsorted_segment_sum(tf.ones(order.shape), self.indices, size)
        self.undrawn = tf.equal(tf.reshape(hits, logits.shape), 0) & (logits > IMPOSSIBLE / 2)
        exists = tf.concat([self.is_new, tf.reduce_any(self.undrawn, 1, keepdims=True)], 1)
        self.remaining = exists[:, None] & ~np.tri(k, k + 1, -1, bool)  # [B, draw, value]

    def at_draws(self, values: Tensor) -> Tensor:
        return tf.gather(tf.reshape(values, [-1]), self.indices)

    def log_normalizers(self, logits: Tensor) -> Tensor:
        """Return the log normaliser of each draw, `[B, k]`."""
        return _softmax(self._merge_undrawn(logits), self.remaining)[0]

    def expectations(self, values: Tensor) -> Tensor:
        """Return the expectation of `values` `[B, W]` at each draw, `[B, k]`."""
        rest = tf.reduce_sum(_softmax(self.logits, self.undrawn)[1] * values, 1, keepdims=True)
        probs = _softmax(self._merge_undrawn(self.logits), self.remaining)[1]
        return tf.reduce_sum(probs * tf.concat([self.at_draws(values), rest], 1)[:, None], 2)

    def total(self, values: Tensor) -> Tensor:
        return tf.reduce_sum(tf.where(self.is_new, values, 0.0), 1)

    def _merge_undrawn(self, logits: Tensor) -> Tensor:
        rest = _softmax(logits, self.undrawn)[0]
        return tf.concat([self.at_draws(logits), rest[:, None]], 1)[:, None]


def _softmax(logits: Tensor, mask: Tensor) -> Any:
    """Return the log normaliser and probabilities of a softmax, whose mask may be empty."""
    logits = tf.where(mask, logits, IMPOSSIBLE)
    top = tf.stop_gradient(tf.reduce_max(logits, -1, keepdims=True))
    weights = tf.exp(logits - top)
    total = tf.reduce_sum(weights, -1, keepdims=True)
    return (top + tf.math.log(total))[..., 0], tf.where(mask, weights / total, 0.0)


def _sum_in_row(x: Tensor) -> Tensor:
    return tf.reduce_sum(x, list(range(1, len(x.shape))))
