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
    """A level-1 policy whose subclass defines which actions each of its choices `allows`.

    If `explores_only` is true, it affects only the training rollouts. Level 0 then does not observe
    its choice, learns under the environment's own mask, and acts alone in `predict`.
    """

    explores_only: bool = True

    constrains_actions = True

    def check_below(self, policy: Policy) -> None:
        if not has_mask(policy.spec.observation_space):
            raise InputError(f"A Guide narrows the {MASK}, but the environment gives none.")
        if not isinstance(actions := policy.spec.action_space, Discrete | Subset):
            message = f"A Guide narrows a Discrete, a Pointer or a Subset, but not {actions}."
            raise InputError(message)

    def allows(self, observations: Any, choice: Tensor) -> Tensor:
        """Return a boolean mask `[B, W]` shaped like the normalised observations' `action_mask`."""
        raise NotImplementedError(f"{type(self).__name__} must define allows.")

    def narrow(self, context: Context) -> Context:
        """Restrict the action mask in level 0's context of B rows to what the latent allows.

        A latent that allows no legal action is ignored.
        """
        mask = context.observations[MASK]
        legal = mask["items"] if isinstance(mask, dict) else mask
        allowed = tf.where(self.allows(context.observations, context.latent), legal, 0 * legal)
        allowed = tf.where(tf.reduce_any(allowed > 0, 1, keepdims=True), allowed, legal)
        narrowed = mask | {"items": allowed} if isinstance(mask, dict) else allowed
        return context._replace(observations=context.observations | {MASK: narrowed})
