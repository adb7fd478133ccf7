"""Heads that generate a flattened action chunk `[B, D]`, each with its own cloning loss."""

import math
from collections.abc import Callable
from typing import Protocol

import numpy as np

from hgail.core import random
from hgail.core.backend import Tensor, tf
from hgail.core.kernel import part

# Maps the head's inputs `[B, input_size]` to a chunk. The observation is already bound.
type Network = Callable[[Tensor], Tensor]
_FREQUENCIES = np.arange(1, 5, dtype=np.float32) * math.pi / 2


class ChunkHead(Protocol):
    def input_size(self, size: int) -> int:
        """Return the number of inputs that it gives the network, for a chunk of `size` numbers."""

    def loss(self, network: Network, chunks: Tensor, key: Tensor) -> Tensor:
        """Return the cloning loss `[B]` of `chunks` `[B, D]`."""

    def generate(self, network: Network, noise: Tensor) -> Tensor:
        """Map Gaussian `noise` `[B, D]` to chunks `[B, D]`."""


@part
class MeanHead:
    """The mean of a Gaussian, fitted by squared error. It averages over the modes of the data."""

    def input_size(self, size: int) -> int:
        return 0

    def loss(self, network: Network, chunks: Tensor, key: Tensor) -> Tensor:
        return tf.reduce_mean(tf.square(self.generate(network, chunks) - chunks), 1)

    def generate(self, network: Network, noise: Tensor) -> Tensor:
        return network(noise[:, :0])


@part
class FlowHead:
    """Flow matching (Lipman et al., 2023) along x_t = (1 - t) ε + t a, from noise ε to a chunk a.

    The network f predicts a, so the velocity is (f(x_t, t) - x_t) / (1 - t). A network that
    predicted the velocity would have to carry all of ε through its layers.
    """

    euler_steps: int = 6

    def input_size(self, size: int) -> int:
        return size + 2 * len(_FREQUENCIES)

    def loss(self, network: Network, chunks: Tensor, key: Tensor) -> Tensor:
        t = random.uniform(random.fold(key, 0), [chunks.shape[0], 1])
        x_t = (1 - t) * random.normal(random.fold(key, 1), chunks.shape) + t * chunks
        return tf.reduce_mean(tf.square(network(_with_time(x_t, t)) - chunks), 1)

    def generate(self, network: Network, noise: Tensor) -> Tensor:
        x = noise
        for step in range(self.euler_steps):
            t = tf.fill([x.shape[0], 1], step / self.euler_steps)
            x += (network(_with_time(x, t)) - x) / (self.euler_steps - step)
        return x


def _with_time(x: Tensor, t: Tensor) -> Tensor:
    return tf.concat([x, tf.sin(t * _FREQUENCIES), tf.cos(t * _FREQUENCIES)], 1)
