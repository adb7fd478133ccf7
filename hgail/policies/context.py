"""The inputs on which a level's policy is conditioned, and their encoding as features."""

from typing import NamedTuple

import numpy as np

from hgail.core.backend import Tensor, tf
from hgail.core.encoders import Encoder
from hgail.core.kernel import part
from hgail.data.tree import Tree
from hgail.errors import RunError


class Context(NamedTuple):
    """The inputs of one level. A field that the level does not have is None."""

    observations: Tree  # Normalised.
    starts: Tensor  # True at an episode's first step.
    latent: Tensor = None  # The latent chosen by the level above.
    previous: Tensor = None  # An upper level's own previous choice.
    memory: Tensor = None  # The GRU's state before this step.
    clock: Tensor = None  # The fraction of the latent's duration left. Demonstrations have none.


class Examples(NamedTuple):
    """A level's actions with their contexts, `[T, N, ...]`."""

    context: Context
    actions: Tree
    valid: Tensor


@part
class ContextEncoder:
    """Concatenates the features of the observation, the latent and the previous choice."""

    observation: Encoder
    latent: Encoder | None
    previous: Encoder | None

    @property
    def size(self) -> int:
        encoders = (self.observation, self.latent, self.previous)
        return sum(encoder.size for encoder in encoders if encoder is not None)

    def init(self, rng: np.random.Generator) -> Tree:
        return self.observation.init(rng)

    def __call__(self, weights: Tree, context: Context) -> Tensor:
        """Return the features `[B, size]` of a context of B rows."""
        features = [self.observation(weights, context.observations)]
        shape = tf.TensorShape(features[0].shape)[1:]
        if not shape.is_compatible_with([self.observation.size]):
            raise RunError(
                f"The encoder {type(self.observation).__name__} returned features of shape {shape} "
                f"for each observation, but its size is {self.observation.size}."
            )
        if self.latent is not None:
            features.append(self.latent(None, context.latent))
        if self.previous is not None:
            features.append(self.previous(None, context.previous))
        return tf.concat(features, 1)
