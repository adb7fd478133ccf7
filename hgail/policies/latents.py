"""Sources of latents: the policy of an upper level, or a fixed prior above the top level."""

import dataclasses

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
    """Return a space of `dim` values for `categorical`, or of `dim` dimensions for `gaussian`."""
    return spaces.Discrete(dim) if kind == "categorical" else spaces.Box(-np.inf, np.inf, (dim,))


def no_latent(space: Space, n: int) -> np.ndarray:
    """Return the n previous choices that an upper level observes at the start of an episode."""
    if isinstance(space, spaces.Discrete):
        return np.full(n, -1, np.int32)
    return np.zeros((n, *(space.shape or ())), np.float32)


class LatentSource:
    """How a latent affects the level below. By default, that level learns what the latent means."""

    explores_only = False  # If true, the level below does not observe it and is evaluated alone.
    constrains_actions = False  # If true, `narrow` defines its meaning, and it is not a skill.

    def narrow(self, context: Context) -> Context:
        """Return the context of B rows in which the level below acts."""
        return context

    def check_below(self, policy: Policy) -> None:
        """Raise an `InputError` if this latent is incompatible with the `policy` below it."""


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
        """The head ignores the observation's mask and candidates, which apply only to level 0."""
        return head_for(self.space, self.init_log_std)

    @property
    def inputs(self) -> ContextEncoder:
        return dataclasses.replace(super().inputs, previous=flat_encoder(self.space))


@part
class CategoricalLatentSampler(LatentPolicy):
    """Chooses one of a finite set of skills. Its action space is `Discrete`."""


@part
class GaussianLatentSampler(LatentPolicy):
    """Chooses a point in a continuous space of skills. Its action space is a `Box`."""


@part
class UniformlyRandomLatentSampler(LatentSource):
    """Samples the style from its prior: uniform over `dim` values, or a standard normal vector."""

    dim: int
    scheduler: Scheduler = dataclasses.field(default_factory=ConstantIntervalScheduler)
    kind: str = "categorical"

    @property
    def space(self) -> Space:
        return latent_space(self.kind, self.dim)

    def prior(self, n: int) -> Distribution:
        zeros: Tensor = tf.zeros([n, self.dim])
        return Categorical(zeros) if self.kind == "categorical" else Gaussian(zeros, zeros)


type LatentSampler = LatentPolicy | UniformlyRandomLatentSampler
