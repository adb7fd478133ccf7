"""The recurrent encoder of token sequences, which arrive padded: `[B, capacity]`."""

from typing import TYPE_CHECKING

import numpy as np

from hgail.core.backend import Tensor, tf
from hgail.core.kernel import part
from hgail.core.networks import dense, init_dense
from hgail.core.recurrence import unroll
from hgail.core.tensors import as_grid, as_rows, scan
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
        gates = [init_dense(rng, self.token.size + self.width, self.width) for _ in range(4)]
        return {"token": self.token.init(rng), "gates": gates}

    def __call__(self, weights: Tree, observations: Tree) -> Tensor:
        tokens, present = (tf.transpose(observations[name]) for name in ("items", "present"))
        embedded = as_grid(self.token(weights["token"], as_rows(tokens)), tokens.shape)
        gates, real = weights["gates"], tf.cast(present, tf.float32)[..., None]
        count, first = tf.reduce_sum(real, 0), tf.zeros([tokens.shape[1], self.width])
        if tokens.shape[1] > 1:
            longest = tf.reduce_max(present * tf.range(1, tokens.shape[0] + 1)[:, None])
            outputs, _ = unroll(lstm, gates, (first, first), embedded, longest)
        else:  # An export traces one row, and can vectorise only a plain loop of a fixed length.
            _, (outputs, _) = scan(lambda h, x: (lstm(gates, h, x),) * 2, (first, first), embedded)
        mean = tf.reduce_sum(outputs * real, 0) / tf.maximum(count, 1.0)
        largest = tf.reduce_max(outputs - 2 * (1 - real), 0) * tf.minimum(count, 1.0)
        return tf.concat([mean, largest], 1)


def lstm(weights: Tree, state: tuple[Tensor, Tensor], x: Tensor) -> tuple[Tensor, Tensor]:
    """One step. `state` is the output and the cell."""
    output, cell = state
    seen = tf.concat([x, output], 1)
    # With one product for all four gates, joining their gradients would double the time.
    write, keep, show, new = (dense(gate, seen) for gate in weights)
    cell = tf.sigmoid(keep) * cell + tf.sigmoid(write) * tf.tanh(new)
    return tf.sigmoid(show) * tf.tanh(cell), cell
