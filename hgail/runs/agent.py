"""A trained stack, ready to act: `hgail.load(run).predict(observation)`."""

import os
from collections.abc import Mapping, Sequence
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
from hgail.options.options import DECLARATIONS, Options
from hgail.options.resolution import restored
from hgail.policies.latents import UniformlyRandomLatentSampler
from hgail.policies.stack import ActOptions, Stack
from hgail.runs.checkpoints import read_for_use
from hgail.runs.folder import Run
from hgail.runs.observer import Observer
from hgail.runs.trust import POLICY_CODE, require_trust
from hgail.runs.user_code import warn_of_edits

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
    """`options` are those of its run. Without them, no level is taken to imitate."""

    def __init__(
        self, stack: Stack, weights: Tree, seed: int = 0, options: Options | None = None
    ) -> None:
        self.stack, self.weights = stack.for_prediction(weights)
        self.seed = seed
        self.n_envs = options.n_envs if options else None  # The most instances to play in at once.
        imitating = options.imitating_levels if options else ()
        self._imitating_levels = tuple(d for d in imitating if d < len(self.stack.policies))
        top = self.stack.samplers[-1] if self.stack.samplers else None
        self._has_style = isinstance(top, UniformlyRandomLatentSampler)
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
        deterministic: bool | None = None,
        *,
        latent: Any = None,
        style: Any = None,
        action_mask: Any = None,
    ) -> tuple[Any, AgentState]:
        """The action for one raw observation, or the actions for a batch, and the next `state`.

        With no `state`, or where `episode_start` is true, an episode starts. `latent` holds level 0
        to one skill, and `style` fixes the random latent: one value, or one for each row.
        `action_mask` is for an environment that gives its mask in `info`.

        By default, actions are the likeliest within a skill, while the style and the skills of
        levels that imitate are drawn from the agent's seed. If `deterministic`, nothing is random,
        and the style is 0 unless it is given. If it is False, everything is sampled.
        """
        rows, n, single = self._observer(observation, action_mask)
        deterministic = None if deterministic is None else bool(deterministic)
        is_random = self.is_random(deterministic)
        if state is not None and not isinstance(state, AgentState):
            raise InputError(
                f"state is a {type(state).__name__}, but must be None or the second of the two "
                "values that predict returned."
            )
        if state is not None and state.n != n:
            raise InputError(f"The state is for {state.n} observations, but {n} were given.")
        act = self._acting.get(deterministic) or self._bind(deterministic)
        key = self._next_key() if is_random else None
        memory, starts = state and state.stack, None
        if memory is not None and episode_start is not None and np.any(episode_start):
            starts = np.asarray(episode_start, bool)
            _require_rows("episode_start", starts.shape, n)
            starts = np.broadcast_to(starts, n).copy()
        actions, memory = act(rows, key, self.held(latent, style, not is_random, n), memory, starts)

        def finished(space: Space, action: Tensor) -> Any:
            return in_own_type(space, numpy_view(action))[0 if single else slice(None)]

        return map_space(finished, self.action_space, actions), AgentState(memory, n)

    def manner(self, deterministic: bool | None = None) -> ActOptions:
        """How the stack acts for this argument of `predict`."""
        if deterministic is None:
            return ActOptions(True, sampled_levels=self._imitating_levels)
        return ActOptions(bool(deterministic))

    def is_random(self, deterministic: bool | None = None) -> bool:
        """Whether `predict` draws anything."""
        if deterministic is False or self.stack.policies[0].always_samples:
            return True
        return deterministic is None and (self._has_style or bool(self._imitating_levels))

    def held(self, latent: Any, style: Any, deterministic: bool, n: int = 1) -> dict[int, Any]:
        """The latents that `predict` fixes in `n` rows, by their number. None stands for zeros."""
        samplers = self.stack.samplers
        top = len(samplers) - 1
        held: dict[int, Any] = {}
        if not samplers:
            if latent is not None or style is not None:
                raise InputError("This agent has no latent, so latent= and style= mean nothing.")
            return held
        if self._has_style:
            if style is not None:
                held[top] = _as_latent("style", style, samplers[top].space, n)
            elif deterministic:
                held[top] = None
        elif style is not None:
            raise InputError("This agent has no random latent, so style= means nothing to it.")
        if latent is not None:
            held[0] = _as_latent("latent", latent, samplers[0].space, n)
        return held

    def _bind(self, deterministic: bool | None) -> Any:
        weights, manner = to_tensors(self.weights), self.manner(deterministic)
        self._acting[deterministic] = bind(_predict, self.stack, weights, manner)
        return self._acting[deterministic]

    def _next_key(self) -> np.ndarray:
        self._rng = self._rng or random.generator(self.seed, "predict")
        return self._rng.integers(2**32, size=2, dtype=np.uint32)


@kernel
def _predict(
    stack: Stack,
    weights: Tree,
    manner: ActOptions,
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
    act = stack.act(weights, manner._replace(fixed_latents=held), state, observations, starts, key)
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
    *,
    trust_code: bool = False,
) -> Agent:
    """A run's policies. It needs neither the environment nor the demonstrations.

    A user's policy, encoder or scheduler that the run names is imported, which takes `trust_code`
    if this account did not make the run. Policies that were built by hand can't be rebuilt from
    the run, so they must be passed again, in `levels`.
    """
    require_whole("seed", seed, 0, 2**63)
    opened = Run.open(run)
    require_trust(opened, POLICY_CODE if levels is None else (), trust_code)
    return agent_of(opened, opened.variant, seed, checkpoint, levels)


def agent_of(
    run: Run,
    variant: Mapping[str, Any],
    seed: int,
    checkpoint: str | int,
    levels: Sequence[Level] | None = None,
) -> Agent:
    """`variant` is the run's, with any files that moved. The caller has checked its trust."""
    if levels is None and variant["meta_by_hand"] == "policies":
        raise InputError(
            f"The policies of {run} were built by hand, so its options can't rebuild them. "
            "Pass the same levels: hgail.load(run, levels=levels)."
        )
    options = restored(variant, **{name: DECLARATIONS[name].default for name in _FOR_TRAINING})
    if levels is None:
        warn_of_edits(run, variant, POLICY_CODE)
        levels = build_hierarchy(options, run.spec)
    else:
        forget_traces()  # As `build_hierarchy` does.
    weights = weights_of(read_for_use(run, checkpoint))
    return Agent(stack_of(levels), weights, seed, options)
