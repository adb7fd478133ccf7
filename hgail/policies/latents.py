"""Where latents come from: an upper level's policy, or above the top level, chance."""

import dataclasses
from typing import TypeAlias

import numpy as np
from gymnasium import Space, spaces

from hgail.core.backend import Tensor, tf
from hgail.core.distributions import Categorical, Distribution, Gaussian
from hgail.core.encoders import flat_encoder
from hgail.core.kernel import part, unseen
from hgail.policies.context import Context, ContextEncoder
from hgail.policies.heads import Head, head_for
from hgail.policies.policy import Policy
from hgail.policies.schedulers import ConstantIntervalScheduler, Scheduler


def latent_space(kind: str, dim: int) -> Space:
    """`categorical` has `dim` values, and `gaussian` has `dim` dimensions."""
    return spaces.Discrete(dim) if kind == "categorical" else spaces.Box(-np.inf, np.inf, (dim,))


def no_latent(space: Space, n: int) -> np.ndarray:
    """What an upper level sees as its previous choice at an episode's start."""
    if isinstance(space, spaces.Discrete):
        return np.full(n, -1, np.int32)
    return np.zeros((n, *(space.shape or ())), np.float32)


class LatentSource:
    """How a latent bears on the level below. By default that level learns its meaning."""

    explores_only = False  # If so, the level below does not see it, and acts alone after training.
    constrains_actions = False  # If so, its meaning is fixed by `narrow`, and it is no skill.

    def narrow(self, context: Context) -> Context:
        """The context of B rows in which the level below acts."""
        return context

    def check_below(self, policy: Policy) -> None:
        """Raise an `InputError` if this latent can't serve `policy`."""


@part
class LatentPolicy(Policy, LatentSource):
    """A policy whose action is the latent of the level below. It also sees its previous choice."""

    scheduler: Scheduler = dataclasses.field(default_factory=lambda: ConstantIntervalScheduler(10))
    init_log_std: float = unseen(default=0.0)

    @property
    def space(self) -> Space:
        return self.spec.action_space

    @property
    def head(self) -> Head:
        """The observation's mask and candidates are for level 0 alone."""
        return head_for(self.space, self.init_log_std)

    @property
    def inputs(self) -> ContextEncoder:
        return dataclasses.replace(super().inputs, previous=flat_encoder(self.space))


@part
class CategoricalLatentSampler(LatentPolicy):
    """Chooses one of a few skills. Its spec's action space is `Discrete`."""


@part
class GaussianLatentSampler(LatentPolicy):
    """Chooses a point in a space of skills. Its spec's action space is a `Box`."""


@part
class UniformlyRandomLatentSampler(LatentSource):
    """Draws the style: one of `dim` values, or for a Gaussian latent, a standard normal vector."""

    dim: int
    scheduler: Scheduler = dataclasses.field(default_factory=ConstantIntervalScheduler)
    kind: str = "categorical"

    @property
    def space(self) -> Space:
        return latent_space(self.kind, self.dim)

    def prior(self, n: int) -> Distribution:
        zeros: Tensor = tf.zeros([n, self.dim])
        return Categorical(zeros) if self.kind == "categorical" else Gaussian(zeros, zeros)


LatentSampler: TypeAlias = LatentPolicy | UniformlyRandomLatentSampler
