"""Running the trials of a grid or a search on a pool of workers, and displaying their progress."""

import math
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress

from tqdm import tqdm

from hgail.errors import InputError
from hgail.runs.display import say
from hgail.runs.folder import Run, is_taken
from hgail.suite.sweep.jobs import Outcome
from hgail.suite.sweep.pool import Event, Pool
from hgail.suite.sweep.search import Search
from hgail.suite.sweep.trials import Planner, Trial, as_planned, identity, label
from hgail.suite.sweep.values import Point

Failures = dict[str, str]  # The error message of each failed trial, by name.
_SECONDS_BETWEEN_LINES = 30.0


class Display:
    """Shows a bar on a terminal, and lines elsewhere. Running trials count fractionally."""

    def __init__(self, total: int, done: int, quiet: bool) -> None:
        self.total, self.done, self.failed, self.quiet = total, done, 0, quiet
        self._shares: dict[str, float] = {}
        self._live, self._last_line = sys.stderr.isatty() and not quiet, time.monotonic()
        self._bar = tqdm(
            total=total,
            initial=done,
            desc=f"{done}/{total} trials",
            bar_format="{percentage:3.0f}%|{bar}| {desc}, {remaining} left",
            dynamic_ncols=True,
            miniters=0,
            smoothing=0,
            disable=not self._live or done == total,
        )

    def show(self, event: Event) -> None:
        name, update = event.trial.name, event.update
        if isinstance(update, str):
            say(f"{name} {update}", self.quiet)
        elif not isinstance(update, Outcome):
            self._shares[name] = min(1.0, update / max(1, event.trial.variant["n_itr"]))
        else:
            self._shares.pop(name, None)
            self.done, self.failed = self.done + 1, self.failed + bool(update.error)
            ending = f"failed: {update.error}" if update.error else "finished"
            self._line(f"[{self.done}/{self.total}] {name} {ending}", also_live=bool(update.error))
        counts = f"{self.done}/{self.total} trials, {len(self._shares)} running"
        if self.failed:
            counts += f", {self.failed} failed"
        progress = min(self.total, self.done + sum(self._shares.values()))
        self._bar.set_description_str(counts, refresh=False)
        self._bar.update(progress - self._bar.n)
        if time.monotonic() - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._line(f"{progress / self.total:.0%} done: {counts}")

    def close(self) -> None:
        self._bar.close()

    def _line(self, text: str, also_live: bool = False) -> None:
        say(text, self.quiet or (self._live and not also_live))
        self._last_line = time.monotonic()


def check_all(pool: Pool, trials: Sequence[Trial]) -> None:
    """Validate each unfinished setting by building its hierarchy. Training reports crashes."""
    one_for_each: dict[str, Trial] = {}
    for trial in trials:
        if trial.state != "finished":
            one_for_each.setdefault(repr(trial.variant | {"seed": 0}), trial)
    for trial in one_for_each.values():
        pool.submit("check", trial)
    for trial, update in pool.events():
        if isinstance(update, Outcome) and update.refused:
            raise InputError(f"{trial.name}: {update.error} No trial was started.")


def train_grid(pool: Pool, planner: Planner, trials: Sequence[Trial]) -> Failures:
    planner.record(trials)
    left = [trial for trial in trials if trial.state != "finished"]
    # Train seed by seed, so that an interrupted sweep has results for every setting.
    order = {seed: index for index, seed in enumerate(planner.sweep.seeds)}
    for trial in sorted(left, key=lambda trial: order[trial.variant["seed"]]):
        pool.submit("train", trial)
    failures: Failures = {}
    with closing(Display(len(trials), len(trials) - len(left), planner.sweep.quiet)) as display:
        for index, trial in enumerate(_completed_trials(pool, display, failures)):
            if index == 0 and trial.name not in failures:
                _warn_of_a_missing_column(trial, planner.sweep.rank_by)
    return failures


def train_search(pool: Pool, planner: Planner, search: Search) -> tuple[list[Trial], Failures]:
    """Run a search, proposing a new setting whenever a worker would otherwise be idle."""
    from hgail.suite.sweep.summary import score

    sweep, failures = planner.sweep, Failures()
    settings: list[list[Trial]] = []
    scores: list[float | None] = []
    running: set[str] = set()

    def launch(point: Point) -> None:
        try:
            trials = planner.plan([point])
        except InputError as error:  # Individually valid values can be invalid in combination.
            trials, failures[label(point)] = [], str(error)
        planner.record(trials)
        settings.append(trials)
        scores.append(None)
        for trial in trials:
            if trial.state == "finished":
                display.done += 1
            elif trial.name not in running:
                running.add(trial.name)
                pool.submit("train", trial)

    def fill_the_pool() -> None:
        while pool.unfinished < pool.size and len(settings) < sweep.n_trials:
            for index, trials in enumerate(settings):
                names = {trial.name for trial in trials}
                if scores[index] is None and not names & running:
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
        for trial in _completed_trials(pool, display, failures):
            running.remove(trial.name)
            fill_the_pool()
    return [trial for trials in settings for trial in trials], failures


def _completed_trials(pool: Pool, display: Display, failures: Failures) -> Iterator[Trial]:
    """Yield each trial as it ends, after adding it to `failures` if it failed."""
    for trial, update in pool.events():
        if isinstance(update, Outcome):
            update = _verify_outcome(trial, update)
        display.show(Event(trial, update))
        if isinstance(update, Outcome):
            if update.error:
                failures[trial.name] = update.error
                _record_failure(trial, update)
            else:
                (trial.folder / "error.txt").unlink(missing_ok=True)
            yield trial


def _verify_outcome(trial: Trial, outcome: Outcome) -> Outcome:
    if outcome.error:
        return outcome
    if identity(as_planned(Run(trial.folder).variant, trial.variant)) == identity(trial.variant):
        return outcome
    return Outcome(
        "The trained settings differ from the planned ones. Either a file changed during the "
        "sweep, or the machine has different code."
    )


def _record_failure(trial: Trial, outcome: Outcome) -> None:
    """Record a failure for a worker that died, unless the disk is full or the run is locked."""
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
