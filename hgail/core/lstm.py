"""The recurrent encoder of token sequences, which arrive padded: `[B, capacity]`."""

from typing import TYPE_CHECKING

import numpy as np

from hgail.core.backend import Tensor, tf
from hgail.core.kernel import part
from hgail.core.networks import dense, init_dense
from hgail.core.recurrence import unroll
from hgail.core.tensors import as_grid, as_rows
from hgail.data.tree import Tree

if TYPE_CHECKING:
    from hgail.core.encoders import Encoder


@part
class LSTMEncoder:
    """An LSTM (Hochreiter and Schmidhuber, 1997) reads the tokens' embeddings in order.

    The features are its outputs' mean, as in LSTM-DQN, and their maximum, in which one word of a
    long text still stands out. Both are zeros for an empty sequence.
    """

    token: "Encoder"
    width: int = 100

    @property
    def size(self) -> int:
        return 2 * self.width

    def init(self, rng: np.random.Generator) -> Tree:
        gates = init_dense(rng, self.token.size + self.width, 4 * self.width)
        return {"token": self.token.init(rng), "gates": gates}

    def __call__(self, weights: Tree, observations: Tree) -> Tensor:
        tokens, present = (tf.transpose(observations[name]) for name in ("items", "present"))
        embedded = as_grid(self.token(weights["token"], as_rows(tokens)), tokens.shape)
        first = tf.zeros([tokens.shape[1], 2 * self.width])
        outputs = unroll(lstm, weights["gates"], first, embedded)[..., : self.width]
        real = tf.cast(present, tf.float32)[..., None]
        count = tf.reduce_sum(real, 0)
        mean = tf.reduce_sum(outputs * real, 0) / tf.maximum(count, 1.0)
        largest = tf.reduce_max(outputs - 2 * (1 - real), 0) * tf.minimum(count, 1.0)
        return tf.concat([mean, largest], 1)


def lstm(weights: Tree, state: Tensor, x: Tensor) -> Tensor:
    """One step. `state` `[B, 2 × units]` is the output and the cell, side by side."""
    output, cell = tf.split(state, 2, 1)
    write, keep, show, new = tf.split(dense(weights, tf.concat([x, output], 1)), 4, 1)
    cell = tf.sigmoid(keep) * cell + tf.sigmoid(write) * tf.tanh(new)
    return tf.concat([tf.sigmoid(show) * tf.tanh(cell), cell], 1)
