"""Layouts with one row per step and flags at episode boundaries.

hgail's .npz, Stable Baselines, D4RL and d3rlpy differ only in their array names and flags.
"""

from typing import Any

import numpy as np

from hgail.data.demonstrations import Demonstrations
from hgail.data.readers.archive import Archive, read_all
from hgail.data.readers.selection import Selection, listing
from hgail.data.rows import as_flags, as_rows, count_rows, layout, require_rows
from hgail.data.tree import Tree, leaves, take
from hgail.errors import InputError

FORMAT_VERSION = 1

# The array names that each field can have.
FLAGS = {
    "episode_starts": ("episode_starts", "episode_start"),
    "terminals": ("terminals", "terminal", "terminations", "terminated"),
    "timeouts": ("timeouts", "timeout", "truncations", "truncated"),
    "dones": ("episode_terminals", "dones", "done"),  # Terminated or truncated.
}
NAMES = FLAGS | {
    "observations": ("observations", "obs", "observation", "states"),
    "actions": ("actions", "acts", "action"),
    "rewards": ("rewards", "rews", "reward"),
    "next_observations": ("next_observations", "next_obs", "next_observation", "next_states"),
    "final_observations": ("final_observations",),
    "unflagged": ("unflagged",),
}


def matches(archive: Archive) -> bool:
    return any(name in archive for name in NAMES["observations"])


def read(archive: Archive, selection: Selection) -> Demonstrations:
    version = read_all(archive.optional("format_version"))
    if version is not None and version > FORMAT_VERSION:
        raise InputError(
            f"The format version is {version}, and this hgail reads up to {FORMAT_VERSION}. "
            "Upgrade hgail."
        )
    stored = {field: archive.optional(*names) for field, names in NAMES.items()}
    if all(stored[field] is None for field in (*FLAGS, "next_observations")):
        raise InputError(
            "Nothing says where the episodes start. Add episode_starts, terminals or timeouts, "
            f"with one flag per step. The arrays are: {listing(archive.children())}."
        )
    for field in ("observations", "next_observations", "final_observations"):
        stored[field] = selection.observations(stored[field])
    return from_steps(**read_all(stored), format=_format(archive))


def from_steps(
    observations: Tree,
    episode_starts: Any = None,
    terminals: Any = None,
    timeouts: Any = None,
    dones: Any = None,
    next_observations: Tree = None,
    **fields: Any,
) -> Demonstrations:
    """Build demonstrations from per-step arrays and any combination of boundary flags `[N]`."""
    observations = as_rows("observations", observations)
    n_steps = count_rows(observations)

    def validate(name: str, values: Any, convert: Any = as_flags) -> Any:
        if values is not None:
            values = convert(name, values)
            require_rows(name, values, n_steps, "observations")
        return values

    starts = validate("episode_starts", episode_starts)
    terminals, timeouts = validate("terminals", terminals), validate("timeouts", timeouts)
    dones = validate("dones", dones)
    following = validate("next_observations", next_observations, as_rows)
    if following is not None and layout(following) != layout(observations):
        raise InputError(
            f"next_observations has {layout(following)}, "
            f"but observations has {layout(observations)}."
        )
    if starts is None:
        ends = [flags[:-1] for flags in (terminals, timeouts, dones) if flags is not None]
        if following is not None and timeouts is None and dones is None:
            ends.append(_discontinuities(observations, following))
        starts = np.append(True, np.any(ends, axis=0))
    last = np.append(starts[1:], True)
    if terminals is None and timeouts is not None:
        # Without `dones`, the file may end in the middle of an episode.
        terminals = (np.append(starts[1:], False) if dones is None else dones & last) & ~timeouts
    if following is not None:
        fields["final_observations"] = take(following, last)
    return Demonstrations(observations, episode_starts=starts, terminals=terminals, **fields)


def _discontinuities(observations: Tree, following: Tree) -> np.ndarray:
    """Where the next observation differs from the next row, `[N - 1]`: an unflagged reset."""
    jumps = np.zeros(count_rows(observations) - 1, bool)
    for rows, after in zip(leaves(observations), leaves(following), strict=True):
        if rows.dtype != after.dtype:  # One was rounded, so compare at the lower precision.
            rows, after = rows.astype(np.float32), after.astype(np.float32)
        jumps |= (rows[1:] != after[:-1]).any(axis=tuple(range(1, rows.ndim)))
    return jumps


def _format(archive: Archive) -> str:
    if "episode_returns" in archive:
        return "stable-baselines"
    if "episode_terminals" in archive:
        return "d3rlpy"
    return "d4rl" if archive.kind == "hdf5" and "episode_starts" not in archive else archive.kind
