"""Takes a run from its last checkpoint to its end: the loop, with its logs and checkpoints."""

import time
from collections.abc import Sequence
from contextlib import closing, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from hgail.core.backend import on_device
from hgail.core.batch import Expert
from hgail.core.phases import recorded_phases
from hgail.core.program import to_numpy
from hgail.data.spaces import zeros
from hgail.data.tree import Tree, leaves
from hgail.errors import RunError
from hgail.hierarchy.build import build_hierarchy
from hgail.hierarchy.closeness import DemonstrationDistance
from hgail.hierarchy.level import Level
from hgail.hierarchy.loop import Loop
from hgail.hierarchy.state import stack_of, weights_of
from hgail.hierarchy.statistics import beside_own_columns, episode_statistics, latent_statistics
from hgail.options.options import Options
from hgail.runs import starting
from hgail.runs.agent import Agent
from hgail.runs.callbacks import Report, build_callbacks
from hgail.runs.checkpoints import Checkpoints, like
from hgail.runs.display import say
from hgail.runs.early_stopping import EarlyStopping, Trials, with_noise
from hgail.runs.folder import Run
from hgail.runs.logbook import Logbook
from hgail.runs.signals import deferred_signals
from hgail.runs.task import Task, learns_from_demonstrations
from hgail.sampling.choosing import make_sampler
from hgail.sampling.episodes import tally
from hgail.sampling.sampler import Sampler

# A GPU is taken for observations this large, or this many multiplications in a pass over a batch.
_LARGE_OBSERVATION, _LARGE_PASS = 4096, 1e10


class Trainer:
    """Making one builds every part and touches no file, so it also checks a run's settings."""

    def __init__(
        self, options: Options, task: Task, levels: Sequence[Level], given_levels: bool = False
    ) -> None:
        self.options, self.task, self.levels = options, task, levels
        self.chooses_k = options.chooses_k and not given_levels
        self.stack = stack_of(levels)
        self.stopping: EarlyStopping | None = None
        self.callbacks = build_callbacks(options, task.env)
        self.fresh = starting.fresh_state(options, task, levels)
        self.fresh["callbacks"] = {name: part.init() for name, part in self.callbacks.items()}
        work = options.batch_size * sum(map(np.size, leaves(weights_of(self.fresh))))
        observation = sum(map(np.size, leaves(zeros(task.spec.observation_space))))
        self.device = on_device(
            options.device, observation > _LARGE_OBSERVATION or work > _LARGE_PASS
        )

    def train(self, run: Run) -> str:
        """Train until the run is finished, and return why it is."""
        options, checkpoints = self.options, Checkpoints(run.path)
        with self.device:
            expert = starting.expert_of(options, self.task)
            state = like(self.fresh, checkpoints.read_last_whole())
            if state is None:
                state = self._first_state(run, expert)
                checkpoints.write(state, options.keep_checkpoints)
            state = starting.lasting(state, options.n_itr)
            with closing(Logbook(run, options, self.levels, state["itr"])) as log:
                if self.task.env is not None and not _is_over(state):
                    shape = options.n_envs, options.rollout_length
                    with closing(make_sampler(self.task.env, self.stack, *shape)) as sampler:
                        own_units = learns_from_demonstrations(options) or options.init_from
                        loop = Loop(
                            self.levels,
                            sampler,
                            starting.labelled(expert, state),
                            options.seed,
                            options.n_itr,
                            options.warmup_itr or 0,
                            adapts_normalizer=not own_units,
                        )
                        state = self._guard_the_clone(state, sampler)
                        state = starting.with_episodes(state, sampler, options.seed)
                        state = self._to_the_end(run, loop, state, log)
        return state["stopped"] or f"{state['itr']} iterations are done"

    def _guard_the_clone(self, state: Tree, sampler: Sampler) -> Tree:
        """Choose a base policy's exploration noise, and if imitation is the only aim, guard it."""
        options, demos = self.options, self.task.demonstrations
        rewards = {name for level in self.levels for name in level.reward_handler.terms}
        if not (self.stack.base and demos and rewards):
            return state
        space, tell = self.task.spec.observation_space, partial(say, quiet=options.quiet)
        trials = Trials(
            sampler, DemonstrationDistance(demos, space, state["normalizer"]), options.seed
        )
        if rewards - {"recognition"} == {"critic"}:
            self.stopping = EarlyStopping(
                trials, tell, options.warmup_itr or 0, "n_itr" not in options.given
            )
        if state["itr"]:
            return state
        distances = trials.play(state)
        if "init_log_std" not in options.given:
            std = trials.bearable_noise(state, distances)
            tell(
                f"the policy can bear exploration noise of {std:g} times the spread of its actions"
            )
            state = with_noise(state, std)
        return self.stopping.init(state, distances) if self.stopping else state

    def _first_state(self, run: Run, expert: Expert | None) -> Tree:
        if self.options.init_from:
            return starting.inherited(self.options, self.stack, self.fresh, expert)
        if expert is None or not self.options.clones:
            return self.fresh
        started = time.perf_counter()
        found = starting.skills_of(self.options, self.stack, expert)
        if self.chooses_k and found[0].cued:
            self._decide_at_every_step(run)
        state = starting.cloned(self.options, self.stack, self.fresh, expert, found, run)
        return state | {"seconds": time.perf_counter() - started}

    def _decide_at_every_step(self, run: Run) -> None:
        """A skill that ends on a cue, such as arriving, would wait there for the next decision."""
        say("  the skills end on a cue in the state, so --scheduler_k is 1", self.options.quiet)
        self.options = replace(self.options, scheduler_k=[1])
        env, demos = self.task.env or self.task.spec, self.task.demonstrations
        self.levels = build_hierarchy(self.options, env, demonstrations=demos)
        self.stack = stack_of(self.levels)
        run.write_variant(run.variant | {"scheduler_k": [1]})

    def _to_the_end(self, run: Run, loop: Loop, state: Tree, log: Logbook) -> Tree:
        checkpoints, saved_at = Checkpoints(run.path), time.monotonic()
        with deferred_signals() as signalled:
            while not _is_over(state):
                state = self._iterate(run, loop, state, log)
                stop, due = (
                    signalled(),
                    time.monotonic() - saved_at >= self.options.checkpoint_every,
                )
                pretrained = state["itr"] == self.options.pretrain_itr
                if stop or due or pretrained or _is_over(state):
                    log.sync()
                    kept = state if loop.sampler.holds_all_state else state | {"sampler": None}
                    checkpoints.write(kept, self.options.keep_checkpoints)
                    saved_at = time.monotonic()
                if pretrained:
                    checkpoints.make_warm_start(state["itr"])
                if stop and not _is_over(state):
                    raise stop
        return state

    def _iterate(self, run: Run, loop: Loop, before: Tree, log: Logbook) -> Tree:
        started = time.perf_counter()
        loop.sampler.set_iteration(before["itr"])
        with recorded_phases() if self.options.profile else nullcontext(()) as spans:
            state, batch, learned = loop.iterate(before)
        state["episodes"], endings = tally(state["episodes"], batch)
        state["env_steps"] += int(np.count_nonzero(to_numpy(batch.valid)))
        metrics = {"Iteration": before["itr"], "EnvSteps": state["env_steps"]}
        summarize = self.task.env.hook("summarize") if self.task.env else None
        metrics |= episode_statistics(endings, summarize)
        metrics |= beside_own_columns(learned, "The algo") | latent_statistics(self.stack, batch)
        metrics = _as_numbers(metrics)
        _require_finite_weights(loop.levels, state)

        agent = Agent(self.stack, weights_of(state), self.options.seed)
        report = Report(before["itr"], metrics, batch, endings, agent, run)
        state["callbacks"] = {
            name: callback.update(state["callbacks"].get(name), report)
            for name, callback in self.callbacks.items()
        }
        state["stopped"] = report.stop
        if self.stopping and not report.stop:
            state, distances = self.stopping.update(state, batch)
            report.metrics |= distances
            if "distance/deterministic" in distances and not loop.sampler.holds_all_state:
                # The trials have used the environments, so the episodes under way are lost.
                state = starting.with_episodes(state | {"sampler": None}, loop.sampler, loop.seed)
        seconds = time.perf_counter() - started
        state["seconds"] += seconds
        times = {"ItrTime": seconds, "Time": state["seconds"]}
        log.append(_as_numbers(report.metrics) | times, spans)
        return state


def _require_finite_weights(levels: Sequence[Level], state: Tree) -> None:
    """Before they can take the place of a good checkpoint, or the environment is blamed."""
    for level, weights in zip(levels, to_numpy(weights_of(state)["policies"]), strict=True):
        if not all(np.isfinite(array).all() for array in leaves(weights)):
            raise RunError(
                f"{level.algo_name} left the policy with weights that are not finite, in "
                f"iteration {state['itr']}."
            )


def _as_numbers(metrics: dict[str, Any]) -> dict[str, float]:
    numbers = {}
    for name, value in metrics.items():
        try:
            numbers[name] = float(value)
        except (TypeError, ValueError):
            found = f"of shape {np.shape(value)}" if np.shape(value) else repr(value)
            raise RunError(f"The metric {name!r} is {found}, but must be one number.") from None
    return numbers


def _is_over(state: Tree) -> bool:
    return bool(state["stopped"]) or state["itr"] >= state["n_itr"]
