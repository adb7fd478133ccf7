"""`hgail sweep`: plan the trials, train them and print the ranking."""

import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import TYPE_CHECKING, Any

from hgail.errors import InputError, RunError
from hgail.options.machine import available_cores
from hgail.runs.display import say
from hgail.runs.files import locked
from hgail.runs.folder import Run
from hgail.runs.signals import Terminated, stopping_on_sigterm
from hgail.runs.train import train
from hgail.runs.user_data import changed_data
from hgail.suite.sweep.cluster import RaySlot, connect
from hgail.suite.sweep.dispatch import Failures, check_all, train_grid, train_search
from hgail.suite.sweep.pool import LocalSlot, Pool, Slot
from hgail.suite.sweep.request import Sweep, sweep_of_arguments
from hgail.suite.sweep.search import Search
from hgail.suite.sweep.trials import Planner, Trial
from hgail.suite.sweep.values import extremes

if TYPE_CHECKING:
    import pandas as pd

_MAX_FAILURES_SHOWN = 10


def sweep(file: str | os.PathLike[str] | None = None, **flags: Any) -> "pd.DataFrame | None":
    """Run `hgail sweep` with flags such as `grid={"discount": [0.9, 0.99]}, seeds=range(3)`.

    Returns the ranking, or None for a dry run or a single `trial_index`.
    """
    import pandas as pd

    asked = sweep_of_arguments(file, flags)
    run_sweep(asked)
    ranks = not asked.dry_run and asked.trial_index is None
    return pd.read_csv(asked.folder / "summary.csv") if ranks else None


def run_sweep(sweep: Sweep) -> None:
    planner, search = Planner(sweep), Search(sweep) if sweep.search else None
    # A search's trials are not known yet, so validate the bounds of its ranges instead.
    trials = Planner(sweep).plan(extremes(sweep.search)) if search else planner.plan(sweep.points)
    _warn_of_changed_data(sweep)
    if sweep.dry_run:
        with closing(Pool([LocalSlot(1)])) as pool:
            check_all(pool, trials)
        print(_format_trials(planner.plan(search.points) if search else trials), end="")
        say(_describe_plan(sweep, trials), sweep.quiet)
    elif sweep.trial_index is not None:
        _train_one(planner, trials, sweep.trial_index)
    else:
        _train_all(planner, trials, search)


def allocate_cores(cores: int, trials: int, workers: int | None, threads: int) -> tuple[int, int]:
    """The number of workers and of threads per worker. `threads` is 0 if it was not given."""
    count = min(trials, workers or max(1, cores // max(1, threads)))
    # Threads never depend on the number of trials left, so that added seeds are comparable.
    return count, threads or (max(1, cores // workers) if workers else 1)


def _warn_of_changed_data(sweep: Sweep) -> None:
    begun = (Run(file.parent).variant for file in sweep.folder.glob("[!.]*/variant.json"))
    for path in changed_data(begun):
        warnings.warn(
            f"{path} has changed since trials in {sweep.folder} began with it. They are reused. "
            "To train them anew, choose another --exp_name.",
            stacklevel=1,
        )


def _train_one(planner: Planner, trials: Sequence[Trial], index: int) -> None:
    if index >= len(trials):
        raise InputError(f"--trial_index is {index}, but the trials are 0 to {len(trials) - 1}.")
    trial = trials[index]
    planner.record(trials)
    print(train(**trial.arguments(available_cores())))


def _train_all(planner: Planner, trials: list[Trial], search: Search | None) -> None:
    sweep = planner.sweep
    left = sum(trial.state != "finished" for trial in trials)
    wanted = sweep.n_trials * len(sweep.seeds) if search else left
    with stopping_on_sigterm(), _pool(sweep, trials, wanted) as pool, ExitStack() as stack:
        say(_describe_plan(sweep, trials), sweep.quiet)
        try:
            check_all(pool, trials)
            planner.record([])
            refusal = f"Another sweep is running in {sweep.folder}. Stop it first."
            stack.enter_context(locked(sweep.folder / ".lock", refusal))
            if search:
                trials, failures = train_search(pool, planner, search)
            else:
                failures = train_grid(pool, planner, trials)
        except KeyboardInterrupt, Terminated:
            say("stopping at a checkpoint. To resume, run the same command again.", sweep.quiet)
            raise
        pool.stop()  # The workers exit while the table is built.
        _report(planner, trials, failures)


@contextmanager
def _pool(sweep: Sweep, trials: Sequence[Trial], wanted: int) -> Iterator[Pool]:
    """Start a pool with enough workers for `wanted` trials."""
    most = max(trial.given.get("threads") or 0 for trial in trials)
    slots: list[Slot]
    with ExitStack() as stack:
        if sweep.ray_address is not None and wanted:
            ray = stack.enter_context(connect(sweep.ray_address))
            cores = int(ray.cluster_resources().get("CPU", 0))
            largest = max(n["Resources"].get("CPU", 0) for n in ray.nodes() if n["Alive"])
            if largest < max(1, most) and not sweep.workers:
                raise InputError(
                    f"No node of the cluster has {max(1, most)} CPUs for a trial. If such nodes "
                    "start on demand, say how many trials to run at a time with --workers."
                )
            count, threads = allocate_cores(cores, wanted, sweep.workers, most or 1)
            slots = [RaySlot(ray, threads) for _ in range(count)]
        else:
            cores = available_cores()
            count, threads = allocate_cores(cores, wanted, sweep.workers, most)
            if count > 1 and count * threads > cores:
                say(f"{count} workers of {threads} threads will compete for {cores} cores.")
            slots = [LocalSlot(threads) for _ in range(count)]
        yield stack.enter_context(closing(Pool(slots)))


def _describe_plan(sweep: Sweep, trials: Sequence[Trial]) -> str:
    if sweep.search:
        return (
            f"a search of {sweep.n_trials} settings by {len(sweep.seeds)} seeds in {sweep.folder}"
        )
    states = [trial.state for trial in trials]
    finished, new = states.count("finished"), states.count("new")
    counts = f"{finished} finished, {len(trials) - finished - new} to resume, {new} new"
    repeats = len(sweep.points) * len(sweep.seeds) - len(trials)
    if repeats:
        counts += f". {repeats} more would only repeat them"
    return f"{len(trials)} trial{'s' * (len(trials) > 1)} in {sweep.folder}: {counts}"


def _format_trials(trials: Sequence[Trial]) -> str:
    return "".join(f"{i:<5} {trial.state:<12} {trial.name}\n" for i, trial in enumerate(trials))


def _report(planner: Planner, trials: Sequence[Trial], failures: Failures) -> None:
    from hgail.suite.sweep.summary import summarize

    sweep = planner.sweep
    if others := planner.others(trials):
        say(
            f"{sweep.folder} also holds {len(others)} trials with other settings or files, such as "
            f"{others[0]}. They were not reused, and are not in the table."
        )
    try:
        print(summarize(sweep, trials, failures), end="")
    except InputError:
        if not failures:  # Otherwise the failures explain why there is nothing to rank.
            raise
    if failures:
        lines = [f"\n  {name}: {why}" for name, why in failures.items()][:_MAX_FAILURES_SHOWN]
        raise RunError(
            f"{len(failures)} of the trials failed. The same command resumes them.{''.join(lines)}"
        )
