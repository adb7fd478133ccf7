"""`hgail/Bandit-v0`: a bandit whose arms are resampled for each episode."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium import spaces

from hgail.core import random
from hgail.core.backend import Tensor, tf
from hgail.core.kernel import part
from hgail.data.choices import Pointer
from hgail.data.spec import EnvSpec
from hgail.data.tree import Tree
from hgail.envs.adapter import GymnasiumAdapter
from hgail.envs.protocol import Outcome
from hgail.errors import InputError, require_whole
from hgail.options.references import Reference

MAX_ARMS, MAX_STEPS = 1000, 100_000

Arguments = Callable[[np.random.Generator], Mapping[str, float]]


def bandit(
    n_arms: int = 4,
    horizon: int = 50,
    distribution: Any = None,
    arguments: Arguments | str | None = None,
    render_mode: str | None = None,
) -> gymnasium.Env:
    """Build a bandit, by default with Bernoulli arms whose means are uniform.

    `distribution` is a `scipy.stats` distribution or its name. `arguments(rng)`, a function or a
    reference to one, then samples the parameters of one arm.
    """
    require_whole("n_arms", n_arms, 1, MAX_ARMS)
    require_whole("horizon", horizon, 1, MAX_STEPS)
    if distribution is None and arguments is None:
        return GymnasiumAdapter(BernoulliBandit(int(n_arms), int(horizon)), render_mode)
    from scipy import stats

    family = getattr(stats, distribution, None) if isinstance(distribution, str) else distribution
    draw = Reference.parse(arguments).load() if isinstance(arguments, str) else arguments
    if not (hasattr(family, "rvs") and callable(draw)):
        raise InputError(
            f"The distribution is {distribution!r} and its arguments are {arguments!r}. Give one "
            "of scipy.stats, such as norm, and a function that draws an arm's arguments."
        )
    return gymnasium.wrappers.TimeLimit(ScipyBandit(n_arms, horizon, family, draw), horizon)


def _spec(n_arms: int, horizon: int, low: float, high: float) -> EnvSpec:
    observation = spaces.Dict(
        arms=spaces.Sequence(spaces.Box(low, high, (2,)), stack=True),
        steps_left=spaces.Box(0, horizon, (1,)),
    )
    return EnvSpec(observation, Pointer(n_arms), horizon)


class State(NamedTuple):
    means: Tensor  # [N, arms]
    counts: Tensor  # [N, arms, 2]: successes and failures, each starting at 1.
    steps_left: Tensor  # [N, 1]


@part
class BernoulliBandit:
    """A compiled bandit. The observed counts are the parameters of each arm's Beta posterior."""

    n_arms: int
    horizon: int

    @property
    def spec(self) -> EnvSpec:
        return _spec(self.n_arms, self.horizon, 1, self.horizon + 1)

    def reset(self, key: Tensor, n: int) -> State:
        means = random.uniform(key, [n, self.n_arms])
        return State(means, tf.ones([n, self.n_arms, 2]), tf.fill([n, 1], float(self.horizon)))

    def observe(self, state: State) -> Tree:
        arms = {"items": state.counts, "present": tf.ones(state.means.shape, tf.int32)}
        return {"arms": arms, "steps_left": state.steps_left}

    def step(self, state: State, action: Tensor, key: Tensor) -> Outcome:
        pulled = tf.one_hot(action, self.n_arms)
        won = random.uniform(key, action.shape) < tf.reduce_sum(pulled * state.means, 1)
        reward = tf.cast(won, tf.float32)
        counts = state.counts + pulled[..., None] * tf.stack([reward, 1 - reward], 1)[:, None]
        left = state.steps_left - 1
        return Outcome(State(state.means, counts, left), reward, left[:, 0] <= 0)


class ScipyBandit(gymnasium.Env):
    """A reward r counts as r successes and 1 - r failures, which encodes count and sum."""

    def __init__(self, n_arms: int, horizon: int, distribution: Any, arguments: Arguments) -> None:
        spec = _spec(n_arms, horizon, -np.inf, np.inf)
        self.observation_space, self.action_space = spec.observation_space, spec.action_space
        self._n_arms, self._horizon = n_arms, horizon
        self._distribution, self._arguments = distribution, arguments

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        n_arms, horizon, rng = self._n_arms, self._horizon, self.np_random
        # Sample all rewards now, because a call to scipy costs far more than a step.
        self._rewards = [
            self._distribution.rvs(**self._arguments(rng), size=horizon, random_state=rng)
            for _ in range(n_arms)
        ]
        self._counts, self._left = np.ones((n_arms, 2), np.float32), horizon
        return self._observe(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self._left -= 1
        reward = float(self._rewards[action][self._left])
        self._counts[action] += reward, 1 - reward
        return self._observe(), reward, self._left == 0, False, {}

    def _observe(self) -> dict[str, np.ndarray]:
        return {"arms": self._counts.copy(), "steps_left": np.array([self._left], np.float32)}
