"""A step as the discriminator and the recognition models see it."""

from typing import NamedTuple

import numpy as np

from hgail.core.backend import Tensor, tf
from hgail.core.encoders import Encoder, encoder_for
from hgail.core.kernel import part
from hgail.core.normalizer import normalize
from hgail.core.tensors import masked_mean
from hgail.data.masks import choices_of
from hgail.data.spaces import zeros
from hgail.data.spec import EnvSpec
from hgail.data.tree import Tree
from hgail.rewards.chosen import ActionEncoder


class Steps(NamedTuple):
    """Raw rows `[B, ...]`."""

    observations: Tree
    outcomes: Tree  # The actions, or the next observations.


@part
class StepEncoder:
    """The observation's features, beside the action's or, if it `sees` "states", their change."""

    spec: EnvSpec
    encoder: Encoder | None
    sees: str
    acts: bool = True  # In the environment, and not by choosing a latent.

    @property
    def size(self) -> int:
        second = self._observation if self.sees == "states" else self._action
        return self._observation.size + second.size

    def init(self, rng: np.random.Generator) -> Tree:
        action = None if self.sees == "states" else self._action.init(rng)
        return {"observation": self._observation.init(rng), "action": action}

    def blank(self, n: int) -> Steps:
        spec = self.spec
        outcome_space = spec.observation_space if self.sees == "states" else spec.action_space
        return Steps(zeros(spec.observation_space, n), zeros(outcome_space, n))

    def pick(self, observations: Tree, actions: Tree, next_observations: Tree) -> Steps:
        return Steps(observations, next_observations if self.sees == "states" else actions)

    def initial_change_scale(self) -> np.ndarray | None:
        return np.ones(self._observation.size, np.float32) if self.sees == "states" else None

    def change_scale(self, weights: Tree, normalizer: Tree, steps: Steps, valid: Tensor) -> Tensor:
        """The usual size of each feature's change, which in one step is far below its range."""
        if self.sees != "states":
            return None
        before, after = (self._encode(weights, normalizer, x) for x in steps)
        return tf.stop_gradient(tf.sqrt(masked_mean(tf.square(after - before), valid)) + 1e-3)

    def __call__(
        self, weights: Tree, normalizer: Tree, steps: Steps, change_scale: Tensor
    ) -> Tensor:
        """[B, size]. With no `normalizer["action"]`, actions are taken as they are."""
        first = self._encode(weights, normalizer, steps.observations)
        if self.sees == "states":
            change = (self._encode(weights, normalizer, steps.outcomes) - first) / change_scale
            return tf.concat([first, tf.clip_by_value(change, -10.0, 10.0)], 1)
        actions = normalize(self.spec.action_space, normalizer["action"], steps.outcomes)
        seen = normalize(self.spec.observation_space, normalizer["observation"], steps.observations)
        return tf.concat([first, self._action(weights["action"], seen, actions)], 1)

    @property
    def _action(self) -> ActionEncoder:
        return ActionEncoder(self.spec.action_space, choices_of(self.spec) if self.acts else [])

    @property
    def _observation(self) -> Encoder:
        return self.encoder or encoder_for(self.spec.observation_space)

    def _encode(self, weights: Tree, normalizer: Tree, observations: Tree) -> Tensor:
        space = self.spec.observation_space
        seen = normalize(space, normalizer["observation"], observations)
        return self._observation(weights["observation"], seen)
