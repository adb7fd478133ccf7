"""Observation encoders, which map observations to feature vectors, and each space's default.

Sets, token sequences and graphs arrive padded to `[B, capacity, ...]`. Their encoders embed each
item and pool the embeddings, so neither weights nor outputs depend on the capacity.
"""

import math
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
from gymnasium import Space, spaces

from hgail.core.backend import Tensor, tf
from hgail.core.kernel import part
from hgail.core.networks import dense, init_dense, relu
from hgail.core.recurrence import unroll
from hgail.core.tensors import as_grid, as_rows, as_vectors, scan
from hgail.data.masks import MASK, has_mask_from_info
from hgail.data.spaces import held_as, is_image, varies_in_size
from hgail.data.tree import Tree
from hgail.errors import InputError, require_whole

ENCODERS = {
    "auto": "hgail.core.encoders:encoder_for",
    "flat": "hgail.core.encoders:flat_encoder",
    "lstm": "hgail.core.encoders:lstm_encoder",
}
_MAX_ONE_HOT, _TOKEN_SIZE = 512, 16
_PERIODS = np.array([4, 9, 23, 61, 251, 2039], "f")  # Periods of the positional encoding.


class Encoder(Protocol):
    """An encoder is built as `factory(observation_space, **arguments)`."""

    @property
    def size(self) -> int:
        """The number of features."""

    def init(self, rng: np.random.Generator) -> Tree:
        """Return the initial weights as float32 arrays, or None. Networks do not share them."""

    def __call__(self, weights: Tree, observations: Tree) -> Tensor:
        """Return features `[B, size]` using TensorFlow operations. `Box` inputs are normalised."""


def encoder_for(space: Space, convolve: bool = True) -> Encoder:
    """Return the default encoder for `space`, or one without weights if `convolve` is false."""
    match space:
        case spaces.Dict():
            # Skip a mask over candidates, which depends on their order, and a mask from `info`.
            hidden = MASK if varies_in_size(space) or has_mask_from_info(space) else None
            keys = [key for key in space if key != hidden]
            return NestedEncoder({key: encoder_for(space[key], convolve) for key in keys})
        case spaces.Text() | spaces.Sequence() | spaces.Graph():
            return item_encoder_for(space) if convolve else _mean_encoder(space)
        case spaces.Tuple():
            return NestedEncoder({i: encoder_for(inner, convolve) for i, inner in enumerate(space)})
        case spaces.Discrete() if space.n > _MAX_ONE_HOT and convolve:
            return EmbeddingEncoder(space)
        case spaces.Discrete() | spaces.MultiDiscrete():
            return OneHotEncoder(space)
        case spaces.Box() if is_image(space) and convolve:
            return ImageEncoder(space)
    return VectorEncoder(space)


def item_encoder_for(space: Any) -> "SetEncoder | TokenEncoder | GraphEncoder":
    """Return the encoder for a `Text`, `Sequence` or `Graph`. Only `Discrete` items are ordered."""
    if isinstance(space, spaces.Graph):
        edge = None if space.edge_space is None else encoder_for(space.edge_space)
        return GraphEncoder(encoder_for(space.node_space), edge)
    item = held_as(space).feature_space
    if isinstance(item, spaces.Discrete):
        return TokenEncoder(EmbeddingEncoder(item, _TOKEN_SIZE, 1.0))
    return SetEncoder(encoder_for(item))


def _mean_encoder(space: Any) -> Encoder:
    item = space.node_space if isinstance(space, spaces.Graph) else held_as(space).feature_space
    tokens = int(item.n) if isinstance(item, spaces.Discrete) and not item.start else 0
    return MeanEncoder(flat_encoder(item), tokens)


def flat_encoder(space: Space) -> Encoder:
    """Return an encoder without weights, which flattens or one-hot encodes its input."""
    return encoder_for(space, convolve=False)


def lstm_encoder(space: Space, embedding: int = 20, size: int = 100) -> Encoder:
    """Return the default encoder, but with an LSTM of `size` units for each token sequence."""
    require_whole("embedding", embedding, 1, 4096)
    require_whole("size", size, 1, 2048)
    lstms = []

    def with_lstms(encoder: Any) -> Encoder:
        match encoder:
            case NestedEncoder(entries):
                swapped: Any = {key: with_lstms(inner) for key, inner in entries.items()}
                return NestedEncoder(swapped)
            case SetEncoder(item):
                return replace(encoder, item=with_lstms(item))
            case TokenEncoder(EmbeddingEncoder() as token):
                lstms.append(LSTMEncoder(replace(token, size=embedding), size))
                return lstms[-1]
        return encoder

    encoder = with_lstms(encoder_for(space))
    if not lstms:
        raise InputError(
            f"--encoder lstm reads a Text or a Sequence of Discrete, but {space} has neither. For "
            "a memory of earlier steps, give --memory_size."
        )
    return encoder


@part
class VectorEncoder:
    space: Space

    @property
    def size(self) -> int:
        return math.prod(self.space.shape or ())

    def init(self, rng: np.random.Generator) -> Tree:
        return None

    def __call__(self, weights: Tree, observations: Tensor) -> Tensor:
        return as_vectors(observations)


@part
class OneHotEncoder:
    """One-hot encodes values. A value outside the space means "none yet" and gives zeros."""

    space: spaces.Discrete | spaces.MultiDiscrete

    @property
    def size(self) -> int:
        return int(self._counts().sum())

    def init(self, rng: np.random.Generator) -> Tree:
        return None

    def __call__(self, weights: Tree, observations: Tensor) -> Tensor:
        counts = self._counts()
        values = tf.reshape(observations - self.space.start.astype(np.int32), [-1, len(counts)])
        categories = np.concatenate([np.arange(n, dtype=np.int32) for n in counts])
        if len(counts) > 1:
            values = tf.gather(values, np.repeat(np.arange(len(counts)), counts), axis=1)
        return tf.cast(tf.equal(values, categories), tf.float32)

    def _counts(self) -> np.ndarray:
        space = self.space
        return np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)


@part
class EmbeddingEncoder:
    """Learns an embedding for each value of a space that is too large to one-hot encode."""

    space: spaces.Discrete
    size: int = 32
    init_std: float = 0.3

    def init(self, rng: np.random.Generator) -> Tree:
        return self.init_std * rng.standard_normal((int(self.space.n), self.size), np.float32)

    def __call__(self, weights: Tree, observations: Tensor) -> Tensor:
        return tf.gather(weights, observations - int(self.space.start))


@part
class ImageEncoder:
    """Non-overlapping convolutions down to at most 6 by 6, followed by a dense layer.

    Each convolution is a reshape and one matrix product, which a CPU differentiates much faster
    than an overlapping one. The shorter of the first and last axes is taken as the channels.
    """

    space: spaces.Box
    channels: int = 32
    size: int = 64

    def init(self, rng: np.random.Generator) -> Tree:
        (height, width, depth), layers = self._shape(), []
        for patch in self._patches():
            layers.append(init_dense(rng, patch * patch * depth, self.channels, math.sqrt(2)))
            height, width = math.ceil(height / patch), math.ceil(width / patch)
            depth = self.channels
        return {"patches": layers, "dense": init_dense(rng, height * width * depth, self.size)}

    def __call__(self, weights: Tree, observations: Tensor) -> Tensor:
        x = tf.transpose(observations, [0, 2, 3, 1]) if self._channels_first() else observations
        x = tf.reshape(x, [-1, *self._shape()])
        for patch, layer in zip(self._patches(), weights["patches"], strict=True):
            x = tf.pad(x, [[0, 0], [0, -x.shape[1] % patch], [0, -x.shape[2] % patch], [0, 0]])
            x = tf.nn.space_to_depth(x, patch)
            features = relu(dense(layer, tf.reshape(x, [-1, x.shape[-1]])))
            x = tf.reshape(features, [*x.shape[:-1], self.channels])
        return tf.tanh(dense(weights["dense"], as_vectors(x)))

    def _channels_first(self) -> bool:
        return len(self.space.shape) == 3 and self.space.shape[0] < self.space.shape[2]

    def _shape(self) -> tuple[int, ...]:
        shape = self.space.shape
        return (*shape[1:], shape[0]) if self._channels_first() else (*shape, 1)[:3]

    def _patches(self) -> list[int]:
        side = max(self._shape()[:2])
        patches = [8 if side >= 64 else 4 if side >= 16 else 2]
        while side / math.prod(patches) > 6:
            patches.append(2)
        return patches


@part
class NestedEncoder:
    """Concatenates the features of the entries of a `Dict` or `Tuple`."""

    entries: dict[str, Encoder] | dict[int, Encoder]

    @property
    def size(self) -> int:
        return sum(encoder.size for encoder in self.entries.values())

    def init(self, rng: np.random.Generator) -> Tree:
        return {key: encoder.init(rng) for key, encoder in sorted(self.entries.items())}

    def __call__(self, weights: Tree, observations: Tree) -> Tensor:
        entries = sorted(self.entries.items())
        features = [inner(weights and weights[key], observations[key]) for key, inner in entries]
        return tf.concat(features, 1)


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
        x = (tokens + positions) * _as_mask(observations["present"])
        x = tf.pad(x, [[0, 0], [1, 1], [0, 0]])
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
        gates, mask = weights["gates"], _as_mask(present)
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
