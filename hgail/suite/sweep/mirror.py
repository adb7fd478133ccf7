"""Copying a trial's files to and from a cluster node that shares no file system with the sweep."""

import json
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from hgail import __version__
from hgail.data.loader import located
from hgail.options.resolution import restored
from hgail.runs.checkpoints import Checkpoints
from hgail.runs.files import replacing
from hgail.runs.folder import already_exists, filled_and_placed, is_taken
from hgail.runs.progress import iterations_logged
from hgail.runs.trust import record_as_trusted
from hgail.runs.user_code import REFERENCES, user_files, with_files_moved
from hgail.runs.user_data import found_at
from hgail.runs.variant import PLACES, starting_checkpoint
from hgail.suite.sweep.jobs import Job, Outcome, Worker
from hgail.suite.sweep.trials import Trial

Files = dict[str, bytes]  # Contents by path within the run's folder, in writing order.


class NodeReport(NamedTuple):
    iterations: int
    files: Files
    outcome: Outcome | None


def inputs_of(trial: Trial) -> list[Path]:
    """The files to send with a trial. Data that the trial's code opens itself is not included."""
    files = list(user_files(trial.variant))
    for path in (located(name).resolve() for name in trial.variant["expert_filepath"]):
        files += sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]
    if checkpoint := starting_checkpoint(restored(trial.variant)):
        files += [checkpoint, checkpoint.parents[1] / "variant.json"]
    return files


def job_for(kind: str, trial: Trial, threads: int) -> Job:
    """Make the job for a node, with Minari ids resolved to the paths that `inputs_of` sends."""
    arguments = trial.arguments(threads)
    if names := trial.variant["expert_filepath"]:
        arguments["expert_filepath"] = [str(located(name).resolve()) for name in names]
    # References inherited from --init_from must use the node's copy too, and only this machine
    # knows whether that run is trusted.
    for name in REFERENCES:
        if ":" in str(trial.variant[name]):
            arguments[name] = trial.variant[name]
    return Job(kind, arguments, tuple({str(r) for r in user_files(trial.variant).values()}))


def files_of(folder: Path) -> Files:
    """The files of a trial's folder that are needed to resume it."""
    return _read(folder, _in_reading_order(folder)) if is_taken(folder) else {}


def write_locally(trial: Trial, files: Files) -> None:
    """Write files from a node to the trial's folder, which stays resumable throughout."""
    if "variant.json" in files:
        home = {name: trial.variant[name] for name in PLACES}
        variant = json.loads(files["variant.json"]) | home | {"exp_dir": str(trial.folder.parent)}
        record_as_trusted(variant)
        files = files | {"variant.json": json.dumps(variant, indent=1).encode()}
    if is_taken(trial.folder):
        _write(trial.folder, files)
        Checkpoints(trial.folder).prune(trial.variant["keep_checkpoints"])
    elif not filled_and_placed(trial.folder, lambda draft: _write(draft.path, files)):
        raise already_exists(trial.folder)


class Node:
    """The remote actor. It trains in a scratch folder, in a subprocess that isolates crashes."""

    def __init__(self, threads: int) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="hgail-node-")
        self._root = Path(self._scratch.name).resolve()
        self._run = self._root / "none"
        self._worker = Worker(threads)
        self._seen: dict[Path, tuple[int, int]] = {}
        self._missing: list[str] = []

    def version(self) -> str:
        return __version__

    def receive(self, path: str, content: bytes) -> None:
        """Store one of the files from `inputs_of`."""
        self._local_path(path).parent.mkdir(parents=True, exist_ok=True)
        self._local_path(path).write_bytes(content)

    def start(self, job: Job, files: Files, data: list[str]) -> None:
        """Start a job. `data` holds the trial's `data_paths` on the sweep's machine."""
        self._missing = [path for path in data if not found_at(path)]
        shutil.rmtree(self._run, ignore_errors=True)
        arguments = self._with_own_paths(job.arguments)
        self._run = Path(arguments["exp_dir"], arguments["exp_name"])
        _write(self._run, files)
        self._seen = _stamps(self._run)
        folders = tuple(str(self._local_path(folder)) for folder in job.import_from)
        self._worker.send(Job(job.kind, arguments, folders))

    def poll(self, seconds: float) -> NodeReport:
        """Report progress. Logs are sent only with a checkpoint or a status that backs them."""
        outcome = self._worker.outcome(seconds)
        if outcome and outcome.error and self._missing:
            outcome = outcome._replace(
                error=f"{outcome.error.rstrip('.')}. Its node has no {', '.join(self._missing)}. "
                "Data that JSON arguments name is not sent: put it on every node, and give its "
                "absolute path."
            )
        status = _read(self._run, [self._run / "status.json"])  # Read first, so it is never newer.
        stamps = _stamps(self._run) if is_taken(self._run) else {}
        changed = [path for path, stamp in stamps.items() if self._seen.get(path) != stamp]
        files: Files = {}
        if status and (outcome or any(path.suffix in (".npz", ".json") for path in changed)):
            files, self._seen = _read(self._run, changed) | status, stamps
        return NodeReport(iterations_logged(self._run / "progress.csv"), files, outcome)

    def interrupt(self) -> None:
        self._worker.interrupt()

    def close(self) -> None:
        self._worker.close()
        self._scratch.cleanup()

    def _local_path(self, path: str | Path) -> Path:
        return self._root.joinpath("inputs", *Path(path).parts[1:])

    def _with_own_paths(self, arguments: dict[str, Any]) -> dict[str, Any]:
        own = with_files_moved(arguments, self._local_path) | {"exp_dir": str(self._root / "runs")}
        if own.get("expert_filepath"):
            own["expert_filepath"] = [
                str(self._local_path(path)) for path in own["expert_filepath"]
            ]
        if own.get("init_from"):
            own["init_from"] = str(self._local_path(own["init_from"]))
        return own


def _in_reading_order(run: Path) -> Iterator[Path]:
    """Yield files in the reverse of the order in which training writes them.

    The status is then never newer than the checkpoints, nor those than the logs. Each pattern is
    expanded lazily, after the files of the previous one have been read.
    """
    other_json = "[!s]*.json"  # All but the status.
    for pattern in ("status.json", "checkpoints/*.npz", "tensorboard/*", "*.csv", other_json):
        yield from sorted(run.glob(pattern))


def _stamps(run: Path) -> dict[Path, tuple[int, int]]:
    stamps = {}
    for path in _in_reading_order(run):
        with suppress(FileNotFoundError):  # An old checkpoint may have just been pruned.
            stat = path.stat()
            stamps[path] = stat.st_mtime_ns, stat.st_size
    return stamps


def _read(run: Path, paths: Iterable[Path]) -> Files:
    files = {}
    for path in paths:
        with suppress(FileNotFoundError):
            files[path.relative_to(run).as_posix()] = path.read_bytes()
    return dict(reversed(files.items()))


def _write(run: Path, files: Files) -> None:
    for name, content in files.items():
        (run / name).parent.mkdir(parents=True, exist_ok=True)
        with replacing(run / name) as file:
            file.write(content)
