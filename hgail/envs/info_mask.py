"""A wrapper that moves an `action_mask` from `info` into the observation, for policies to use."""

from contextlib import suppress
from typing import Any

import gymnasium
import numpy as np
from gymnasium import Space, spaces

from hgail.data.choices import Pointer, Subset
from hgail.data.masks import BESIDE_MASK, MASK, entries_of, has_mask, sets_in
from hgail.data.spaces import map_entries
from hgail.errors import InputError


def mask_space_in_info(env: gymnasium.Env) -> Space | None:
    """Reset `env` once, and return the space of the mask in its `info`, if one is needed."""
    continuous = all(isinstance(space, spaces.Box) for _, space in entries_of(env.action_space))
    if continuous or has_mask(env.observation_space):
        return None
    mask = None
    with suppress(Exception):  # If the reset fails, the rollout reports the error later.
        mask = env.reset()[1].get(MASK)
    if mask is None:
        return None
    return _space_of(env.action_space, mask, bool(sets_in(env.observation_space)))


def as_mask(space: Space, mask: Any, leading: int = 0) -> Any:
    """Convert a mask to a member of `space`, or to a batch of them with `leading` batch axes."""

    def entry(space: Any, part: Any) -> Any:
        if isinstance(space, spaces.Sequence):
            return [np.asarray(row) > 0 for row in part] if leading else np.asarray(part) > 0
        if isinstance(part, tuple) and np.ndim(part[0]) > leading:  # One mask per sub-action.
            part = np.concatenate(part, axis=-1)
        legal = np.asarray(part) > 0
        return legal.reshape(*legal.shape[:leading], *space.shape).astype(np.int8)

    try:
        return map_entries(entry, space, mask)
    except (ValueError, TypeError, KeyError, IndexError) as error:
        raise InputError(f"The {MASK} {mask!r:.100} does not belong to {space}.") from error


class MaskFromInfo(gymnasium.Wrapper):
    def __init__(self, env: gymnasium.Env, mask_space: Space) -> None:
        super().__init__(env)
        self._space, self._mask = mask_space, None
        self.observation_space = spaces.Dict({MASK: mask_space, BESIDE_MASK: env.observation_space})

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        return self._add_mask(observation, info, False), info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        with_mask = self._add_mask(observation, info, terminated or truncated)
        return with_mask, reward, terminated, truncated, info

    def _add_mask(self, observation: Any, info: dict[str, Any], is_last: bool) -> dict[str, Any]:
        if info.get(MASK) is not None:
            self._mask = as_mask(self._space, info[MASK])
        elif not is_last:
            raise InputError(
                f"The environment gave an {MASK} in the info of its first reset, but not later. "
                "Give one at every reset and step."
            )
        return {MASK: self._mask, BESIDE_MASK: observation}


def _space_of(action_space: Space, mask: Any, has_candidates: bool) -> Space:
    if isinstance(action_space, spaces.Dict) and isinstance(mask, dict):
        keys = [key for key in action_space if mask.get(key) is not None]
        return spaces.Dict({k: _space_of(action_space[k], mask[k], has_candidates) for k in keys})
    if isinstance(action_space, spaces.Tuple) and isinstance(mask, tuple | list):
        pairs = zip(action_space, mask, strict=False)
        return spaces.Tuple(_space_of(*pair, has_candidates) for pair in pairs)
    if mask is None:
        return spaces.Tuple(())
    if isinstance(action_space, Pointer | Subset) and has_candidates:
        return spaces.Sequence(spaces.Discrete(2), stack=True)
    parts = mask if isinstance(mask, tuple) else [mask]
    return spaces.MultiBinary(sum(int(np.size(part)) for part in parts))
