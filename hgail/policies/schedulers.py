"""Schedulers, which decide when a skill terminates and a new latent is chosen."""

from typing import Protocol

import numpy as np

from hgail.core.backend import Tensor, tf
from hgail.core.kernel import part
from hgail.data.tree import Tree

SCHEDULERS = {"interval": "hgail.policies.schedulers:ConstantIntervalScheduler"}


class Scheduler(Protocol):
    """Built as `factory(k=..., **arguments)`. A latent is always chosen when an episode starts."""

    @property
    def k(self) -> float | None:
        """The mean number of steps between decisions, or None for one decision per episode."""

    def init(self, n: int) -> Tree:
        """Return the state for n environments: arrays with n rows, or None."""

    def step(
        self, state: Tree, observations: Tree, starts: Tensor, key: Tensor
    ) -> tuple[Tree, Tensor, Tensor]:
        """Return the next state, whether to decide `[N]`, and the fraction of time left `[N]`.

        The last may be None. The method uses TensorFlow operations and receives raw observations.
        """


@part
class ConstantIntervalScheduler:
    """Decides at the start of an episode and then every k steps, or never again if k is None."""

    k: int | None = None

    def init(self, n: int) -> Tree:
        return None if self.k is None else np.zeros(n, np.int32)

    def step(
        self, age: Tree, observations: Tree, starts: Tensor, key: Tensor
    ) -> tuple[Tree, Tensor, Tensor]:
        if self.k is None:
            return None, starts, None
        fires = starts | (age + 1 >= self.k)
        age = tf.where(fires, 0, age + 1)
        return age, fires, 1 - tf.cast(age, tf.float32) / self.k
