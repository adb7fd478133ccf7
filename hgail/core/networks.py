"""Layers as pure functions of their weights. Weights are dicts of arrays, made with NumPy."""

import itertools
from collections.abc import Sequence

import numpy as np

from hgail.core import random
from hgail.core.backend import Tensor, tf
from hgail.data.tree import Tree


def init_dense(rng: np.random.Generator, n_in: int, n_out: int, gain: float = 1.0) -> Tree:
    """Weights of variance gain² / n_in, so that a layer keeps the scale of its input."""
    weights = rng.standard_normal((n_in, n_out), np.float32) * (gain / max(n_in, 1) ** 0.5)
    return {"w": weights, "b": np.zeros(n_out, np.float32)}


def dense(weights: Tree, x: Tensor) -> Tensor:
    return tf.matmul(x, weights["w"]) + weights["b"]


def init_layers(rng: np.random.Generator, n_in: int, sizes: Sequence[int]) -> Tree:
    return [init_dense(rng, a, b) for a, b in itertools.pairwise([n_in, *sizes])]


def hidden_layers(
    weights: Tree,
    x: Tensor,
    activation: str = "tanh",
    dropout: tuple[Tensor, Tensor] | None = None,
) -> Tensor:
    """Dense layers, each activated. `dropout` is a key and the share of units to drop."""
    for index, layer in enumerate(weights):
        x, kept, scale = dense(layer, x), True, 1.0
        if dropout is not None:
            key, rate = dropout
            kept, scale = ~random.chance(random.fold(key, index), x.shape, rate), 1 / (1 - rate)
        if activation == "relu":
            x = relu(x, kept, scale)
        else:
            x = tf.tanh(x) if dropout is None else tf.where(kept, scale * tf.tanh(x), 0.0)
    return x


def relu(x: Tensor, kept: Tensor = True, scale: Tensor = 1.0) -> Tensor:
    """scale · max(x, 0) where `kept`, and 0 elsewhere.

    Its slope is read off its output, so dropout's mask is not drawn twice. And unlike that of
    `tf.nn.relu`, the slope has no gradient, where zeros would be carried back through every layer.
    """

    @tf.custom_gradient
    def activate(x: Tensor) -> Tree:
        y = tf.where(kept, scale * tf.maximum(x, 0.0), 0.0)
        return y, lambda upstream: tf.where(y > 0, scale * upstream, 0.0)

    return activate(x)


def init_gru(rng: np.random.Generator, n_in: int, size: int) -> Tree:
    entering = init_dense(rng, n_in, 3 * size)
    entering["b"][size : 2 * size] = 1.0  # The keep gate starts mostly open.
    return {"input": entering, "memory": init_dense(rng, size, 3 * size)}


def gru(weights: Tree, memory: Tensor, entering: Tensor) -> Tensor:
    """One step of a GRU (Cho et al., 2014).

    `entering` is `dense(weights["input"], x)`, which a caller can compute for all steps at once.
    """
    reset_x, keep_x, new_x = tf.split(entering, 3, -1)
    reset_h, keep_h, new_h = tf.split(dense(weights["memory"], memory), 3, -1)
    keep = tf.sigmoid(keep_x + keep_h)
    return keep * memory + (1 - keep) * tf.tanh(new_x + tf.sigmoid(reset_x + reset_h) * new_h)


def init_residual_blocks(rng: np.random.Generator, width: int, sizes: Sequence[int]) -> Tree:
    return [[init_dense(rng, width, n, 0.6), init_dense(rng, n, width, 0.6)] for n in sizes]


def residual_blocks(weights: Tree, x: Tensor) -> Tensor:
    """x ← x + dense(gelu(dense(norm(x)))) for each block, and then layer normalisation."""
    for first, second in weights:
        x += dense(second, tf.nn.gelu(dense(first, _layer_norm(x)), approximate=True))
    return _layer_norm(x)


def _layer_norm(x: Tensor) -> Tensor:
    """It has no gain or bias of its own, since a dense layer always follows."""
    x -= tf.reduce_mean(x, 1, keepdims=True)
    return x * tf.math.rsqrt(tf.reduce_mean(tf.square(x), 1, keepdims=True) + 1e-5)
