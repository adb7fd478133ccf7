"""The policies of all levels, acting as one. Both samplers and `predict` act through this."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hgail.core import random
from hgail.core.backend import Tensor, tf
from hgail.core.batch import Batch, Latent
from hgail.core.kernel import kernel, part
from hgail.core.normalizer import normalize
from hgail.core.tensors import as_grid, as_rows, computed_where, where
from hgail.data.spec import EnvSpec
from hgail.data.tree import Tree, map_tree
from hgail.errors import RunError, unpacked
from hgail.policies.context import Context, Examples
from hgail.policies.heads import to_environment
from hgail.policies.latents import LatentSampler, no_latent
from hgail.policies.policy import Policy
from hgail.policies.residual import BasePolicy
from hgail.policies.schedulers import Scheduler

_BASE_STREAM = 2**17  # Past the keys that choices, schedulers and ε-greedy exploration take.


class Manner(NamedTuple):
    """How to act. The default is that of training."""

    deterministic: bool = False  # Each policy takes its likeliest action. The style is still drawn.
    held: dict[int, Tensor] | None = None  # Latents that are fixed, by their number.


class Act(NamedTuple):
    """One step of the stack in N environments."""

    actions: Tree
    applied_actions: Tree
    latents: tuple[Latent, ...]
    memories: tuple[Tensor, ...]  # Before the step.
    state: Tree  # After it.


@part
class Stack:
    """Policies, lowest first. Its `weights` are `{"normalizer": ..., "policies": [...]}`."""

    policies: Sequence[Policy]

    @property
    def spec(self) -> EnvSpec:
        return self.policies[0].spec

    @property
    def base(self) -> BasePolicy | None:
        """The frozen clone under level 0, if there is one. Its weights are under "base"."""
        return self.policies[0].base

    @property
    def samplers(self) -> list[LatentSampler]:
        """What chooses each latent: the next policy up, and for the last perhaps chance."""
        return [policy.latent_sampler for policy in self.policies if policy.latent_sampler]

    def for_prediction(self, weights: Tree) -> tuple["Stack", Tree]:
        """The stack and its weights, without the levels that serve exploration only."""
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
        manner: Manner,
        state: Tree,
        observations: Tree,
        starts: Tensor,
        key: Tensor,
        primed: Tree = None,
    ) -> Act:
        """Choose the latents that are due, from the top down, and then the action.

        An episode starts with empty memories, or with those that are `primed`.
        """
        n = starts.shape[0]
        fresh = self.initial_state(n) | ({"memories": primed} if primed else {})
        state = state | {k: where(starts, fresh[k], state[k]) for k in ("latents", "memories")}
        seen = self._normalized(weights["normalizer"], observations)
        latents, after = self._choose(weights, manner, state, observations, seen, starts, key)

        latent = latents[0].value if latents else None
        context = Context(seen, starts, latent, memory=state["memories"][0])
        context = self.samplers[0].narrow(context) if latents else context
        distribution, after["memories"][0] = self.policies[0].step(weights["policies"][0], context)
        likeliest = manner.deterministic and not self.policies[0].always_samples
        actions = distribution.mode() if likeliest else distribution.sample(key)
        applied = actions
        if self.base:
            base_key = None if likeliest else random.fold(key, _BASE_STREAM)
            applied, after["base"] = self.base.act(
                weights["base"], state["base"], context, actions, base_key
            )
        applied = to_environment(self.spec.action_space, applied)
        return Act(actions, applied, latents, tuple(state["memories"]), after)

    @kernel
    def look_ahead(
        self, weights: Tree, batch: Batch, states: Tree, key: Tensor
    ) -> tuple[Latent, ...]:
        """The latents of the step after each step of `batch`, given the state after each.

        Where the episode or the batch stops, they are chosen as if it had gone on.
        """

        def imagine(index: Tensor, rows: Tree) -> tuple[Latent, ...]:
            state, observations, never = rows
            seen = self._normalized(weights["normalizer"], observations)
            own_key = random.fold(key, -1 - index)
            return self._choose(weights, Manner(), state, observations, seen, never, own_key)[0]

        rows = as_rows((states, batch.next_observations, tf.zeros_like(batch.valid)))
        actual = map_tree(lambda x: tf.concat([x[1:], x[:1]], 0), batch.latents)
        latents = computed_where(as_rows(~follows_on(batch)), imagine, rows, as_rows(actual))
        return as_grid(latents, batch.valid.shape)

    def examples(self, depth: int, normalizer: Tree, batch: Batch) -> Examples:
        """What a level saw and did at each step. Only its decisions are valid."""
        seen = self._normalized(normalizer, batch.observations)
        context = _context(depth, seen, tf.equal(batch.steps, 0), batch.latents, batch.memories)
        if depth == 0:
            return Examples(self._as_learned(context), batch.actions, self.decisions(0, batch))
        return Examples(context, batch.latents[depth - 1].value, self.decisions(depth, batch))

    def decides_at_every_step(self, depth: int) -> bool:
        return depth == 0 and (self.base is None or self.base.interval == 1)

    def decisions(self, depth: int, batch: Batch) -> Tensor:
        """[T, N]: the steps at which a level decided. The batch may hold NumPy arrays."""
        if depth:
            return batch.valid & batch.latents[depth - 1].decided
        return batch.valid & (batch.steps % self.base.interval < 1) if self.base else batch.valid

    def next_context(self, depth: int, normalizer: Tree, batch: Batch) -> Context:
        """What a level will see after each step, for bootstrapping."""
        seen = self._normalized(normalizer, batch.next_observations)
        never = tf.zeros_like(batch.valid)
        context = _context(depth, seen, never, batch.next_latents, batch.next_memories)
        return context if depth else self._as_learned(context)

    def _as_learned(self, context: Context) -> Context:
        """Level 0's context `[T, N]`, under any constraint that stays after training."""
        above = self.policies[0].latent_sampler
        if not (above and above.constrains_actions) or above.explores_only:
            return context
        return as_grid(above.narrow(as_rows(context)), context.starts.shape)

    def _choose(
        self,
        weights: Tree,
        manner: Manner,
        state: Tree,
        observations: Tree,
        seen: Tree,
        starts: Tensor,
        key: Tensor,
    ) -> tuple[tuple[Latent, ...], Tree]:
        after = {name: list(state[name]) for name in ("latents", "schedulers", "memories")}
        latents: list[Latent] = []
        for j, sampler in reversed(list(enumerate(self.samplers))):
            timing_key, choice_key = random.fold(key, 2 * j), random.fold(key, 2 * j + 1)
            after["schedulers"][j], fires, clock = _scheduled(
                sampler.scheduler, state["schedulers"][j], observations, starts, timing_key
            )
            decided, previous = fires | starts, state["latents"][j]
            if isinstance(sampler, Policy):
                above, memory = latents[0].value if latents else None, state["memories"][j + 1]
                context = Context(seen, starts, above, previous, memory)
                choice, after["memories"][j + 1] = _decide(
                    sampler, weights["policies"][j + 1], context, decided, manner, choice_key
                )
            else:
                choice = sampler.prior(starts.shape[0]).sample(choice_key)
            value = where(decided, choice, previous)
            if manner.held and j in manner.held:
                value = tf.broadcast_to(manner.held[j], value.shape)
            after["latents"][j] = value
            latents.insert(0, Latent(value, previous, decided, clock))
        return tuple(latents), after

    def _normalized(self, normalizer: Tree, observations: Tree) -> Tree:
        return normalize(self.spec.observation_space, normalizer["observation"], observations)


def _scheduled(
    scheduler: Scheduler, state: Tree, observations: Tree, starts: Tensor, key: Tensor
) -> tuple[Tree, Tensor, Tensor]:
    """A scheduler's step, checked while it is compiled."""
    name = f"The scheduler {type(scheduler).__name__}"
    returned = scheduler.step(state, observations, starts, key)
    state, fires, clock = unpacked(returned, name, "state", "decides", "time_left")
    decides = tf.convert_to_tensor(fires)
    fits = any(map(decides.shape.is_compatible_with, (starts.shape, [], [1])))
    if decides.dtype != tf.bool or not fits:
        raise RunError(
            f"{name} returned {decides.dtype.name} of shape {decides.shape} for whether to decide, "
            f"but must return booleans of shape {starts.shape}: one for each environment."
        )
    return state, fires, clock


def _decide(
    policy: Policy, weights: Tree, context: Context, due: Tensor, manner: Manner, key: Tensor
) -> tuple[Tensor, Tensor]:
    """An upper level's choice and its memory. Its network runs only if some row is `due`."""

    def think() -> tuple[Tensor, Tensor]:
        distribution, memory = policy.step(weights, context)
        choice = distribution.mode() if manner.deterministic else distribution.sample(key)
        return choice, where(due, memory, context.memory)

    return tf.cond(tf.reduce_any(due), think, lambda: (context.previous, context.memory))


def follows_on(batch: Batch) -> Tensor:
    """[T, N]: whether the next row is the next step of the same episode."""
    next_is_valid = tf.concat([batch.valid[1:], tf.zeros_like(batch.valid[:1])], 0)
    return next_is_valid & ~batch.ended


def _context(
    depth: int, seen: Tree, starts: Tensor, latents: Sequence[Latent], memories: Sequence[Tensor]
) -> Context:
    above = latents[depth] if depth < len(latents) else None
    return Context(
        seen,
        starts,
        latent=above.value if above else None,
        previous=latents[depth - 1].previous if depth else None,
        memory=memories[depth] if memories else None,
        clock=above.clock if above else None,
    )
