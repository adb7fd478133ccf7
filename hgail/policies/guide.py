"""An upper level whose choice masks the actions of level 0."""

from typing import Any

from gymnasium.spaces import Discrete

from hgail.core.backend import Tensor, tf
from hgail.core.kernel import part
from hgail.data.choices import Subset
from hgail.data.masks import MASK, has_mask
from hgail.errors import InputError
from hgail.policies.context import Context
from hgail.policies.latents import CategoricalLatentSampler
from hgail.policies.policy import Policy


@part
class Guide(CategoricalLatentSampler):
    """The policy of level 1. A subclass says which actions each of its choices `allows`.

    If it `explores_only`, it shapes the rollouts of training and nothing else: level 0 is not shown
    its choice, learns under the environment's own mask, and acts alone in `predict`.
    """

    explores_only: bool = True

    constrains_actions = True

    def check_below(self, policy: Policy) -> None:
        if not has_mask(policy.spec.observation_space):
            raise InputError(f"A Guide narrows the {MASK}, but the environment gives none.")
        if not isinstance(actions := policy.spec.action_space, Discrete | Subset):
            raise InputError(
                f"A Guide narrows a Discrete, a Pointer or a Subset, but not {actions}."
            )

    def allows(self, observations: Any, choice: Tensor) -> Tensor:
        """[B, W] of bool, as wide as the `action_mask` of these normalised observations."""
        raise NotImplementedError(f"{type(self).__name__} must define allows.")

    def narrow(self, context: Context) -> Context:
        """Level 0's context of B rows, with a mask that leaves only what the latent allows.

        A choice that allows no legal action is ignored.
        """
        mask = context.observations[MASK]
        legal = mask["items"] if isinstance(mask, dict) else mask
        left = tf.where(self.allows(context.observations, context.latent), legal, 0 * legal)
        left = tf.where(tf.reduce_any(left > 0, 1, keepdims=True), left, legal)
        narrowed = mask | {"items": left} if isinstance(mask, dict) else left
        return context._replace(observations=context.observations | {MASK: narrowed})
