"""variant.json: every resolved option as a flat key, and what else identifies a run."""

import platform
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from importlib import metadata
from typing import Any

from hgail import __version__
from hgail.options.options import DECLARATIONS, Options
from hgail.runs.folder import FORMAT_VERSION
from hgail.runs.task import Task

# These change where a run is kept and what it shows, and never its numbers.
INCIDENTAL = frozenset(
    {"exp_dir", "exp_name", "checkpoint_every", "keep_checkpoints", "resume_if_exists", "profile"}
    | {"quiet", "device", "expert_filepath"}
)


def settings_of(options: Options, task: Task) -> dict[str, Any]:
    """The part of a variant that is known before the run starts, on any machine."""
    demos = task.demonstrations
    return {name: getattr(options, name) for name in DECLARATIONS} | {
        "given": options.given,
        "format_version": FORMAT_VERSION,
        "demonstrations_hash": task.digest,
        "expert_return": demos.mean_return if demos else None,
    }


def variant_of(options: Options, task: Task, by_hand: str | None) -> dict[str, Any]:
    """`by_hand` is "policies" or "levels" if those differ from what the options build."""
    packages = {name: metadata.version(name) for name in ("tensorflow", "gymnasium", "numpy")}
    return settings_of(options, task) | {
        "meta_spec": task.spec.to_json(),
        "meta_env_name": task.env.name if task.env else None,
        "meta_by_hand": by_hand,
        "meta_packages": {"hgail": __version__, "python": platform.python_version(), **packages},
        "meta_git_commit": _git_commit(),
    }


def _git_commit() -> str | None:
    """Of the repository that the command was run in."""
    with suppress(OSError):
        found = subprocess.run(
            ["git", "rev-parse", "--verify", "HEAD"], capture_output=True, text=True
        )
        return found.stdout.strip() or None
    return None


def differences(stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> list[str]:
    """The settings in `wanted` that would give other numbers than those in `stored`."""
    names = (name for name in (*DECLARATIONS, "demonstrations_hash") if name not in INCIDENTAL)
    return [
        name for name in names if name in wanted and wanted[name] != stored.get(name, wanted[name])
    ]
