"""Takes a run from its last checkpoint to its end: the loop, with its logs and checkpoints."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from functools import partial
from typing import Any

import numpy as np

from hgail.core import random
from hgail.core.backend import on_device
from hgail.core.batch import Expert
from hgail.core.phases import recorded_phases
from hgail.core.program import to_numpy, to_tensors
from hgail.data.spaces import zeros
from hgail.data.tree import Tree, leaves
from hgail.envs.recipe import LAST_RESORT_LIMIT
from hgail.errors import RunError, exit_as_error, with_user_line
from hgail.hierarchy.build import build_hierarchy
from hgail.hierarchy.closeness import DemonstrationDistance
from hgail.hierarchy.expert import labelled_expert
from hgail.hierarchy.level import Level
from hgail.hierarchy.loop import Loop
from hgail.hierarchy.state import (
    altered_by_hand,
    check_levels,
    stack_of,
    weights_of,
    with_iteration_limit,
    with_weights,
)
from hgail.hierarchy.statistics import check_column_names, episode_statistics, latent_statistics
from hgail.options.options import Options
from hgail.runs import first_state
from hgail.runs.agent import Agent
from hgail.runs.callbacks import Report, build_callbacks
from hgail.runs.checkpoints import Checkpoints, like
from hgail.runs.display import say
from hgail.runs.early_stopping import EarlyStopping, Trials, with_noise
from hgail.runs.folder import Run, resume_command
from hgail.runs.logs import Logs
from hgail.runs.prepare import Skills
from hgail.runs.signals import Terminated, deferred_signals, sigterm_deadline, stopping_on_sigterm
from hgail.runs.task import Task, learns_from_demonstrations
from hgail.runs.transfer import check_source
from hgail.sampling.episodes import tally
from hgail.sampling.factory import make_sampler
from hgail.sampling.sampler import Sampler

# A GPU is used for observations this large, or this many multiplications in a pass over a batch.
_LARGE_OBSERVATION, _LARGE_PASS = 4096, 1e10


class Trainer:
    """Making one builds every part and touches no file, so it also checks a run's settings.

    `levels` replace those that the options build. A run that `starts` has no checkpoint yet.
    """

    def __init__(
        self, options: Options, task: Task, levels: Sequence[Level] | None, starts: bool = True
    ) -> None:
        built = build_hierarchy(options, task.env or task.spec, demonstrations=task.demonstrations)
        self.options, self.task, self.levels = options, task, built if levels is None else levels
        check_levels(self.levels)
        self.by_hand = altered_by_hand(levels, built) if levels else None
        self.stack = stack_of(self.levels)
        self.callbacks = build_callbacks(options, task.env)
        self.early_stopping: EarlyStopping | None = None
        self._save_last_iteration: Callable[[], None] = lambda: None
        self.fresh = first_state.random_state(options, task, self.levels)
        self.fresh["callbacks"] = {name: part.init() for name, part in self.callbacks.items()}
        if options.init_from and starts:
            check_source(options, task, self.levels, weights_of(self.fresh))
        work = options.batch_size * sum(map(np.size, leaves(weights_of(self.fresh))))
        observation = sum(map(np.size, leaves(zeros(task.spec.observation_space))))
        is_large = observation > _LARGE_OBSERVATION or work > _LARGE_PASS
        self.device = on_device(options.device, is_large)

    def train(self, run: Run, skills: Skills | None) -> Run:
        """Finish the run, and keep its status.json true. The caller holds its lock."""
        tell = partial(say, quiet=self.options.quiet)

        def rescue(cause: Terminated) -> None:
            self._save_last_iteration()
            _record_stop(run, cause)

        with stopping_on_sigterm(), self.device:
            try:
                with sigterm_deadline(rescue), _exit_is_failure():
                    tell(f"training {self.options.method} in {run}")
                    state = self._train(run, skills)
            except BaseException as error:
                _record_stop(run, error)
                tell(f"stopped. To go on from the last checkpoint: {resume_command(run.path)}")
                raise
        reason = state["stopped"] or f"{state['itr']} iterations are done"
        run.write_status("finished", reason)
        tell(f"finished: {reason}")
        return run

    def _train(self, run: Run, skills: Skills | None) -> Tree:
        options, env, checkpoints = self.options, self.task.env, Checkpoints(run.path)
        expert = self.task.expert(options)
        state = like(self.fresh, checkpoints.read_last_whole())
        if state is None:
            state = self._first_state(run, expert, skills)
            checkpoints.write(state, options.keep_checkpoints)
        state = with_iteration_limit(state, options.n_itr)

        with closing(Logs(run, options, self.levels, state["itr"])) as logs:
            if env is None or _is_over(state):
                return state
            shape = options.n_envs, options.rollout_length
            with closing(make_sampler(env, self.stack, *shape)) as sampler:
                loop = Loop(
                    self.levels,
                    sampler,
                    labelled_expert(expert, state),
                    options.seed,
                    options.n_itr,
                    options.warmup_itr or 0,
                    adapts_normalizer=not (
                        learns_from_demonstrations(options) or options.init_from
                    ),
                )
                state = self._guard_base_policy(state, sampler)
                return self._run_loop(run, loop, _with_episodes(state, loop), logs)

    def _first_state(self, run: Run, expert: Expert | None, skills: Skills | None) -> Tree:
        if self.options.init_from:
            return first_state.inherit(self.options, self.levels, self.fresh, expert)
        if expert is None or skills is None:
            return self.fresh
        state, findings = first_state.clone(self.options, self.stack, self.fresh, expert, skills)
        run.write_variant(run.variant | {"meta_warm_start": findings})
        return state

    def _guard_base_policy(self, state: Tree, sampler: Sampler) -> Tree:
        """Choose its exploration noise and, if imitation is the only aim, set up early stopping."""
        options, demos = self.options, self.task.demonstrations
        rewards = {name for level in self.levels for name in level.reward_handler.terms}
        if not (self.stack.base and demos and rewards):
            return state
        distance = DemonstrationDistance(
            demos, self.stack.spec.observation_space, state["normalizer"]
        )
        trials, tell = Trials(sampler, distance, options.seed), partial(say, quiet=options.quiet)
        is_frozen = self.levels[0].is_done_by(0)
        trials.starts *= not is_frozen
        if rewards - {"recognition"} == {"critic"}:
            length = min(self.stack.spec.horizon or distance.step_limit, LAST_RESORT_LIMIT)
            stops = "n_itr" not in options.given
            self.early_stopping = EarlyStopping(
                trials, tell, options.warmup_itr or 0, stops, length
            )
        if state["itr"]:
            return state
        distances = trials.play(state)
        if self.early_stopping:
            state, distances = self.early_stopping.init(state, distances)
            if self.early_stopping.has_nothing_to_gain(state):
                return state
        if "init_log_std" not in options.given and not is_frozen:
            std = trials.bearable_noise(state, distances)
            tell(f"the policy can bear exploration noise of {std:g} times its actions' spread")
            state = with_noise(state, std)
        return state

    def _run_loop(self, run: Run, loop: Loop, state: Tree, logs: Logs) -> Tree:
        checkpoints, saved_at = Checkpoints(run.path), time.monotonic()
        writing = threading.Lock()  # `sigterm_deadline` saves from another thread.

        def save() -> None:
            with writing:
                kept = state if loop.sampler.holds_all_state else state | {"sampler": None}
                if kept["itr"] not in checkpoints.iterations:
                    logs.sync()
                    checkpoints.write(kept, self.options.keep_checkpoints)
                if kept["itr"] == self.options.pretrain_itr:
                    checkpoints.make_warm_start(kept["itr"])

        self._save_last_iteration = save
        with deferred_signals() as signalled:
            while not _is_over(state):
                try:
                    state = self._iterate(run, loop, state, logs)
                except BaseException as error:
                    with suppress(Exception):  # The first error is the one to report.
                        save()
                    if isinstance(error, Exception | SystemExit) and (stop := signalled()):
                        raise stop from error  # The signal has also ended a simulator's process.
                    raise
                stop, pretrained = signalled(), state["itr"] == self.options.pretrain_itr
                due = time.monotonic() - saved_at >= self.options.checkpoint_every
                if stop or due or pretrained or _is_over(state):
                    save()
                    saved_at = time.monotonic()
                if stop and not _is_over(state):
                    raise stop
        return state

    def _iterate(self, run: Run, loop: Loop, before: Tree, logs: Logs) -> Tree:
        started = time.perf_counter()
        loop.sampler.set_iteration(before["itr"])
        with recorded_phases() if self.options.profile else nullcontext(()) as spans:
            state, batch, learned = loop.iterate(before)
        state["episodes"], endings = tally(state["episodes"], batch)
        state["env_steps"] += int(np.count_nonzero(to_numpy(batch.valid)))
        metrics = {"Iteration": before["itr"], "EnvSteps": state["env_steps"]}
        summarize = self.task.env.hook("summarize") if self.task.env else None
        metrics |= episode_statistics(endings, summarize)
        metrics |= check_column_names(learned, "The algo") | latent_statistics(self.stack, batch)
        metrics = _as_numbers(metrics)
        _require_finite_weights(loop.levels, state)

        if self.early_stopping:  # First, so that the last callbacks see the policy that is kept.
            state, distances = self.early_stopping.update(before, state, batch)
            metrics |= distances
        agent = Agent(self.stack, weights_of(state), self.options.seed, self.options)
        report = Report(before["itr"], metrics, batch, endings, agent, run, loop.sampler)
        report.stop, report.restarts_episodes = (
            state["stopped"],
            "distance/deterministic" in metrics,
        )
        state["callbacks"] = {
            name: callback.update(state["callbacks"].get(name), report)
            for name, callback in self.callbacks.items()
        }
        state["stopped"] = report.stop
        if report.restarts_episodes and not loop.sampler.holds_all_state:
            # An evaluation has used the environments, so the episodes under way are lost.
            state = _with_episodes(state | {"sampler": None}, loop)
        seconds = time.perf_counter() - started
        state["seconds"] += seconds
        times = {"ItrTime": seconds, "Time": state["seconds"]}
        logs.append(_as_numbers(report.metrics) | times, spans)
        return state


@contextmanager
def _exit_is_failure() -> Iterator[None]:
    try:
        yield
    except SystemExit as error:
        raise exit_as_error("A part of the run", error) from error


def _record_stop(run: Run, error: BaseException) -> None:
    cause = str(error) or type(error).__name__
    with suppress(OSError):  # The cause may be a full disk.
        if isinstance(error, KeyboardInterrupt | Terminated):
            run.write_status("interrupted", cause)
        else:
            run.write_status("failed", with_user_line(cause, error))


def _with_episodes(state: Tree, loop: Loop) -> Tree:
    """Episodes go on if the state holds them, and otherwise start from seeds not yet used."""
    fresh = loop.sampler.start(random.stream(loop.seed, "episodes", state["itr"]))
    state = with_weights(state, to_tensors(weights_of(state)))
    if state["sampler"] is None:
        return state | {"sampler": fresh, "episodes": None}
    return state | {"sampler": like(fresh, state["sampler"])}


def _require_finite_weights(levels: Sequence[Level], state: Tree) -> None:
    """Check them before they can replace a good checkpoint, or make the environment fail."""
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
        except TypeError, ValueError:
            found = f"of shape {np.shape(value)}" if np.shape(value) else repr(value)
            raise RunError(f"The metric {name!r} is {found}, but must be one number.") from None
    return numbers


def _is_over(state: Tree) -> bool:
    return bool(state["stopped"]) or state["itr"] >= state["n_itr"]
