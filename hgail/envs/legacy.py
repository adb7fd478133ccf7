"""An adapter from the rllab and old Gym interfaces to Gymnasium's."""

import inspect
from annotationlib import Format
from contextlib import suppress
from typing import Any

import gymnasium
import numpy as np
from gymnasium import Space, spaces

from hgail.errors import InputError
from hgail.options.references import accepts


def is_legacy(env: Any) -> bool:
    """Return whether `env` is not a `gymnasium.Env`, or is one whose `reset` takes no seed."""
    if not isinstance(env, gymnasium.Env):
        return True
    return not isinstance(env, gymnasium.Wrapper) and not accepts(env.reset, "seed")


class LegacyEnv(gymnasium.Env):
    """Wraps an environment whose `reset` may return no `info` and `step` only four values."""

    def __init__(self, env: Any) -> None:
        self.env = env
        self.observation_space = _convert_space(env.observation_space)
        self.action_space = _convert_space(env.action_space)
        metadata = getattr(env, "metadata", None) or {}
        self.metadata = {
            "render_modes": metadata.get("render.modes", []),
            "render_fps": metadata.get("video.frames_per_second"),
            **metadata,
        }
        reset = getattr(env, "unwrapped", env).reset
        signature = inspect.signature(reset, annotation_format=Format.STRING)
        self._reset_takes_seed = "seed" in signature.parameters

    @property
    def horizon(self) -> int | None:
        limit = getattr(getattr(self.env, "spec", None), "max_episode_steps", None)
        with suppress(AttributeError, NotImplementedError):  # rllab's base class raises these.
            limit = self.env.horizon
        return int(limit) if limit and np.isfinite(limit) else None

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None and not self._reset_takes_seed:
            if hasattr(self.env, "seed"):
                self.env.seed(seed)
            elif isinstance(getattr(self.env, "np_random", None), np.random.Generator):
                self.env.np_random = self.np_random
        first = self.env.reset(seed=seed) if self._reset_takes_seed else self.env.reset()
        return first if self._has_info(first) else (first, {})

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, reward, done, *rest = self.env.step(action)
        if len(rest) == 2:
            return observation, reward, done, rest[0], rest[1]
        info = rest[0] or {}
        truncated = bool(info.get("TimeLimit.truncated"))
        return observation, reward, bool(done) and not truncated, truncated, info

    def render(self) -> Any:
        if accepts(self.env.render, "mode"):
            return self.env.render(mode=self.render_mode)
        getattr(self.env, "unwrapped", self.env).render_mode = self.render_mode
        return self.env.render()

    def close(self) -> None:
        if close := getattr(self.env, "close", None) or getattr(self.env, "terminate", None):
            close()

    def _has_info(self, first: Any) -> bool:
        space = self.observation_space
        if isinstance(space, spaces.Tuple) and isinstance(space[-1], spaces.Dict):
            return self._reset_takes_seed
        return isinstance(first, tuple) and len(first) == 2 and isinstance(first[1], dict)


def _convert_space(space: Any) -> Space:
    """Return the Gymnasium space with the same attributes."""
    if isinstance(space, Space):
        return space
    parts = getattr(space, "components", getattr(space, "spaces", None))
    if isinstance(parts, dict):
        return spaces.Dict([(key, _convert_space(part)) for key, part in parts.items()])
    if parts is not None:
        return spaces.Tuple([_convert_space(part) for part in parts])
    if hasattr(space, "nvec"):
        return spaces.MultiDiscrete(space.nvec)
    if hasattr(space, "low") and hasattr(space, "high"):
        shape = getattr(space, "shape", np.shape(space.low))
        dtype: Any = np.dtype(getattr(space, "dtype", None) or np.float64)
        low, high = (np.full(shape, bound, dtype) for bound in (space.low, space.high))
        return spaces.Box(low, high, dtype=dtype)
    if type(space).__name__ == "MultiBinary":
        return spaces.MultiBinary(space.n)
    if hasattr(space, "n"):
        return spaces.Discrete(int(space.n), start=int(getattr(space, "start", 0)))
    raise InputError(
        f"The space {space!r} is not supported. Expected a Box (with low and high), a Discrete "
        "(with n) or a Product (with components)."
    )
