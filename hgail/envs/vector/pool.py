"""A vector environment backed by envpool's C++ simulators."""

import importlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from hgail.data.spec import EnvSpec
from hgail.data.tree import Tree
from hgail.envs.vector import Transition

# The tests compare each of these with its Gymnasium version, step by step.
SAME_AS_GYMNASIUM = tuple(
    f"{name}-{version}"
    for name in ("HalfCheetah", "Hopper", "InvertedPendulum", "Swimmer", "Walker2d")
    for version in ("v4", "v5")
)
_NEVER = 2**31 - 1


def matches(gymnasium_spec: Any) -> bool:
    """Return whether envpool implements the environment of this Gymnasium registration."""
    if gymnasium_spec is None or gymnasium_spec.id not in SAME_AS_GYMNASIUM:
        return False
    name, version = gymnasium_spec.id.split("-")
    module, _, creator = str(gymnasium_spec.entry_point).partition(":")
    ours = module.startswith("gymnasium.envs.mujoco.") and module.endswith(version)
    return ours and creator == f"{name}Env"


def is_installed() -> bool:
    try:
        importlib.import_module("envpool")
    except ImportError:
        return False
    return True


class PoolVector:
    """Counts the time limit itself, since envpool hides a termination on the last allowed step."""

    def __init__(self, env_id: str, spec: EnvSpec, threads: int) -> None:
        self._id, self._horizon, self._threads = env_id, spec.horizon or _NEVER, threads
        self._pool: Any = None
        self._steps = np.zeros(0, int)

    def reset(self, seeds: Sequence[int]) -> Tree:
        import envpool

        self.close()  # A pool can only be seeded when it is created.
        self._pool = envpool.make_gymnasium(
            self._id,
            num_envs=len(seeds),
            num_threads=min(self._threads, len(seeds)),
            seed=[int(seed) for seed in seeds],
            max_episode_steps=_NEVER,
        )
        self._steps = np.zeros(len(seeds), int)
        return self._pool.reset()[0].astype(np.float32)

    def step(self, actions: Tree) -> Transition:
        next_obs, rewards, terminated, _, _ = self._pool.step(np.asarray(actions))
        self._steps += 1
        truncated = self._steps >= self._horizon
        observations = next_obs.astype(np.float32)
        done = np.flatnonzero(terminated | truncated).astype(np.int32)
        if done.size:  # Reset now, or envpool would use the next step to do so.
            observations[done] = self._pool.reset(done)[0]
            self._steps[done] = 0
        return Transition(
            next_obs.astype(np.float32),
            rewards.astype(np.float32),
            terminated.copy(),
            truncated,
            observations,
            {"is_success": np.full(len(rewards), np.nan, np.float32)},
        )

    def close(self) -> None:
        if self._pool is not None:
            self._pool.close()
        self._pool = None
