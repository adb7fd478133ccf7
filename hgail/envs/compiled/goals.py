"""A point in a plane with four goals. The demonstrator's current goal is not observed."""

import numpy as np
from gymnasium.spaces import Box

from hgail.core import random
from hgail.core.backend import Tensor, tf
from hgail.core.kernel import part
from hgail.data.spec import EnvSpec
from hgail.envs.compiled.plane import PlaneTask, Scenery
from hgail.envs.protocol import Outcome
from hgail.errors import InputError

GOALS = 0.7 * np.array([(-1, -1), (1, -1), (-1, 1), (1, 1)], np.float32)
REACH = 0.15
SPEED = 0.1
# Observations are badly scaled on purpose, as those of a real sensor would be.
_OFFSET, _SCALE = np.array([(1000, -40), (200, 0.25)], np.float32)


@part
class Goals(PlaneTask):
    """The action is a velocity, and the state `[N, 2]` is a position within ±1.

    The reward is 1 per step within reach of any goal. `extra_actions` adds two action dimensions
    that have no effect, which stand for a demonstrator's idle joint and gripper.
    """

    extra_actions: bool = False

    scenery = Scenery((-1, 1, -1, 1), goals=np.column_stack([GOALS, np.full(len(GOALS), REACH)]))

    def __post_init__(self) -> None:
        if not isinstance(self.extra_actions, bool):
            raise InputError(f"extra_actions must be true or false, not {self.extra_actions!r}.")

    @property
    def spec(self) -> EnvSpec:
        actions = Box(-1, 1, (4 if self.extra_actions else 2,))
        return EnvSpec(Box(_OFFSET - _SCALE, _OFFSET + _SCALE), actions, 200)

    def reset(self, key: Tensor, n: int) -> Tensor:
        return random.uniform(key, [n, 2], -1.0, 1.0)

    def observe(self, state: Tensor) -> Tensor:
        return state * _SCALE + _OFFSET

    def step(self, state: Tensor, action: Tensor, key: Tensor) -> Outcome:
        state = tf.clip_by_value(state + SPEED * action[:, :2], -1.0, 1.0)
        near = tf.reduce_any(tf.reduce_sum(tf.square(state[:, None] - GOALS), 2) < REACH**2, 1)
        return Outcome(state, tf.cast(near, tf.float32), tf.zeros_like(near))

    def position(self, observations: np.ndarray) -> np.ndarray:
        return (observations - _OFFSET) / _SCALE
