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
    """An LSTM (Hochreiter and Schmidhuber, 1997) over token embeddings.

    The features are the mean of its outputs, as in LSTM-DQN, and their maximum, which preserves the
    effect of one word in a long text. An empty sequence gives zeros.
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
        gates, mask = weights["gates"], tf.cast(present, tf.float32)[..., None]
        count, zero = tf.reduce_sum(mask, 0), tf.zeros([tokens.shape[1], self.width])
        start = zero, zero
        if tokens.shape[1] > 1:
            longest = tf.reduce_max(present * tf.range(1, tokens.shape[0] + 1)[:, None])
            outputs, _ = unroll(lstm_cell, gates, start, embedded, longest)
        else:  # An export traces one row, and can only vectorise a plain loop of fixed length.
            _, (outputs, _) = scan(lambda h, x: (lstm_cell(gates, h, x),) * 2, start, embedded)
        mean = tf.reduce_sum(outputs * mask, 0) / tf.maximum(count, 1.0)
        largest = tf.reduce_max(outputs - 2 * (1 - mask), 0) * tf.minimum(count, 1.0)
        return tf.concat([mean, largest], 1)


def lstm_cell(weights: Tree, state: tuple[Tensor, Tensor], x: Tensor) -> tuple[Tensor, Tensor]:
    """Advance the LSTM by one step. `state` is the pair (hidden state, cell state)."""
    hidden, cell = state
    inputs = tf.concat([x, hidden], 1)
    # Fusing the four gates into one product would double the time spent on gradients.
    input_gate, forget_gate, output_gate, candidate = (dense(gate, inputs) for gate in weights)
    cell = tf.sigmoid(forget_gate) * cell + tf.sigmoid(input_gate) * tf.tanh(candidate)
    return tf.sigmoid(output_gate) * tf.tanh(cell), cell
