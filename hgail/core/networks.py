"""Network layers as pure functions of their weights, which are dicts of NumPy arrays."""

import itertools
from collections.abc import Sequence

import numpy as np

from hgail.core import random
from hgail.core.backend import Tensor, tf
from hgail.data.tree import Tree


def init_dense(rng: np.random.Generator, n_in: int, n_out: int, gain: float = 1.0) -> Tree:
    """Return weights of variance gain² / n_in, so that a layer preserves the scale of its input."""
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
    """Apply an MLP to `x` `[B, n_in]`. `dropout` is a random key and the dropout rate."""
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
    """Return scale · max(x, 0) where `kept` is true, and 0 elsewhere.

    The derivative is read from the output, so the dropout mask is not sampled twice. Unlike
    `tf.nn.relu`, it has no second derivative, which would backpropagate zeros through every layer.
    """

    @tf.custom_gradient
    def activate(x: Tensor) -> Tree:
        y = tf.where(kept, scale * tf.maximum(x, 0.0), 0.0)
        return y, lambda upstream: tf.where(y > 0, scale * upstream, 0.0)

    return activate(x)


def init_gru(rng: np.random.Generator, n_in: int, size: int) -> Tree:
    input_layer = init_dense(rng, n_in, 3 * size)
    input_layer["b"][size : 2 * size] = 1.0  # The update gate starts by keeping most of the state.
    return {"input": input_layer, "memory": init_dense(rng, size, 3 * size)}


def gru(weights: Tree, memory: Tensor, projected: Tensor) -> Tensor:
    """Advance a GRU (Cho et al., 2014) by one step from the hidden state `memory` `[B, H]`.

    `projected` `[B, 3H]` is `dense(weights["input"], x)`, which callers can batch over time.
    """
    reset_x, update_x, candidate_x = tf.split(projected, 3, -1)
    reset_h, update_h, candidate_h = tf.split(dense(weights["memory"], memory), 3, -1)
    update = tf.sigmoid(update_x + update_h)
    reset = tf.sigmoid(reset_x + reset_h)
    return update * memory + (1 - update) * tf.tanh(candidate_x + reset * candidate_h)


def init_residual_blocks(rng: np.random.Generator, width: int, sizes: Sequence[int]) -> Tree:
    return [[init_dense(rng, width, n, 0.6), init_dense(rng, n, width, 0.6)] for n in sizes]


def residual_blocks(weights: Tree, x: Tensor) -> Tensor:
    """Apply x ← x + dense(gelu(dense(norm(x)))) for each block, and then layer normalisation."""
    for first, second in weights:
        x += dense(second, tf.nn.gelu(dense(first, _layer_norm(x)), approximate=True))
    return _layer_norm(x)


def _layer_norm(x: Tensor) -> Tensor:
    """Normalise each row. No gain or bias is needed, because a dense layer always follows."""
    x -= tf.reduce_mean(x, 1, keepdims=True)
    return x * tf.math.rsqrt(tf.reduce_mean(tf.square(x), 1, keepdims=True) + 1e-5)
