"""Encoders for sets, token sequences and graphs, which are padded to `[B, capacity, ...]`.

Each one embeds its items and pools the embeddings. Weights and outputs do not depend on capacity.
"""

import numpy as np

from hgail.core.backend import Tensor, tf
from hgail.core.encoder_protocol import Encoder
from hgail.core.kernel import part
from hgail.core.networks import dense, init_dense
from hgail.core.recurrence import unroll
from hgail.core.tensors import as_grid, as_rows, scan
from hgail.data.tree import Tree

_PERIODS = np.array([4, 9, 23, 61, 251, 2039], "f")  # Periods of the positional encoding.


@part
class SetEncoder:
    """Deep Sets (Zaheer et al., 2017): embeds each item independently, so order is ignored."""

    item: Encoder
    width: int = 32

    @property
    def size(self) -> int:
        return 2 * self.width + 1

    def init(self, rng: np.random.Generator) -> Tree:
        return {"item": self.item.init(rng), "dense": init_dense(rng, self.item.size, self.width)}

    def embed(self, weights: Tree, observations: Tree) -> Tensor:
        """Return embeddings `[B, capacity, width]`. Those of padding are arbitrary."""
        features = self.item(weights["item"], as_rows(observations["items"]))
        return as_grid(tf.tanh(dense(weights["dense"], features)), observations["present"].shape)

    def __call__(self, weights: Tree, observations: Tree) -> Tensor:
        return _pool(self.embed(weights, observations), observations["present"])


@part
class TokenEncoder:
    """A width-3 convolution over tokens and positions. The first and last outputs are kept too."""

    token: Encoder
    width: int = 32

    @property
    def size(self) -> int:
        return 4 * self.width + 1

    def init(self, rng: np.random.Generator) -> Tree:
        positions = init_dense(rng, 2 * len(_PERIODS), self.token.size, 0.5)
        window = init_dense(rng, 3 * self.token.size, self.width)
        return {"token": self.token.init(rng), "places": positions, "window": window}

    def embed(self, weights: Tree, observations: Tree) -> Tensor:
        shape = observations["present"].shape
        angles = 2 * np.pi * np.arange(shape[1], dtype=np.float32)[:, None] / _PERIODS
        positions = dense(weights["places"], np.hstack([np.sin(angles), np.cos(angles)]))
        tokens = as_grid(self.token(weights["token"], as_rows(observations["items"])), shape)
        x = tf.pad(
            (tokens + positions) * _as_mask(observations["present"]), [[0, 0], [1, 1], [0, 0]]
        )
        windows = as_rows(tf.concat([x[:, :-2], x[:, 1:-1], x[:, 2:]], 2))
        return as_grid(tf.tanh(dense(weights["window"], windows)), shape)

    def __call__(self, weights: Tree, observations: Tree) -> Tensor:
        embedded, present = self.embed(weights, observations), _as_mask(observations["present"])
        is_last = present - tf.pad(present[:, 1:], [[0, 0], [0, 1], [0, 0]])
        ends = (embedded * present)[:, 0], tf.reduce_sum(embedded * is_last, 1)
        return tf.concat([_pool(embedded, observations["present"]), *ends], 1)


@part
class GraphEncoder:
    """A message-passing network (Gilmer et al., 2017) that sends messages both ways along edges.

    Nodes average their messages and observe their degrees, so policies generalise to larger graphs.
    """

    node: Encoder
    edge: Encoder | None
    width: int = 32
    rounds: int = 2

    @property
    def size(self) -> int:
        return 2 * self.width + 1

    def init(self, rng: np.random.Generator) -> Tree:
        def init_round() -> Tree:
            return {
                "node": init_dense(rng, self.width, 2 * self.width),
                "edge": self.edge and init_dense(rng, self.edge.size, 2 * self.width),
                "update": init_dense(rng, 3 * self.width, self.width),
            }

        return {
            "node": self.node.init(rng),
            "edge": self.edge and self.edge.init(rng),
            "dense": init_dense(rng, self.node.size + 2, self.width),
            "rounds": [init_round() for _ in range(self.rounds)],
        }

    def embed(self, weights: Tree, observations: Tree) -> Tensor:
        """Return node embeddings `[B, capacity, width]`.

        Sums over edges are slow to compile, so the B graphs and both directions share one sum. Node
        i receives at index 2i or 2i + 1, depending on the direction.
        """
        nodes, edges = observations["nodes"], observations["edges"]
        rows, capacity = nodes["present"].shape
        n = rows * capacity
        ends = edges["items"]["ends"] + capacity * tf.range(rows)[:, None, None]
        senders, receivers = (tf.reshape(2 * x + [0, 1], [-1]) for x in (ends, ends[..., ::-1]))
        mask = tf.reshape(tf.tile(_as_mask(edges["present"]), [1, 1, 2]), [-1, 1])
        labels = self.edge and self.edge(weights["edge"], as_rows(edges["items"]["features"]))

        degrees = tf.math.unsorted_segment_sum(mask, receivers, 2 * n)
        features = self.node(weights["node"], as_rows(nodes["items"]))
        features = tf.concat([features, tf.reshape(tf.math.log1p(degrees) / 2, [n, 2])], 1)
        x = tf.tanh(dense(weights["dense"], features))
        for layers in weights["rounds"]:
            messages = tf.gather(tf.reshape(dense(layers["node"], x), [2 * n, -1]), senders)
            if self.edge:
                messages += tf.reshape(dense(layers["edge"], labels), messages.shape)
            sums = tf.math.unsorted_segment_sum(tf.tanh(messages) * mask, receivers, 2 * n)
            incoming = tf.reshape(sums / tf.maximum(degrees, 1.0), [n, -1])
            x += tf.tanh(dense(layers["update"], tf.concat([x, incoming], 1)))
        return as_grid(x, (rows, capacity))

    def __call__(self, weights: Tree, observations: Tree) -> Tensor:
        return _pool(self.embed(weights, observations), observations["nodes"]["present"])


@part
class MeanEncoder:
    """Returns the mean of the item or node features and their log count. It has no weights."""

    item: Encoder
    n_tokens: int = 0  # If positive, items are tokens from 0, and are counted without one-hots.

    @property
    def size(self) -> int:
        return self.item.size + 1

    def init(self, rng: np.random.Generator) -> Tree:
        return self.item.init(rng)

    def __call__(self, weights: Tree, observations: Tree) -> Tensor:
        sequence = observations.get("nodes", observations)
        mask, rows = _as_mask(sequence["present"]), sequence["present"].shape[0]
        if self.n_tokens:
            positions = sequence["items"] + self.n_tokens * tf.range(rows)[:, None]
            sums = tf.math.unsorted_segment_sum(mask[..., 0], positions, rows * self.n_tokens)
            total = tf.reshape(sums, [rows, self.n_tokens])
        else:
            features = as_grid(self.item(weights, as_rows(sequence["items"])), mask.shape[:2])
            total = tf.reduce_sum(features * mask, 1)
        count = tf.reduce_sum(mask, 1)
        return tf.concat([total / tf.maximum(count, 1.0), tf.math.log1p(count) / 2], 1)


def _pool(embedded: Tensor, present: Tensor) -> Tensor:
    """Concatenate the mean, maximum and log count of the items. An empty set gives zeros."""
    weights = _as_mask(present)
    count = tf.reduce_sum(weights, 1)
    mean = tf.reduce_sum(embedded * weights, 1) / tf.maximum(count, 1.0)
    largest = tf.reduce_max(embedded - 1e4 * (1 - weights), 1) * tf.minimum(count, 1.0)
    return tf.concat([mean, largest, tf.math.log1p(count) / 2], 1)


def _as_mask(present: Tensor) -> Tensor:
    return tf.cast(present, tf.float32)[..., None]


@part
class LSTMEncoder:
    """An LSTM (Hochreiter and Schmidhuber, 1997) over token embeddings.

    The features are the mean of its outputs, as in LSTM-DQN, and their maximum, which preserves the
    effect of one word in a long text. An empty sequence gives zeros.
    """

    token: Encoder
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
