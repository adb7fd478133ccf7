"""Encoders, which map observations to feature vectors, and the default one for each space."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from hgail.core.backend import Tensor, tf
from hgail.core.encoder_protocol import Encoder
from hgail.core.kernel import part
from hgail.core.networks import dense, init_dense, relu
from hgail.core.structured_encoders import (
    GraphEncoder,
    LSTMEncoder,
    MeanEncoder,
    SetEncoder,
    TokenEncoder,
)
from hgail.core.tensors import as_vectors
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


def encoder_for(space: Space, convolve: bool = True) -> Encoder:
    """Return the default encoder for `space`, or one without weights if `convolve` is false."""
    match space:
        case spaces.Dict():
            # Skip a mask over candidates, which depends on their order, and a mask from `info`.
            hidden = MASK if varies_in_size(space) or has_mask_from_info(space) else None
            return NestedEncoder(
                {key: encoder_for(inner, convolve) for key, inner in space.items() if key != hidden}
            )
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


def item_encoder_for(space: Any) -> SetEncoder | TokenEncoder | GraphEncoder:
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
        return np.ravel(
            self.space.n if isinstance(self.space, spaces.Discrete) else self.space.nvec
        )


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
        return tf.concat(
            [encoder(weights and weights[key], observations[key]) for key, encoder in entries], 1
        )
