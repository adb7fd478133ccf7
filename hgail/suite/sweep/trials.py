"""Planning a sweep's trials, and sweep.json, which records the folder of each."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hgail.data.loader import load_demonstrations
from hgail.errors import InputError
from hgail.options.options import DECLARATIONS, Options, reading_options
from hgail.options.resolution import left_open
from hgail.runs.files import locked, read_json, write_json
from hgail.runs.folder import Run, as_folder_name, is_taken
from hgail.runs.request import request_of
from hgail.runs.task import environment_of, kept_episodes
from hgail.runs.variant import PLACES, essence, settings_of
from hgail.suite.settings import taken_from_environment
from hgail.suite.sweep.request import Sweep
from hgail.suite.sweep.values import Point, with_point

_LONGEST_LABEL = 100


@dataclass(frozen=True, eq=False)
class Trial:
    folder: Path
    given: dict[str, Any]  # The options of `train` that the user set.
    variant: dict[str, Any]  # All options, with the hashes of the files that they name.

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def state(self) -> str:
        return Run(self.folder).status["state"] if is_taken(self.folder) else "new"

    def arguments(self, threads: int) -> dict[str, Any]:
        """The arguments with which `train` starts or resumes the trial. `threads` is a default."""
        if is_taken(self.folder):
            threads = Run.open(self.folder).variant["threads"]
        place = {"exp_dir": str(self.folder.parent.resolve()), "exp_name": self.name}
        fixed = {"threads": self.given.get("threads") or threads, "resume_if_exists": True}
        return self.given | place | fixed


def identity(variant: Mapping[str, Any]) -> str:
    """A hash that is equal for variants that give identical results on equally many threads."""
    asked = essence(variant) | left_open(variant)
    settings = {k: v for k, v in asked.items() if k != "threads" and v is not None}
    if not variant.get("expert_filepath"):  # An environment's demonstrations load in training.
        settings.pop("demonstrations_hash", None)
    # A trial that was stored before an option existed had that option's default.
    settings = {k: v for k, v in settings.items() if not _is_default(k, v)}
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()


def as_planned(started: Mapping[str, Any], planned: Mapping[str, Any]) -> dict[str, Any]:
    """A started trial's variant, without what it took from its environment."""
    taken = taken_from_environment(started, planned)
    return {**started, **{name: planned[name] for name in taken if name in planned}}


def _is_default(name: str, value: Any) -> bool:
    declared = DECLARATIONS.get(name)
    values = value if declared and declared.per_level else [value]
    return declared is not None and all(one == declared.default for one in values)


class Planner:
    """Turns points into trials, reusing the matching trials in the sweep's folder."""

    def __init__(self, sweep: Sweep) -> None:
        self.sweep, self._file = sweep, sweep.folder / "sweep.json"
        self._demonstrations: dict[str, tuple[str, float | None]] = {}
        self._threads: dict[str, int | None] = {}  # By the name of the trial's folder.
        self._names: dict[str, list[str]] = defaultdict(list)  # By identity.
        self._names_in_use: set[str] = set()  # Lower case, for case-insensitive file systems.
        self._read()

    def plan(self, points: Iterable[Point]) -> list[Trial]:
        """Plan one trial for each distinct point and seed. Nothing is written."""
        trials = {}
        for point in points:
            given, variant = self._resolve(point)
            for seed in self.sweep.seeds:
                own = variant | {"seed": seed}
                name = self._find_trial(own) or self._add_trial(point, own)
                trials[name] = Trial(self.sweep.folder / name, given | {"seed": seed}, own)
        return list(trials.values())

    def record(self, trials: Sequence[Trial]) -> None:
        """Add `trials` to sweep.json, under a lock because Slurm array jobs share the file."""
        try:
            self.sweep.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Can't make {self.sweep.folder}: {error.strerror}.") from error
        with locked(self.sweep.folder / ".sweep.json.lock"):
            entries = self._entries()
            if new := {t.name: t.variant for t in trials if t.name not in entries}:
                rows = [{"name": k, "variant": v} for k, v in (entries | new).items()]
                write_json(self._file, {"trials": rows})

    def others(self, trials: Sequence[Trial]) -> list[str]:
        """The trials that were launched in this folder, and that are not among `trials`."""
        return sorted(self._entries().keys() - {trial.name for trial in trials})

    def _entries(self) -> dict[str, dict[str, Any]]:
        try:
            rows = read_json(self._file)["trials"] if self._file.exists() else []
            return {Path(row["name"]).name: dict(row["variant"]) for row in rows}
        except (KeyError, TypeError) as error:
            raise InputError(
                f"{self._file} is damaged. Delete it, and it is made again."
            ) from error

    def _read(self) -> None:
        """Index existing trials. variant.json overrides sweep.json, as a run can be extended."""
        entries = self._entries()
        folders = self.sweep.folder.glob("[!.]*")
        for name in sorted({*entries, *(path.name for path in folders)}):
            self._names_in_use.add(name.lower())
            folder = self.sweep.folder / name
            if (folder / "variant.json").is_file():
                started = Run.open(folder).variant
                self._register(name, as_planned(started, entries.get(name, started)))
            elif name in entries and not is_taken(folder):
                self._register(name, entries[name])

    def _register(self, name: str, variant: dict[str, Any]) -> None:
        self._threads[name] = variant.get("threads")
        self._names[identity(variant)].append(name)
        self._names_in_use.add(name.lower())

    def _find_trial(self, variant: dict[str, Any]) -> str | None:
        """Find a trial with these settings. Threads are compared only if both sides fix them."""
        wanted = variant["threads"]
        for name in self._names[identity(variant)]:
            if wanted is None or self._threads[name] in (None, wanted):
                self._threads[name] = self._threads[name] or wanted
                return name
        return None

    def _add_trial(self, point: Point, variant: dict[str, Any]) -> str:
        name = base = ",".join(filter(None, (label(point), f"seed={variant['seed']}")))
        digest = identity(variant) + str(variant["threads"])
        while name.lower() in self._names_in_use:
            digest = hashlib.sha256(digest.encode()).hexdigest()
            name = f"{base}-{digest[:6]}"
        self._register(name, variant)
        return name

    def _resolve(self, point: Point) -> tuple[dict[str, Any], dict[str, Any]]:
        given = with_point(self.sweep.given, point) | {"seed": 0, "resume_if_exists": False}
        try:
            options = request_of(None, None, None, None, given).options
            variant = settings_of(options, *self._read_demonstrations(options))
        except InputError as error:
            raise InputError(f"With {label(point)}: {error}" if point else str(error)) from error
        return given | {name: variant[name] for name in PLACES if name in given}, variant

    def _read_demonstrations(self, options: Options) -> tuple[str | None, float | None]:
        """The digest and mean return of the demonstrations. Each set is read only once."""
        if not options.expert_filepath:
            return None, None
        reading = reading_options(options)
        env = options.env, options.env_kwargs, options.env_wrapper, options.max_path_length
        files = repr((options.expert_filepath, reading, options.max_demos))
        if found := self._demonstrations.get(files) or self._demonstrations.get(files + repr(env)):
            return found
        demos = load_demonstrations(options.expert_filepath, **reading)
        # Only a file that marks no truncations needs the environment, for its time limit.
        made = None if demos.unmarked_truncations is None else environment_of(options)
        found = demos.digest, kept_episodes(demos, options, made).mean_return
        self._demonstrations[files + repr(env) if made else files] = found
        if made:
            made.close()
        return found


def label(point: Point) -> str:
    """Format a point as the start of a folder name."""
    text = ",".join(f"{flag}={_short(flag, value)}" for flag, value in point.items())
    return as_folder_name(text).encode()[:_LONGEST_LABEL].decode(errors="ignore")


def _short(flag: str, value: Any) -> str:
    if isinstance(value, list):
        return "-".join(_short(flag, item) for item in value) or "none"
    if isinstance(value, dict):
        return "-".join(f"{key}-{_short(flag, item)}" for key, item in value.items()) or "none"
    return re.sub(r"^[^{]*/", "", str(value)) if flag in PLACES else str(value)
