"""Tiny environments and batches whose right answers are known."""

import gymnasium
import numpy as np
from gymnasium import spaces

from hgail import EnvSpec
from hgail.core.backend import tf
from hgail.core.batch import Batch, Iteration, Latent
from hgail.core.normalizer import init_normalizer
from hgail.core.program import to_numpy, to_tensors
from hgail.core.random import make_key

LINE = spaces.Box(-1, 1, (1,))
SPEC = EnvSpec(LINE, LINE, horizon=10)
# One size for every short run, so that the tests share their compiled kernels.
SMALL = {"batch_size": 64, "n_envs": 4, "policy_hidden": [8], "baseline_hidden": [8], "quiet": True}


def in_graph(function):
    """Run `function()` as a plain graph, which is far quicker to make than an XLA program."""
    return to_numpy(tf.function(function, autograph=False)())


def column(values, dtype=np.float32):
    """[T, 1]: one slot."""
    return np.asarray(values, dtype)[:, None]


def batch_of(length, **fields):
    """One slot whose observation is the step's number over 10."""
    time = np.arange(length)
    zeros, never = np.zeros((length, 1, 1), np.float32), np.zeros((length, 1), bool)
    batch = Batch(
        observations=column(time / 10)[..., None],
        actions=zeros,
        applied_actions=zeros,
        rewards=zeros[..., 0],
        next_observations=column((time + 1) / 10)[..., None],
        terminated=never,
        truncated=never,
        valid=~never,
        steps=column(time, np.int32),
    )
    return to_tensors(batch._replace(**fields))


def latent_of(values, decided, clock=None):
    previous = [-1, *values[:-1]]
    clock = None if clock is None else column(clock)
    return Latent(column(values, "i"), column(previous, "i"), column(decided, bool), clock)


def iteration_of(spec=SPEC, expert=None, number=0):
    return Iteration(np.int32(number), make_key(number), init_normalizer(spec), expert)


class Counter(gymnasium.Env):
    """Observes its step's number over 10, pays 1, and ends after `ends_at` steps, if given."""

    observation_space = LINE
    action_space = spaces.Box(-1, 1, (1,))

    def __init__(self, ends_at=None, fails_at=None, failure="raise"):
        self.ends_at, self.fails_at, self.failure, self.total = ends_at, fails_at, failure, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.time += 1
        self.total += 1
        observation, reward = np.float32([self.time / 10]), 1.0
        if self.total == self.fails_at:
            if self.failure == "raise":
                raise ZeroDivisionError("the physics broke")
            observation, reward = (
                (observation * np.nan, 1.0) if self.failure == "nan" else (observation, np.inf)
            )
        return observation, reward, self.time == self.ends_at, False, {}


class Recall(gymnasium.Env):
    """Shows a sign at its first step, and at its fourth pays 1 for the action that matches."""

    observation_space = spaces.Box(-1, 1, (2,))
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.time = int(self.np_random.integers(2)), 0
        return np.float32([2 * self.cue - 1, 0]), {}

    def step(self, action):
        self.time += 1
        over = self.time == 4
        return np.float32([0, self.time / 4]), float(over and action == self.cue), over, False, {}


class Echo(gymnasium.Env):
    """Episodes of one step that pay for repeating an observed bit in every part of the action.
    Every kind of space is in its observation and in its action."""

    observation_space = spaces.Dict(
        far=spaces.Box(999, 1002, (2,), np.float64),
        choice=spaces.Discrete(3, start=-7),
        pair=spaces.Tuple((spaces.MultiDiscrete([2, 3], start=[1, 5]), spaces.MultiBinary(2))),
    )
    action_space = spaces.Dict(
        choice=spaces.Discrete(2, start=5),
        pair=spaces.Tuple((spaces.MultiDiscrete([2, 3], start=[-1, 0]), spaces.MultiBinary(1))),
        amount=spaces.Box(100, 200, (1,)),
    )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.bit = bit = int(self.np_random.integers(2))
        pair = np.array([1 + bit, 5]), np.int8([bit, 1])
        self.seen = {"far": np.array([1000.0 + bit, 1000.0]), "choice": bit - 7, "pair": pair}
        return self.seen, {}

    def step(self, action):
        assert self.action_space.contains(action)
        several, binary = action["pair"]
        said = [
            action["choice"] - 5,
            several[0] + 1,
            several[1] / 2,
            binary[0],
            action["amount"][0] > 150,
        ]
        return self.seen, float(np.mean(np.equal(said, self.bit))), True, False, {}


class Spot(gymnasium.Env):
    """An image with a bright square on its left or its right. It pays for saying which."""

    observation_space = spaces.Box(0, 255, (18, 18, 3), np.uint8)
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.side, row = int(self.np_random.integers(2)), self.np_random.integers(14)
        self.image = self.np_random.integers(60, size=(18, 18, 3), dtype=np.uint8)
        self.image[row : row + 4, 2 + 10 * self.side :][:, :4] = 255
        return self.image, {}

    def step(self, action):
        return self.image, float(action == self.side), True, False, {}
