"""A trained stack, ready to act: `hgail.load(run).predict(observation)`."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space, spaces

from hgail.core import random
from hgail.core.backend import Tensor, tf
from hgail.core.kernel import bind, forget_traces, kernel
from hgail.core.program import numpy_view, to_numpy, to_tensors
from hgail.data.spaces import in_own_type, map_space
from hgail.data.tree import Tree, leaves, map_tree
from hgail.errors import InputError, require_whole
from hgail.hierarchy.build import build_hierarchy
from hgail.hierarchy.level import Level
from hgail.hierarchy.state import stack_of, weights_of
from hgail.options.options import DECLARATIONS
from hgail.options.resolution import restored
from hgail.policies.latents import UniformlyRandomLatentSampler
from hgail.policies.stack import ActOptions, Stack
from hgail.runs.checkpoints import Checkpoints
from hgail.runs.folder import Run
from hgail.runs.observer import Observer

_FOR_TRAINING = ("algo", "reward_source", "baseline")  # Loading imports none of their code.


class AgentState(NamedTuple):
    """What `predict` carries from one step to the next."""

    stack: Tree
    n: int

    @property
    def latents(self) -> list[np.ndarray]:
        """The active latents, lowest first, each with a row for each environment."""
        return to_numpy(self.stack["latents"]) if self.stack else []


class Agent:
    def __init__(self, stack: Stack, weights: Tree, seed: int = 0) -> None:
        self.stack, self.weights = stack.for_prediction(weights)
        self.seed = seed
        self.observation_space = stack.spec.observation_space
        self.action_space = stack.spec.action_space
        self._observer = Observer(stack.spec)
        self._acting: dict[Any, Any] = {}
        self._rng: np.random.Generator | None = None

    def __getstate__(self) -> dict[str, Any]:
        """Without the compiled programs, so that it can be sent to another process."""
        return vars(self) | {"_acting": {}}

    def predict(
        self,
        observation: Any,
        state: AgentState | None = None,
        episode_start: Any = None,
        deterministic: bool = True,
        *,
        latent: Any = None,
        style: Any = None,
        action_mask: Any = None,
    ) -> tuple[Any, AgentState]:
        """The action for one raw observation, or the actions for a batch, and the next `state`.

        With no `state`, or where `episode_start` is true, an episode starts. `latent` holds level 0
        to one skill, and `style` fixes the random latent: one value, or one for each row. If
        `deterministic`, nothing is random, and the style is 0 unless it is given. `action_mask` is
        for an environment that gives its mask in `info`.
        """
        rows, n, single = self._observer(observation, action_mask)
        deterministic = bool(deterministic) and not self.stack.policies[0].always_samples
        if state is not None and not isinstance(state, AgentState):
            raise InputError(
                f"state is a {type(state).__name__}, but must be None or the second of the two "
                "values that predict returned."
            )
        if state is not None and state.n != n:
            raise InputError(f"The state is for {state.n} observations, but {n} were given.")
        act = self._acting.get(deterministic) or self._bind(deterministic)
        key = None if deterministic else self._next_key()
        memory, starts = state and state.stack, None
        if memory is not None and episode_start is not None and np.any(episode_start):
            starts = np.asarray(episode_start, bool)
            _require_rows("episode_start", starts.shape, n)
            starts = np.broadcast_to(starts, n).copy()
        actions, memory = act(rows, key, self.held(latent, style, deterministic, n), memory, starts)

        def finished(space: Space, action: Tensor) -> Any:
            return in_own_type(space, numpy_view(action))[0 if single else slice(None)]

        return map_space(finished, self.action_space, actions), AgentState(memory, n)

    def held(self, latent: Any, style: Any, deterministic: bool, n: int = 1) -> dict[int, Any]:
        """The latents that `predict` fixes in `n` rows, by their number. None stands for zeros."""
        samplers = self.stack.samplers
        top = len(samplers) - 1
        held: dict[int, Any] = {}
        if not samplers:
            if latent is not None or style is not None:
                raise InputError("This agent has no latent, so latent= and style= mean nothing.")
            return held
        if isinstance(samplers[top], UniformlyRandomLatentSampler):
            if style is not None:
                held[top] = _as_latent("style", style, samplers[top].space, n)
            elif deterministic:
                held[top] = None
        elif style is not None:
            raise InputError("This agent has no random latent, so style= means nothing to it.")
        if latent is not None:
            held[0] = _as_latent("latent", latent, samplers[0].space, n)
        return held

    def _bind(self, deterministic: bool) -> Any:
        weights = to_tensors(self.weights)
        self._acting[deterministic] = bind(_predict, self.stack, weights, deterministic)
        return self._acting[deterministic]

    def _next_key(self) -> np.ndarray:
        self._rng = self._rng or random.generator(self.seed, "predict")
        return self._rng.integers(2**32, size=2, dtype=np.uint32)


@kernel
def _predict(
    stack: Stack,
    weights: Tree,
    deterministic: bool,
    observations: Tree,
    key: Tensor,
    held: dict[int, Tensor],
    state: Tree,
    starts: Tensor,
) -> tuple[Tree, Tree]:
    """Whatever is None takes its plain value here, since each input costs time at every call."""
    n = leaves(observations)[0].shape[0]
    starts = tf.fill([n], state is None) if starts is None else starts
    state = map_tree(tf.convert_to_tensor, state or stack.initial_state(n))
    key = tf.zeros([2], tf.uint32) if key is None else key
    held = {j: tf.zeros_like(state["latents"][j]) if z is None else z for j, z in held.items()}
    act = stack.act(weights, ActOptions(deterministic, held), state, observations, starts, key)
    return act.applied_actions, act.state if leaves(act.state) else None


def _as_latent(name: str, value: Any, space: Space, n: int) -> np.ndarray:
    array = np.asarray(value)
    if isinstance(space, spaces.Discrete):
        if not (array.dtype.kind in "iu" and 0 <= array.min() <= array.max() < space.n):
            raise InputError(
                f"{name}={value!r}, but it must be a whole number from 0 to {space.n - 1}."
            )
        _require_rows(name, array.shape, n)
        return array.astype(np.int32)
    if array.shape[-1:] != space.shape:
        raise InputError(f"{name} has the shape {array.shape}, but it must be {space.shape}.")
    _require_rows(name, array.shape[:-1], n)
    return array.astype(np.float32)


def _require_rows(name: str, shape: tuple[int, ...], n: int) -> None:
    if shape not in ((), (1,), (n,)):
        each = f", or one for each of the {n} observations" * (n > 1)
        raise InputError(f"{name} has {' by '.join(map(str, shape))} values. Give one{each}.")


def load(
    run: str | os.PathLike[str],
    seed: int = 0,
    checkpoint: str | int = "latest",
    levels: Sequence[Level] | None = None,
) -> Agent:
    """A run's policies. It needs neither the environment nor the demonstrations.

    A user's policy, encoder or scheduler that the run names is imported. Policies that were built
    by hand can't be rebuilt from the run, so they must be passed again, in `levels`.
    """
    require_whole("seed", seed, 0, 2**63)
    opened = Run.open(run)
    variant = opened.variant
    if levels is None and variant["meta_by_hand"] == "policies":
        raise InputError(
            f"The policies of {opened} were built by hand, so its options can't rebuild them. "
            "Pass the same levels: hgail.load(run, levels=levels)."
        )
    if levels is None:
        only_acting = restored(
            variant, **{name: DECLARATIONS[name].default for name in _FOR_TRAINING}
        )
        levels = build_hierarchy(only_acting, opened.spec)
    else:
        forget_traces()  # As `build_hierarchy` does.
    weights = weights_of(Checkpoints(opened.path).read(checkpoint))
    return Agent(stack_of(levels), weights, seed)
