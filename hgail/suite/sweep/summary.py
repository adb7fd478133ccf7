"""The ranking of a sweep's settings, as a printed table and as summary.csv."""

from collections.abc import Collection, Sequence

import pandas as pd

from hgail.runs.files import replacing
from hgail.suite.folders import RunRecord, check_columns, find_runs
from hgail.suite.groups import caveats, group_runs
from hgail.suite.scores import Scoring, score_frame, score_table
from hgail.suite.settings import flatten
from hgail.suite.sweep.request import Sweep
from hgail.suite.sweep.trials import Trial
from hgail.suite.tables import format_table

_TRUE_REWARD_SUFFIXES = ("Return", "_return", "reward/environment", "success_rate")


def score(trials: Sequence[Trial], column: str) -> float:
    """The mean score of one setting's finished trials, as shown in the table."""
    runs = find_runs([trial.folder for trial in trials], [column])
    if column not in runs[0].columns:
        check_columns(runs, [column])
    return sum(Scoring().of_run(run, column) for run in runs) / len(runs)


def summarize(sweep: Sweep, trials: Sequence[Trial], failed: Collection[str] = ()) -> str:
    """Write summary.csv, and return the table. `failed` names the trials that just failed.

    A setting with an unfinished trial ranks after all others, since its score is from a shorter
    run or from the surviving seeds only.
    """
    column, scoring = sweep.rank_by, Scoring()
    runs = _runs(sweep, trials)
    check_columns(runs, [column])
    swept = [flag for flag in (*sweep.grid, *sweep.search) if flag in flatten(runs[0].variant)]
    groups = group_runs(runs, by=swept)
    frame = score_frame(groups, [column], scoring)
    order = frame[column].sort_values(ascending=sweep.minimize, kind="stable").index
    incomplete = [
        any(run.state != "finished" or run.folder.name in failed for run in group.runs)
        for group in groups
    ]
    order = sorted(order, key=incomplete.__getitem__)

    def add_ranks(table: pd.DataFrame) -> pd.DataFrame:
        table = table.loc[order]
        table.insert(0, "rank", range(1, len(table) + 1))
        return table

    frame["trials"] = [" ".join(run.folder.name for run in group.runs) for group in groups]
    with replacing(sweep.folder / "summary.csv") as file:
        file.write(format_table(add_ranks(frame), "csv").encode())

    notes = [f"Ranked by {column}, {'lowest' if sweep.minimize else 'highest'} first. {scoring}"]
    if column.endswith(_TRUE_REWARD_SUFFIXES):
        notes.append("The environment's true reward chose this order.")
    if any(incomplete):
        notes.append("Settings with a failed or unfinished trial rank last.")
    notes += caveats(groups)
    return format_table(
        add_ranks(score_table(groups, [column], scoring)), "markdown", "\n".join(notes)
    )


def _runs(sweep: Sweep, trials: Sequence[Trial]) -> list[RunRecord]:
    """Read these trials' runs, ignoring any others in the sweep's folder."""
    names = {trial.name for trial in trials}
    return [run for run in find_runs([sweep.folder], [sweep.rank_by]) if run.folder.name in names]
