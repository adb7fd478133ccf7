"""Layouts with one row per step.

hgail's .npz, Stable Baselines, D4RL, d3rlpy and sisl/hgail differ only in their array names and in
how they record the boundaries.
"""

import warnings
from typing import Any

import numpy as np

from hgail.data.demonstrations import Demonstrations
from hgail.data.readers.archive import Archive, Stored, read_all
from hgail.data.readers.boundaries import discontinuities, starts_from_lengths, without_goal_flags
from hgail.data.readers.selection import Selection, listing
from hgail.data.rows import as_flags, as_rows, count_rows, layout, require_rows
from hgail.data.tree import Tree, leaves, take
from hgail.errors import InputError

FORMAT_VERSION = 1
# The fields of `Demonstrations` that hgail saves beside the arrays, outside the digest.
ANNOTATIONS = ("obs_columns", "action_columns", "unmarked_truncations")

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
    for field in ("observations", "next_observations", "final_observations"):
        stored[field] = selection.observations(stored[field])
    fields = read_all(stored)
    if version is not None:
        saved = read_all({name: archive.tree(name) for name in ANNOTATIONS if name in archive})
        fields |= {k: tuple(v.tolist()) if v.dtype.kind == "U" else v for k, v in saved.items()}
    recorded = {field for field in (*FLAGS, "next_observations") if fields[field] is not None}
    if "episode_starts" not in recorded and _has_lengths(archive, stored["observations"]):
        n_steps = count_rows(as_rows("observations", fields["observations"]))
        fields["episode_starts"] = starts_from_lengths(read_all(archive.tree("timesteps")), n_steps)
    elif not recorded:
        fields |= _as_one_episode(archive, fields["observations"])
    return from_steps(**fields, format=_format(archive))


def _has_lengths(archive: Archive, observations: Tree) -> bool:
    """Whether `timesteps` holds episode lengths. Other tools use the name for a per-step clock."""
    timesteps = archive.optional("timesteps")
    if not isinstance(timesteps, Stored) or len(timesteps.shape) != 1:
        return False
    n_steps = leaves(observations)[0].shape[0]
    return _is_sisl(archive) or (len(lengths := read_all(timesteps)) < n_steps == lengths.sum())


def _is_sisl(archive: Archive) -> bool:
    names = set(archive.children()) - {"timesteps"}
    return archive.kind == "hdf5" and names == {"observations", "actions"}


def _as_one_episode(archive: Archive, observations: Tree) -> dict[str, np.ndarray]:
    """The flags for a file of sisl/hgail with no `timesteps`, which records no boundaries."""
    if not _is_sisl(archive):
        raise InputError(
            "Nothing says where the episodes start. Add episode_starts, terminals or timeouts, "
            f"with one flag per step. The arrays are: {listing(archive.children())}."
        )
    warnings.warn(
        "The file does not say where its episodes start, so it is read as one truncated episode. "
        "Its observation-action pairs are right, but skills and --critic_input states will see "
        "each reset as a step. To prevent that, add timesteps with each episode's length.",
        stacklevel=1,
    )
    starts = np.arange(count_rows(as_rows("observations", observations))) == 0
    return {"episode_starts": starts, "terminals": np.zeros_like(starts)}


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
    if terminals is not None:
        others = [flags for flags in (timeouts, dones) if flags is not None]
        other_ends = np.logical_or.reduce(others) if others else None
        terminals = without_goal_flags(terminals, starts, other_ends)
    only_terminals = all(
        array is None
        for array in (starts, timeouts, dones, following, fields.get("final_observations"))
    )
    if starts is None:
        ends = [flags[:-1] for flags in (terminals, timeouts, dones) if flags is not None]
        if following is not None and timeouts is None and dones is None:
            ends.append(discontinuities(observations, following))
        starts = np.append(True, np.any(ends, axis=0))
    last = np.append(starts[1:], True)
    if terminals is None and timeouts is not None:
        # Without `dones`, the file may end in the middle of an episode.
        terminals = (np.append(starts[1:], False) if dones is None else dones & last) & ~timeouts
    if following is not None:
        fields["final_observations"] = take(following, last)
    # Outside D4RL, a flag on the last row suggests that the file flags the end of every episode.
    if only_terminals and (fields["format"] == "d4rl" or not terminals[-1]):
        fields["unmarked_truncations"] = np.ones(starts.sum(), bool)
    return Demonstrations(observations, episode_starts=starts, terminals=terminals, **fields)


def _format(archive: Archive) -> str:
    if _is_sisl(archive):
        return "sisl-hgail"
    if "episode_returns" in archive:
        return "stable-baselines"
    if "episode_terminals" in archive:
        return "d3rlpy"
    return "d4rl" if archive.kind == "hdf5" and "episode_starts" not in archive else archive.kind
