"""What the machine offers."""

import os
from pathlib import Path


def available_cores() -> int:
    """The cores that this process may run on, which under Slurm is fewer than the machine has."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def cache_folder() -> Path | None:
    """For what can be made again. `HGAIL_CACHE` moves it, or if empty turns the cache off."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "hgail")
    folder = os.environ.get("HGAIL_CACHE", default)
    return Path(folder).expanduser() if folder else None
