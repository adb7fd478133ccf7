"""Find the runs under some folders, and read what each has recorded so far."""

import io
import os
import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hgail.errors import InputError, did_you_mean
from hgail.runs.files import read_json
from hgail.suite.settings import (
    Settings,
    experiment_name,
    flatten,
    settings_of,
    taken_from_environment,
)

PENDING = "not started"  # The trial is listed in a sweep but has no folder yet.
UNKNOWN = "unknown"  # rllab and garage don't record how a run ended.
AXES = ("Iteration", "EnvSteps", "Time")

Folders = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
# The names that garage and some rllab algorithms use for hgail's columns.
OTHER_NAMES = {
    "Iteration": ("Evaluation/Iteration", "Average/Iteration", "Epoch"),
    "EnvSteps": ("TotalEnvSteps",),
    "AverageReturn": ("Evaluation/AverageReturn", "Average/AverageReturn"),
    "StdReturn": ("Evaluation/StdReturn", "Average/StdReturn"),
}


@dataclass(frozen=True, eq=False)
class RunRecord:
    """One launched run, which may have logged nothing yet."""

    folder: Path
    variant: dict[str, Any]
    settings: Settings
    given: frozenset[str]  # The options that the user set explicitly.
    state: str  # running, finished, interrupted, failed, PENDING or UNKNOWN
    reason: str
    progress: pd.DataFrame
    columns: tuple[str, ...]  # All columns of the file, even if `progress` keeps only some.

    @property
    def seed(self) -> Any:
        return self.variant.get("seed")

    def values(self, column: str) -> np.ndarray:
        """A column as floats, [iterations], with NaN wherever no finite number was logged."""
        if column not in self.progress:
            return np.full(len(self.progress), np.nan)
        try:
            values = self.progress[column].to_numpy(dtype=float, na_value=np.nan)
        except ValueError as error:
            raise InputError(
                f"The column {column} of {self.folder / 'progress.csv'} should hold only plain "
                f"numbers such as -1234.5, or empty cells: {error}."
            ) from error
        return np.where(np.isfinite(values), values, np.nan)


def flatten_folders(given: Iterable[Folders]) -> list[str | os.PathLike[str]]:
    """Flatten arguments that are each a folder or a collection of folders."""
    folders = [
        folder
        for item in given
        for folder in ([item] if isinstance(item, str | os.PathLike) else item)
    ]
    if not folders:
        raise InputError("No folder was given. Give a run's folder, or one holding runs.")
    return folders


def find_runs(
    folders: Iterable[str | os.PathLike[str]], columns: Collection[str] | None = None
) -> list[RunRecord]:
    """Find each run at or under `folders` once, including sweep trials that have not started.

    If `columns` is given, only those and `AXES` are kept from progress.csv, to save memory.
    """
    found: dict[Path, tuple[Path, dict[str, Any]]] = {}
    for root in (Path(folder).expanduser() for folder in folders):
        if not root.is_dir():
            raise InputError(f"{root} is not a folder. Give a run's folder, or one holding runs.")
        inside = {path.resolve(): (path, planned) for path, planned in _walk(root, set())}
        if not inside:
            raise InputError(
                f"Found no runs in {root}. A run is a folder with variant.json or progress.csv."
            )
        found = inside | found
    top = Path(os.path.commonpath([path.parent for path in found]))
    return [
        _read_run(*found[path], path.relative_to(top.parent), columns) for path in sorted(found)
    ]


def check_columns(runs: Sequence[RunRecord], columns: Iterable[str]) -> None:
    """Refuse a column for which no run has a number."""
    known = list(dict.fromkeys(name for run in runs for name in run.columns))
    for column in columns:
        if any(np.isfinite(run.values(column)).any() for run in runs):
            continue
        if column in known or not any(len(run.progress) for run in runs):
            raise InputError(
                f"No run has logged a value of {column} yet. "
                f"Wait, train for more iterations, or choose another of: {', '.join(known)}."
            )
        raise InputError(f"No run has the column {column}. {suggest_name(column, known)}")


def suggest_name(wrong: str, known: Sequence[str]) -> str:
    """Suggest a known name in place of an unknown one."""
    return did_you_mean(wrong, known, f"They have: {', '.join(known)}.")


def _walk(folder: Path, seen: set[Path]) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Yield each run's folder, with the variant that a sweep planned for it, if any."""
    if folder.resolve() in seen:  # Links are followed, and can form a loop.
        return
    seen.add(folder.resolve())
    if any((folder / name).is_file() for name in ("variant.json", "progress.csv")):
        yield folder, {}
        seen.add(folder.resolve() / "checkpoints")
    for child in sorted(folder.iterdir()):
        if not child.name.startswith(".") and child.is_dir():
            yield from _walk(child, seen)
    try:
        trials = _read_json(folder / "sweep.json").get("trials", [])
        planned = {folder / trial["name"]: dict(trial["variant"]) for trial in trials}
    except (KeyError, TypeError) as error:
        raise InputError(
            f"Each trial in {folder / 'sweep.json'} needs a name and a variant ({error!r})."
        ) from error
    yield from _complete_plans(planned).items()


def _complete_plans(planned: dict[Path, dict[str, Any]]) -> dict[Path, dict[str, Any]]:
    """Add to each planned variant the values that a started seed took from the environment."""
    plans = {folder: frozenset(settings_of(plan).items()) for folder, plan in planned.items()}
    taken: dict[frozenset[tuple[str, Any]], dict[str, Any]] = {}
    for folder, plan in plans.items():
        if plan not in taken and (started := _read_json(folder / "variant.json")):
            taken[plan] = taken_from_environment(started, planned[folder])
    return {folder: planned[folder] | taken.get(plan, {}) for folder, plan in plans.items()}


def _read_run(
    folder: Path, planned: dict[str, Any], name: Path, columns: Collection[str] | None
) -> RunRecord:
    variant = _read_json(folder / "variant.json") or planned
    status = _read_json(folder / "status.json")
    settings = settings_of(variant)
    given = frozenset(variant.get("given", variant))
    if status or planned or "format_version" in variant:
        state = status.get("state", "running" if folder.exists() else PENDING)
    else:
        # rllab keeps the seed and the algorithm's arguments in params.json. garage records only
        # the arguments passed, so the folder's name may be all that tells PPO from TRPO.
        params = _read_json(folder / "params.json")
        variant = {"seed": params.get("seed")} | variant
        arguments = flatten(params.get("json_args", {}))
        settings = arguments | settings | {"experiment": experiment_name(name)}
        state = UNKNOWN
    progress = read_progress(folder / "progress.csv", state not in ("finished", UNKNOWN))
    names = tuple(progress.columns)
    if columns is not None:
        progress = progress[[name for name in names if name in {*AXES, *columns}]].copy()
    reason = status.get("reason") or ""
    return RunRecord(folder, variant, settings, given, state, reason, progress, names)


def _read_json(path: Path) -> dict[str, Any]:
    """Read a JSON object, or return an empty one if the file does not exist."""
    return read_json(path) if path.is_file() else {}


def read_progress(path: Path, cut_short: bool = False) -> pd.DataFrame:
    """Read a progress.csv of hgail, rllab or garage, with NaN for empty cells.

    A missing file has no rows. `cut_short` says that the writer did not finish, so a last line with
    no line ending is dropped: it may stop in the middle of a number.
    """
    try:
        text = path.read_text(encoding="utf-8-sig") if path.exists() else ""
        frame = _parse_progress(_whole_lines(text, cut_short))
    except (ValueError, pd.errors.ParserWarning) as error:
        raise InputError(
            f"Can't read {path}: {str(error).strip().rstrip('.')}. Expected UTF-8 text with "
            "commas between cells: a line of column names, then one line for each iteration."
        ) from error
    for name, others in OTHER_NAMES.items():
        found = next((other for other in (name, *others) if other in frame), name)
        if found != name:
            frame = frame.assign(**{name: frame[found]})
    if "Iteration" not in frame:
        return frame.assign(Iteration=range(len(frame)))
    # A spreadsheet may have sorted the rows. Numbers that repeat mean that the count restarted.
    is_sortable = frame.Iteration.dtype.kind in "if" and frame.Iteration.is_unique
    return frame.sort_values("Iteration", ignore_index=True) if is_sortable else frame


def _whole_lines(text: str, cut_short: bool) -> list[str]:
    """The header and the rows, without a half-written last one."""
    *lines, unended = text.lstrip().split("\n")
    if not lines:
        return []
    header, *rows = lines
    if not cut_short and unended.count(",") >= header.count(","):
        rows.append(unended)
    # rllab appends to the file when a run is resumed, and starts with the header again.
    return [header, *(row for row in rows if row != header)]


def _parse_progress(lines: list[str]) -> pd.DataFrame:
    if not lines:
        return pd.DataFrame()
    if any(lines[0].count(separator) > lines[0].count(",") for separator in ";\t|"):
        raise ValueError(f"its first line, {lines[0][:40]!r}, is not separated by commas")
    # pandas only warns when it drops the cells of a row that is longer than the header.
    with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
        source = io.BytesIO("\n".join(lines).encode())
        frame = pd.read_csv(source, index_col=False, skipinitialspace=True, low_memory=False)
    return frame.rename(columns=str.strip).dropna(how="all", ignore_index=True)
