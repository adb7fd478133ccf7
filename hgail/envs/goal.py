"""Removes from a goal-conditioned environment the goals that a policy does not observe."""

from collections.abc import Collection
from functools import partial
from typing import Any

import gymnasium
from gymnasium import spaces

from hgail.envs.environment import Environment, make_env

OBSERVATION = "observation"
_GOALS = {"achieved_goal", "desired_goal"}


class KeepEntries(gymnasium.ObservationWrapper):
    """Keeps the entries `keys` of a Dict observation. A lone `observation` entry is unwrapped."""

    def __init__(self, env: gymnasium.Env, keys: Collection[str]) -> None:
        super().__init__(env)
        self._keys = keys
        kept = self.observation(env.observation_space)
        self.observation_space = kept if len(keys) == 1 else spaces.Dict(kept)

    def observation(self, observation: Any) -> Any:
        if len(self._keys) == 1:
            return observation[OBSERVATION]
        return {key: observation[key] for key in self._keys}


def is_goal_conditioned(space: Any) -> bool:
    return isinstance(space, spaces.Dict) and set(space) - _GOALS == {OBSERVATION} != set(space)


def without_unseen_goals(env: Environment, seen: Any) -> Environment:
    """Drop the goal entries that `seen`, a policy's space or recorded observations, lacks."""
    space: Any = env.observation_space
    if not is_goal_conditioned(space):
        return env
    keys = set(seen.keys()) if isinstance(seen, dict | spaces.Dict) else {OBSERVATION}
    if OBSERVATION not in keys or space.keys() <= keys:
        return env
    return make_env(env, wrappers=[partial(KeepEntries, keys=sorted(keys & space.keys()))])
