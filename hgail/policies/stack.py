"""The policies of all levels, combined into the one that the samplers and `predict` run."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hgail.core import random
from hgail.core.backend import Tensor, tf
from hgail.core.batch import Batch, Latent
from hgail.core.kernel import kernel, part
from hgail.core.normalizer import normalize
from hgail.core.tensors import as_grid, as_rows, compute_where, where
from hgail.data.spec import EnvSpec
from hgail.data.tree import Tree, map_tree
from hgail.errors import RunError, require_values
from hgail.policies.context import Context, Examples
from hgail.policies.greedy import GREEDY
from hgail.policies.heads import to_environment
from hgail.policies.latents import LatentSampler, no_latent
from hgail.policies.policy import Policy
from hgail.policies.residual import BasePolicy
from hgail.policies.schedulers import Scheduler

_BASE_STREAM = 2**17  # This key index is above those of the heads, the schedulers and ε-greedy.


class ActOptions(NamedTuple):
    """Options for acting. By default everything is sampled."""

    deterministic: bool = False  # Each policy takes its mode. The style is still sampled.
    fixed_latents: dict[int, Tensor] | None = None  # Maps a latent's index to its fixed value.
    samples_base: bool = True  # If not, only the residual explores, as in training.
    sampled_levels: tuple[int, ...] = ()  # Upper levels that sample even if `deterministic`.


TRAINING = ActOptions(samples_base=False)  # The residual must suit the base policy's default play.


class Act(NamedTuple):
    """One step of the stack in N environments."""

    actions: Tree
    applied_actions: Tree
    latents: tuple[Latent, ...]
    memories: tuple[Tensor, ...]  # The recurrent states before the step.
    state: Tree  # The stack's state after the step.


@part
class Stack:
    """The policies, lowest first. Its `weights` are `{"normalizer": ..., "policies": [...]}`."""

    policies: Sequence[Policy]

    @property
    def spec(self) -> EnvSpec:
        return self.policies[0].spec

    @property
    def base(self) -> BasePolicy | None:
        """The frozen base policy under level 0, or None. Its weights are under "base"."""
        return self.policies[0].base

    @property
    def samplers(self) -> list[LatentSampler]:
        """The source of each latent: the next policy up, or a prior above the top level."""
        return [policy.latent_sampler for policy in self.policies if policy.latent_sampler]

    def for_prediction(self, weights: Tree) -> tuple["Stack", Tree]:
        """Return the stack and its weights without the levels that only guide exploration."""
        if not self.policies[0].ignores_latent:
            return self, weights
        alone = replace(self.policies[0], latent_sampler=None)
        return Stack((alone,)), weights | {"policies": weights["policies"][:1]}

    def initial_state(self, n: int) -> Tree:
        sizes = [policy.memory_size for policy in self.policies]
        return {
            "latents": [no_latent(sampler.space, n) for sampler in self.samplers],
            "schedulers": [sampler.scheduler.init(n) for sampler in self.samplers],
            "memories": [np.zeros((n, size), np.float32) if size else None for size in sizes],
        } | ({"base": self.base.initial_state(n)} if self.base else {})

    @kernel
    def act(
        self,
        weights: Tree,
        manner: ActOptions,
        state: Tree,
        observations: Tree,
        starts: Tensor,
        key: Tensor,
        start_memories: Tree = None,
    ) -> Act:
        """Choose the latents that are due, from the top down, and then the actions `[N, ...]`.

        Where `starts` `[N]` is true, the recurrent states are reset to zeros or to
        `start_memories`.
        """
        n = starts.shape[0]
        initial = self.initial_state(n) | ({"memories": start_memories} if start_memories else {})
        state = state | {k: where(starts, initial[k], state[k]) for k in ("latents", "memories")}
        normalized = self._normalize(weights["normalizer"], observations)
        latents, after = self._choose(weights, manner, state, observations, normalized, starts, key)

        latent = latents[0].value if latents else None
        context = Context(normalized, starts, latent, memory=state["memories"][0])
        context = self.samplers[0].narrow(context) if latents else context
        distribution, after["memories"][0] = self.policies[0].step(weights["policies"][0], context)
        use_mode = manner.deterministic and not self.policies[0].always_samples
        actions = distribution.mode() if use_mode else distribution.sample(key)
        applied = actions
        if self.base:
            samples_base = manner.samples_base and not use_mode
            base_key = random.fold(key, _BASE_STREAM) if samples_base else None
            applied, after["base"] = self.base.act(
                weights["base"], state["base"], context, actions, base_key
            )
        applied = to_environment(self.spec.action_space, applied)
        return Act(actions, applied, latents, tuple(state["memories"]), after)

    @kernel
    def next_latents(
        self, weights: Tree, batch: Batch, states: Tree, key: Tensor
    ) -> tuple[Latent, ...]:
        """Return the latents that follow each step of `batch`, given the `states` after each step.

        At the end of an episode or of the batch, they are sampled as if the episode had continued.
        """

        def choose_next(index: Tensor, rows: Tree) -> tuple[Latent, ...]:
            state, raw, never = rows
            normalized = self._normalize(weights["normalizer"], raw)
            own_key = random.fold(key, -1 - index)
            return self._choose(weights, ActOptions(), state, raw, normalized, never, own_key)[0]

        rows = as_rows((states, batch.next_observations, tf.zeros_like(batch.valid)))
        actual = map_tree(lambda x: tf.concat([x[1:], x[:1]], 0), batch.latents)
        latents = compute_where(as_rows(~follows_on(batch)), choose_next, rows, as_rows(actual))
        return as_grid(latents, batch.valid.shape)

    def examples(self, depth: int, normalizer: Tree, batch: Batch) -> Examples:
        """Return a level's contexts and actions `[T, N]`, which are valid only at its decisions."""
        normalized = self._normalize(normalizer, batch.observations)
        starts = tf.equal(batch.steps, 0)
        context = _context(depth, normalized, starts, batch.latents, batch.memories)
        if depth == 0:
            return Examples(self._constrain(context), batch.actions, self.decisions(0, batch))
        return Examples(context, batch.latents[depth - 1].value, self.decisions(depth, batch))

    def decides_at_every_step(self, depth: int) -> bool:
        return depth == 0 and (self.base is None or self.base.interval == 1)

    def decisions(self, depth: int, batch: Batch) -> Tensor:
        """Return the mask `[T, N]` of a level's decisions. The batch may hold NumPy arrays."""
        if depth:
            return batch.valid & batch.latents[depth - 1].decided
        return batch.valid & (batch.steps % self.base.interval < 1) if self.base else batch.valid

    def next_context(self, depth: int, normalizer: Tree, batch: Batch) -> Context:
        """Return a level's context `[T, N]` after each step, for bootstrapping."""
        normalized = self._normalize(normalizer, batch.next_observations)
        never = tf.zeros_like(batch.valid)
        context = _context(depth, normalized, never, batch.next_latents, batch.next_memories)
        return context if depth else self._constrain(context)

    def _constrain(self, context: Context) -> Context:
        """Apply to level 0's context `[T, N]` any action constraint that remains after training."""
        above = self.policies[0].latent_sampler
        if not (above and above.constrains_actions) or above.explores_only:
            return context
        return as_grid(above.narrow(as_rows(context)), context.starts.shape)

    def _choose(
        self,
        weights: Tree,
        manner: ActOptions,
        state: Tree,
        observations: Tree,
        normalized: Tree,
        starts: Tensor,
        key: Tensor,
    ) -> tuple[tuple[Latent, ...], Tree]:
        after = {name: list(state[name]) for name in ("latents", "schedulers", "memories")}
        latents: list[Latent] = []
        for j, sampler in reversed(list(enumerate(self.samplers))):
            timing_key, choice_key = random.fold(key, 2 * j), random.fold(key, 2 * j + 1)
            after["schedulers"][j], fires, clock = _step_scheduler(
                sampler.scheduler, state["schedulers"][j], observations, starts, timing_key
            )
            decided, previous = fires | starts, state["latents"][j]
            if isinstance(sampler, Policy):
                above, memory = latents[0].value if latents else None, state["memories"][j + 1]
                context = Context(normalized, starts, above, previous, memory)
                own = weights["policies"][j + 1]
                # The samples of an ε-greedy level are exploration, and imitate nothing.
                imitates = j + 1 in manner.sampled_levels and GREEDY not in own
                use_mode = manner.deterministic and not imitates
                choice, after["memories"][j + 1] = _decide(
                    sampler, own, context, decided, use_mode, choice_key
                )
            else:
                choice = sampler.prior(starts.shape[0]).sample(choice_key)
            value = where(decided, choice, previous)
            if manner.fixed_latents and j in manner.fixed_latents:
                value = tf.broadcast_to(manner.fixed_latents[j], value.shape)
            after["latents"][j] = value
            latents.insert(0, Latent(value, previous, decided, clock))
        return tuple(latents), after

    def _normalize(self, normalizer: Tree, observations: Tree) -> Tree:
        return normalize(self.spec.observation_space, normalizer["observation"], observations)


def _step_scheduler(
    scheduler: Scheduler, state: Tree, observations: Tree, starts: Tensor, key: Tensor
) -> tuple[Tree, Tensor, Tensor]:
    """Call a scheduler's `step`, and validate its result while the kernel is traced."""
    name = f"The scheduler {type(scheduler).__name__}"
    returned = scheduler.step(state, observations, starts, key)
    state, fires, clock = require_values(returned, name, "state", "decides", "time_left")
    decides = tf.convert_to_tensor(fires)
    fits = any(map(decides.shape.is_compatible_with, (starts.shape, [], [1])))
    if decides.dtype != tf.bool or not fits:
        raise RunError(
            f"{name} returned {decides.dtype.name} of shape {decides.shape} for whether to decide, "
            f"but must return booleans of shape {starts.shape}: one for each environment."
        )
    return state, fires, clock


def _decide(
    policy: Policy, weights: Tree, context: Context, due: Tensor, use_mode: bool, key: Tensor
) -> tuple[Tensor, Tensor]:
    """Return an upper level's choice and recurrent state. It runs only if a row is `due` `[N]`."""

    def run_policy() -> tuple[Tensor, Tensor]:
        distribution, memory = policy.step(weights, context)
        choice = distribution.mode() if use_mode else distribution.sample(key)
        return choice, where(due, memory, context.memory)

    return tf.cond(tf.reduce_any(due), run_policy, lambda: (context.previous, context.memory))


def follows_on(batch: Batch) -> Tensor:
    """Return `[T, N]`, true where the next row is the next step of the same episode."""
    next_is_valid = tf.concat([batch.valid[1:], tf.zeros_like(batch.valid[:1])], 0)
    return next_is_valid & ~batch.ended


def _context(
    depth: int,
    normalized: Tree,
    starts: Tensor,
    latents: Sequence[Latent],
    memories: Sequence[Tensor],
) -> Context:
    above = latents[depth] if depth < len(latents) else None
    return Context(
        normalized,
        starts,
        latent=above.value if above else None,
        previous=latents[depth - 1].previous if depth else None,
        memory=memories[depth] if memories else None,
        clock=above.clock if above else None,
    )
