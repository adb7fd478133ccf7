"""The horizon of an environment whose time limit lies under a wrapper that repeats actions."""

import copy
import math
import random
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import gymnasium
import numpy as np
from numpy.random import get_bit_generator, set_bit_generator  # type: ignore[attr-defined]

from hgail.envs.recipe import BOOKKEEPING, compiled_task, layers_of, own_horizon, time_limits

_TRIAL_STEPS = 4
_ONE_INNER_STEP = {
    kind.step
    for kind in (
        *(gymnasium.Wrapper, gymnasium.ActionWrapper),
        *(gymnasium.ObservationWrapper, gymnasium.RewardWrapper, *BOOKKEEPING),
    )
}


def horizon_in_own_steps(env: gymnasium.Env) -> int | None:
    """Return the time limit as a number of `env`'s steps, which may each be several inner ones.

    No attribute says how often a user's wrapper repeats, so this takes a few steps to find out.
    """
    layers = list(layers_of(env))
    limits = time_limits(layers)
    above = layers[: layers.index(limits[-1])] if limits else []
    if all(getattr(type(layer), "step", None) in _ONE_INNER_STEP for layer in above):
        return own_horizon(env)
    with _without_kernels(env.unwrapped):
        counts = _elapsed_steps(env, limits)
    if len(counts) < 2:
        return own_horizon(env)
    # If the repeats vary, the fewest give the longest episode.
    repeats = np.diff(counts, axis=0).min(0).clip(min=1)
    left = [limit._max_episode_steps for limit in limits] - counts[0]
    return max(1, math.ceil((left / repeats).min()))


@contextmanager
def _without_kernels(core: gymnasium.Env) -> Iterator[None]:
    """Let a compiled task stand still, since the first kernel fixes the number of threads."""
    stand_ins: dict[str, Any] = {}
    if compiled_task(core):
        observation = copy.deepcopy(core.observation_space).sample()
        stand_ins["reset"] = lambda **_: (observation, {})
        stand_ins["step"] = lambda _: (observation, 0.0, False, False, {})
    vars(core).update(stand_ins)
    try:
        yield
    finally:
        for name in stand_ins:
            del vars(core)[name]


def _elapsed_steps(env: gymnasium.Env, limits: list[Any]) -> np.ndarray:
    """Return each limit's count after a reset and after each step, `[steps + 1, limits]`."""
    actions, counts = copy.deepcopy(env.action_space), []
    outer = get_bit_generator(), random.getstate()
    set_bit_generator(np.random.MT19937(0))
    random.seed(0)
    with suppress(Exception):  # If the environment fails, the rollout reports the error later.
        actions.seed(0)
        env.reset(seed=0)
        counts.append([int(limit._elapsed_steps) for limit in limits])
        for _ in range(_TRIAL_STEPS):
            _, _, terminated, truncated, _ = env.step(actions.sample())
            if not (terminated or truncated) or len(counts) == 1:  # A last step may be cut short.
                counts.append([int(limit._elapsed_steps) for limit in limits])
            if terminated or truncated:
                break
    set_bit_generator(outer[0])
    random.setstate(outer[1])
    return np.array(counts)
