"""When a latent is chosen anew."""

from typing import Protocol

import numpy as np

from hgail.core.backend import Tensor, tf
from hgail.core.kernel import part
from hgail.data.tree import Tree

SCHEDULERS = {"interval": "hgail.policies.schedulers:ConstantIntervalScheduler"}


class Scheduler(Protocol):
    """Made as `factory(k=..., **arguments)`. A latent is always chosen at an episode's start."""

    @property
    def k(self) -> float | None:
        """The mean number of steps between decisions, or None for one decision in an episode."""

    def init(self, n: int) -> Tree:
        """The state for n environments: arrays with n rows, or None."""

    def step(
        self, state: Tree, observations: Tree, starts: Tensor, key: Tensor
    ) -> tuple[Tree, Tensor, Tensor]:
        """The next state, whether to decide now [N], and the share of time left [N] or None.

        It is written in TensorFlow operations, and sees raw observations.
        """


@part
class ConstantIntervalScheduler:
    """Fires at an episode's first step and every k steps after it. With k None, never again."""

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
