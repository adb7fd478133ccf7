"""The interface that every observation encoder implements."""

from typing import Protocol

import numpy as np

from hgail.core.backend import Tensor
from hgail.data.tree import Tree


class Encoder(Protocol):
    """An encoder is built as `factory(observation_space, **arguments)`."""

    @property
    def size(self) -> int:
        """The number of features."""

    def init(self, rng: np.random.Generator) -> Tree:
        """Return the initial weights as float32 arrays, or None. Networks do not share them."""

    def __call__(self, weights: Tree, observations: Tree) -> Tensor:
        """Return features `[B, size]` using TensorFlow operations. `Box` inputs are normalised."""
