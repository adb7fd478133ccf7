"""A vector environment that steps its environments sequentially in this process."""

import functools
import operator
import random
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import Space, spaces
from numpy.random import get_bit_generator, set_bit_generator  # type: ignore[attr-defined]

from hgail.data.padding import padded
from hgail.data.spaces import in_own_type, map_space, varies_in_size, zeros
from hgail.data.spec import EnvSpec
from hgail.data.tree import Tree, map_tree, take, to_one_capacity
from hgail.envs.recipe import Recipe, member
from hgail.envs.vector import Transition
from hgail.errors import InputError, RunError, exit_as_error, with_user_line


class LocalVector:
    """Steps each environment with its own random state.

    Many environments use the global `np.random`, so each one's generator replaces the global one
    while it is built, reset or stepped. Its episodes then depend only on its own seed. The `random`
    module is seeded once for all environments and restored on closing, or else training would
    repeat the same draws after every evaluation.
    """

    def __init__(self, recipe: Recipe, spec: EnvSpec) -> None:
        self._recipe, self._spec = recipe, spec
        self._envs: list[gymnasium.Env] = []
        self._generators: list[np.random.BitGenerator] = []
        self._outer_random = random.getstate()
        space = spec.observation_space
        self._buffers = _ListBuffers(space) if varies_in_size(space) else _ArrayBuffers(space)
        self._reset_call = _EnvCall(recipe.name, "reset")
        self._step_call = _EnvCall(recipe.name, "step")

    def reset(self, seeds: Sequence[int]) -> Tree:
        seeds = [int(seed) for seed in seeds]
        observations = self._buffers.blank(len(seeds))
        self._generators = [np.random.MT19937(seed) for seed in seeds]
        self._nans = np.full(len(seeds), np.nan, np.float32)
        random.seed(seeds[0])
        with self._reset_call:
            for index, seed in enumerate(seeds):
                set_bit_generator(self._generators[index])
                if index == len(self._envs):
                    with warnings.catch_warnings(action="ignore"):  # The first copy showed them.
                        self._envs.append(self._recipe.build())
                first = _seeded_reset(self._envs[index], seed)
                _check_reset(self._recipe.name, self._spec.observation_space, first)
                self._buffers.write(observations, index, first[0])
        names = member(self._envs[0], "info_metrics", ())
        self._metrics = (names,) if isinstance(names, str) else tuple(names)
        return self._buffers.to_arrays(observations)

    def step(self, actions: Tree) -> Transition:
        n, write = len(self._envs), self._buffers.write
        next_obs = self._buffers.blank(n)
        rewards, success = np.empty(n, np.float32), self._nans.copy()
        metrics = {name: self._nans.copy() for name in self._metrics}
        terminated, truncated = np.zeros(n, bool), np.zeros(n, bool)
        per_env = zip(
            self._envs, self._generators, _split(self._spec.action_space, actions), strict=True
        )
        restarts = []
        with self._step_call:
            for index, (env, generator, action) in enumerate(per_env):
                set_bit_generator(generator)
                observation, reward, is_terminal, is_truncated, info = env.step(action)
                rewards[index] = reward.item() if type(reward) is np.ndarray else reward
                write(next_obs, index, observation)
                if info and (found := info.get("is_success", info.get("success"))) is not None:
                    success[index : index + 1] = found
                for name in metrics:
                    metrics[name][index] = info.get(name, np.nan)
                if is_terminal or is_truncated:
                    terminated[index], truncated[index] = bool(is_terminal), bool(is_truncated)
                    restarts.append(index)
        observations, next_obs = self._buffers.copy(next_obs), self._buffers.to_arrays(next_obs)
        if restarts:
            with self._reset_call:
                for index in restarts:
                    set_bit_generator(self._generators[index])
                    write(observations, index, self._envs[index].reset()[0])
        observations = self._buffers.to_arrays(observations)
        metrics["is_success"] = success
        return Transition(next_obs, rewards, terminated, truncated, observations, metrics)

    def close(self) -> None:
        while self._envs:
            self._envs.pop().close()
        random.setstate(self._outer_random)


class _EnvCall:
    """A context that names the environment in its errors and restores the global generator."""

    def __init__(self, name: str, method: str) -> None:
        self._who, self._method = f"The environment {name}", method

    def __enter__(self) -> None:
        self._outer = get_bit_generator()

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        set_bit_generator(self._outer)
        if error is None or isinstance(error, InputError):
            return
        if isinstance(error, SystemExit):
            raise exit_as_error(self._who, error) from error
        if isinstance(error, Exception):
            failure = f"{self._who} failed in {self._method}: {error!r}."
            raise RunError(with_user_line(failure, error, or_library=True)) from error


def _split(space: Space, actions: Tree) -> list[Any]:
    """Split actions `[N, ...]` into N copies in the environment's own types."""
    if type(space) is spaces.Box and space.dtype == np.float32:  # A fast path for the usual case.
        return list(np.array(actions, np.float32))
    if isinstance(space, spaces.Dict):
        columns = [_split(part, actions[key]) for key, part in space.items()]
        return [dict(zip(space.keys(), row, strict=True)) for row in zip(*columns, strict=True)]
    if isinstance(space, spaces.Tuple):
        return list(zip(*map(_split, space, actions, strict=False), strict=True))
    if isinstance(space, spaces.Discrete):
        return np.asarray(actions).tolist()
    if isinstance(space, spaces.Box) and space.dtype.kind != "f":
        actions = np.rint(actions)
    return list(in_own_type(space, actions))


def _seeded_reset(env: gymnasium.Env, seed: int) -> Any:
    """Reset `env` after seeding `np_random`, in case its `reset` does not call `super().reset`."""
    if isinstance(env.unwrapped.np_random, np.random.Generator):
        gymnasium.Env.reset(env.unwrapped, seed=seed)
    return env.reset(seed=seed)


def _check_reset(name: str, space: Space, returned: Any) -> None:
    if not (isinstance(returned, tuple) and len(returned) == 2 and isinstance(returned[1], dict)):
        raise InputError(
            f"The reset of {name} takes a seed, as in Gymnasium, so it must return "
            f"(observation, info), but it returned {returned!r:.100}."
        )
    if varies_in_size(space):  # These observations are checked when they are padded.
        return
    declared = map_space(lambda leaf: list(leaf.shape), space)
    try:
        found = map_space(lambda _, value: list(np.shape(value)), space, returned[0])
    except KeyError, IndexError, TypeError, ValueError:
        found = f"that of {returned[0]!r:.100}"
    if found != declared:
        raise InputError(
            f"{name} declares observations of shape {declared}, but the shape from its reset is "
            f"{found}. Correct its observation_space."
        )


class _ArrayBuffers:
    """Writes observations of a fixed shape directly into arrays `[N, ...]`."""

    def __init__(self, space: Space) -> None:
        self.write = _make_writer(space)
        self._blank = functools.cache(functools.partial(zeros, space))

    def blank(self, n: int) -> Tree:
        return self.copy(self._blank(n))

    def copy(self, buffer: Tree) -> Tree:
        return buffer.copy() if type(buffer) is np.ndarray else map_tree(np.ndarray.copy, buffer)

    def to_arrays(self, buffer: Tree) -> Tree:
        return buffer


class _ListBuffers:
    """Pads observations of varying size. Capacities only grow, which bounds recompilation."""

    def __init__(self, space: Space) -> None:
        self._space, self._widest = space, zeros(space, 0)
        self.write: Callable[[Tree, int, Any], None] = list.__setitem__

    def blank(self, n: int) -> Tree:
        return [None] * n

    def copy(self, buffer: Tree) -> Tree:
        return list(buffer)

    def to_arrays(self, buffer: Tree) -> Tree:
        arrays, _ = to_one_capacity([padded(self._space, buffer), self._widest])
        self._widest = take(arrays, slice(0))
        return arrays


def _make_writer(space: Space) -> Callable[[Tree, int, Any], None]:
    """Return a function that copies one observation into a row of a batch."""
    if not isinstance(space, spaces.Dict | spaces.Tuple):
        return operator.setitem
    parts = space.items() if isinstance(space, spaces.Dict) else enumerate(space)
    writers = [(key, _make_writer(part)) for key, part in parts]

    def write(batch: Tree, index: int, observation: Any) -> None:
        for key, write_part in writers:
            write_part(batch[key], index, observation[key])

    return write
