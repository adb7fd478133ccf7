"""variant.json: every resolved option as a flat key, and what else identifies a run."""

import functools
import platform
import subprocess
import uuid
from collections.abc import Mapping
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from hgail import __version__
from hgail.options.options import DECLARATIONS, INCIDENTAL, Options
from hgail.runs.checkpoints import Checkpoints
from hgail.runs.files import file_hash
from hgail.runs.folder import FORMAT_VERSION, Run
from hgail.runs.task import Task
from hgail.runs.user_code import REFERENCES, code_hash, code_record, with_files_moved
from hgail.runs.user_data import data_hashes

# These say where a run's inputs lie. What counts is their content, of which a hash is stored.
PLACES = ("expert_filepath", "init_from", *REFERENCES)
HASHES = {
    "demonstrations_hash": "the demonstrations",
    "init_hash": "the checkpoint of --init_from",
    "code_hash": "the source files that it names",
}


def settings_of(
    options: Options, demonstrations_hash: str | None, expert_return: float | None
) -> dict[str, Any]:
    """The part of a variant that is known before the run starts, on any machine."""
    values = {name: getattr(options, name) for name in DECLARATIONS}
    return values | {
        "given": options.given,
        "format_version": FORMAT_VERSION,
        "demonstrations_hash": demonstrations_hash,
        "init_hash": init_hash(options),
        "code_hash": code_hash(values),
        "expert_return": expert_return,
    }


def variant_of(options: Options, task: Task, by_hand: str | None) -> dict[str, Any]:
    """`by_hand` is "policies" or "levels" if those differ from what the options build."""
    demos = task.demonstrations
    expert_return = demos.mean_return if demos else None
    return settings_of(options, task.digest, expert_return) | {
        **code_record(vars(options)),
        "meta_id": uuid.uuid4().hex,
        "meta_spec": task.spec.to_json(),
        "meta_env_name": task.env.name if task.env else None,
        "meta_columns": [demos.obs_columns, demos.action_columns] if demos else [None, None],
        "meta_by_hand": by_hand,
        "meta_data": data_hashes(vars(options)),
        "meta_packages": _packages(),
        "meta_git_commit": _git_commit(),
    }


def essence(values: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `values` that bear on a run's numbers, wherever its files lie."""
    kept = {*DECLARATIONS, *HASHES} - INCIDENTAL - {"expert_filepath", "init_from"}
    named = with_files_moved(values, lambda file: Path(file.name))
    return {name: value for name, value in named.items() if name in kept}


def differences(stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> list[str]:
    """The settings in `wanted` that would give other numbers than those in `stored`."""
    had = essence(stored)
    return [name for name, value in essence(wanted).items() if value != had.get(name, value)]


def starting_checkpoint(options: Options) -> Path | None:
    if not options.init_from:
        return None
    return Checkpoints(Run.open(options.init_from).path).path(options.checkpoint)


def init_hash(options: Options) -> str | None:
    path = starting_checkpoint(options)
    return file_hash(path) if path else None


@functools.cache
def _packages() -> dict[str, str]:
    versions = {name: metadata.version(name) for name in ("tensorflow", "gymnasium", "numpy")}
    return {"hgail": __version__, "python": platform.python_version(), **versions}


def _git_commit() -> str | None:
    """Of the repository that the command was run in."""
    with suppress(OSError):
        found = subprocess.run(
            ["git", "rev-parse", "--verify", "HEAD"], capture_output=True, text=True
        )
        return found.stdout.strip() or None
    return None
