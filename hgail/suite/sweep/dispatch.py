"""Seeing trials through a pool: those of a grid, or those that a search proposes as it goes."""

import math
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress

from hgail.errors import InputError
from hgail.runs.display import say
from hgail.runs.folder import Run, is_taken
from hgail.suite.sweep.display import Display
from hgail.suite.sweep.jobs import Outcome
from hgail.suite.sweep.pool import Event, Pool
from hgail.suite.sweep.search import Search
from hgail.suite.sweep.trials import Planner, Trial, as_planned, identity, label
from hgail.suite.sweep.values import Point

Failures = dict[str, str]  # Why, by the trial's name.


def check_all(pool: Pool, trials: Sequence[Trial]) -> None:
    """Build every part of each setting that has trials left. A crash is for training to report."""
    one_for_each: dict[str, Trial] = {}
    for trial in trials:
        if trial.state != "finished":
            one_for_each.setdefault(repr(trial.variant | {"seed": 0}), trial)
    for trial in one_for_each.values():
        pool.submit("check", trial)
    for trial, news in pool.events():
        if isinstance(news, Outcome) and news.refused:
            raise InputError(f"{trial.name}: {news.error} No trial was started.")


def train_grid(pool: Pool, planner: Planner, trials: Sequence[Trial]) -> Failures:
    planner.record(trials)
    left = [trial for trial in trials if trial.state != "finished"]
    # Seed by seed, so that a sweep that is cut short has something to say of every setting.
    order = {seed: index for index, seed in enumerate(planner.sweep.seeds)}
    for trial in sorted(left, key=lambda trial: order[trial.variant["seed"]]):
        pool.submit("train", trial)
    failures: Failures = {}
    with closing(Display(len(trials), len(trials) - len(left), planner.sweep.quiet)) as display:
        for index, trial in enumerate(_ended(pool, display, failures)):
            if index == 0 and trial.name not in failures:
                _warn_of_a_missing_column(trial, planner.sweep.rank_by)
    return failures


def train_search(pool: Pool, planner: Planner, search: Search) -> tuple[list[Trial], Failures]:
    """A new setting is proposed whenever a slot would otherwise be idle."""
    from hgail.suite.sweep.summary import score

    sweep, failures = planner.sweep, Failures()
    settings: list[list[Trial]] = []
    scores: list[float | None] = []
    under_way: set[str] = set()

    def launch(point: Point) -> None:
        try:
            trials = planner.plan([point])
        except InputError as error:  # Values that are each allowed may not be so together.
            trials, failures[label(point)] = [], str(error)
        planner.record(trials)
        settings.append(trials)
        scores.append(None)
        for trial in trials:
            if trial.state == "finished":
                display.done += 1
            elif trial.name not in under_way:
                under_way.add(trial.name)
                pool.submit("train", trial)

    def fill_the_pool() -> None:
        while pool.unfinished < pool.size and len(settings) < sweep.n_trials:
            for index, trials in enumerate(settings):
                names = {trial.name for trial in trials}
                if scores[index] is None and not names & under_way:
                    failed = not names or names & failures.keys()
                    scores[index] = math.nan if failed else score(trials, sweep.rank_by)
            if (point := search.propose(scores)) is None:
                return
            launch(point)

    total = max(sweep.n_trials, len(search.points)) * len(sweep.seeds)
    with closing(Display(total, 0, sweep.quiet)) as display:
        for point in search.points:
            launch(point)
        fill_the_pool()
        for trial in _ended(pool, display, failures):
            under_way.remove(trial.name)
            fill_the_pool()
    return [trial for trials in settings for trial in trials], failures


def _ended(pool: Pool, display: Display, failures: Failures) -> Iterator[Trial]:
    """Each trial as it ends. Any that failed is added to `failures` first."""
    for trial, news in pool.events():
        if isinstance(news, Outcome):
            news = _verified(trial, news)
        display.show(Event(trial, news))
        if isinstance(news, Outcome):
            if news.error:
                failures[trial.name] = news.error
                _record_failure(trial, news)
            else:
                (trial.folder / "error.txt").unlink(missing_ok=True)
            yield trial


def _verified(trial: Trial, outcome: Outcome) -> Outcome:
    if outcome.error:
        return outcome
    if identity(as_planned(Run(trial.folder).variant, trial.variant)) == identity(trial.variant):
        return outcome
    return Outcome(
        "What it trained is not what was planned: a file changed during the sweep, or the machine "
        "has other code."
    )


def _record_failure(trial: Trial, outcome: Outcome) -> None:
    """A process that died could not. The disk may be full, or another process may have the run."""
    run = Run(trial.folder)
    if is_taken(run.path):
        with suppress(OSError, InputError), run.locked():
            if run.status["state"] == "running":
                run.write_status("failed", outcome.error or "")
            (run.path / "error.txt").write_text(outcome.details or f"{outcome.error}\n", "utf-8")


def _warn_of_a_missing_column(trial: Trial, column: str) -> None:
    with (trial.folder / "progress.csv").open(encoding="utf-8") as file:
        columns = file.readline().strip().split(",")
    if column not in columns:
        say(f"{trial.name} has no column {column} to rank by. It has: {', '.join(columns)}.")
