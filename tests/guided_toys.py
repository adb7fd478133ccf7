"""A task that is out of reach without a guide, and a guide for it."""

import gymnasium
import numpy as np
from gymnasium import spaces

import hgail
from hgail.core.backend import tf

LENGTH, DIGITS = 4, 12


def right_digit(lock, place):
    return (5 * lock + 7 * place + 1) % DIGITS


class Lock(gymnasium.Env):
    """Only the whole code of one of two locks pays. A blind try has one chance in 14,641."""

    observation_space = spaces.Dict(
        lock=spaces.Discrete(2),
        place=spaces.Discrete(LENGTH + 1),
        action_mask=spaces.MultiBinary(DIGITS),
    )
    action_space = spaces.Discrete(DIGITS)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.lock, self.place, self.right = int(self.np_random.integers(2)), 0, True
        return self.observe(), {}

    def step(self, action):
        assert self.observe()["action_mask"][action]
        self.right &= action == right_digit(self.lock, self.place)
        self.place += 1
        ended = self.place == LENGTH
        return self.observe(), float(ended and self.right), ended, False, {}

    def observe(self):
        mask = np.arange(DIGITS) != (right_digit(self.lock, self.place) + 2) % DIGITS
        return {"lock": self.lock, "place": self.place, "action_mask": mask.astype(np.int8)}


@hgail.part
class Hints(hgail.Guide):
    """Choice 0 leaves the right digit and the next, choice 1 none, and any other all."""

    def allows(self, observations, choice):
        right = right_digit(observations["lock"], observations["place"])
        close = (tf.range(DIGITS) - right[:, None]) % DIGITS < 2
        return tf.where(tf.equal(choice, 0)[:, None], close, (choice > 1)[:, None])
