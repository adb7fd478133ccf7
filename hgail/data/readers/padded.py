"""Episodes padded to `[episodes, steps, ...]`, with their lengths in an optional `timesteps`."""

import numpy as np

from hgail.data.demonstrations import Demonstrations
from hgail.data.readers import flat
from hgail.data.readers.archive import Archive, Stored, read_all
from hgail.data.readers.selection import Selection
from hgail.data.rows import as_column, require_rows
from hgail.errors import InputError

_VECTOR_ADVICE = (
    "If they are [steps, environments, ...], save each environment's steps one after another, "
    "with one row per step and episode_starts."
)


def matches(archive: Archive) -> bool:
    observations = archive.optional("observations")
    if not isinstance(observations, Stored) or len(observations.shape) < 3:
        return False
    # Images have three axes too, but come with one flag per row.
    flags = (archive.optional(*names) for names in flat.FLAGS.values())
    return "next_observations" not in archive and all(
        flag is None or (flag.shape[:2] == observations.shape[:2] and flag.shape[1] > 1)
        for flag in flags
    )


def read(archive: Archive, selection: Selection) -> Demonstrations:
    fields = ("observations", "actions", "rewards", "terminals", "timeouts")
    found = {field: archive.optional(*flat.NAMES[field]) for field in fields}
    stored = {field: array for field, array in found.items() if array is not None}
    grid = stored["observations"].shape[:2]
    for name, array in stored.items():
        if array.shape[:2] != grid:
            raise InputError(
                f"observations has shape {stored['observations'].shape}, but {name} has "
                f"{array.shape}. Either both are padded to [episodes, steps, ...], or each has "
                "one row per step and episode_starts says where the episodes start."
            )
    arrays, timesteps = read_all([stored, archive.optional("timesteps")])
    if timesteps is None:
        lengths = np.max([unpadded_lengths(array) for array in arrays.values()], axis=0)
    else:
        lengths = as_column("timesteps", timesteps)
        require_rows("timesteps", lengths, grid[0], "observations")
        if (wrong := lengths[(lengths < 0) | (lengths > grid[1]) | (lengths % 1 != 0)]).size:
            raise InputError(
                f"timesteps holds {wrong[0]}, but a length is a whole number from 0 to {grid[1]}."
            )
    kept, starts = step_masks(lengths, grid[1])
    flagged = _check_flags(archive, kept, lengths)
    if timesteps is None and kept.all() and not flagged:
        _check_axes(arrays["observations"])
    steps = {"actions": None} | {name: array[kept] for name, array in arrays.items()}
    return flat.from_steps(**steps, episode_starts=starts, format="padded")


def _check_flags(archive: Archive, kept: np.ndarray, lengths: np.ndarray) -> bool:
    """Refuse flags inside an episode, and return whether most episodes have one at a boundary."""
    clock, flagged = np.arange(kept.shape[1]), np.zeros(len(kept), bool)
    for field, names in flat.FLAGS.items():
        if (flags := read_all(archive.optional(*names))) is None:
            continue
        allowed = clock == (0 if field == "episode_starts" else lengths[:, None] - 1)
        flags = flags.reshape(*kept.shape, -1).any(2) & kept
        if (wrong := np.argwhere(flags & ~allowed)).size:
            raise InputError(
                f"The arrays are read as [episodes, steps, ...], but {field} is true at "
                f"{wrong[0].tolist()}, inside an episode. If that is padding, add timesteps with "
                f"the lengths. {_VECTOR_ADVICE}"
            )
        flagged |= flags.any(1)
    return bool(flagged.mean() > 0.5)


def _check_axes(observations: np.ndarray) -> None:
    """Refuse unpadded, unflagged arrays that could be a vector environment's, with time first."""
    first, second = observations.shape[:2]
    if _is_time_axis(observations, 1) or (first <= second and not _is_time_axis(observations, 0)):
        return
    raise InputError(
        f"observations has shape {observations.shape}, which could be {first:,} episodes of "
        f"{second:,} steps or {first:,} steps of {second:,} environments. If they are episodes, "
        f"add timesteps with each one's length. {_VECTOR_ADVICE}"
    )


def _is_time_axis(observations: np.ndarray, axis: int) -> bool:
    """Whether neighbours along an axis are clearly more alike than independent samples are.

    Half the mean squared successive difference over the variance (von Neumann's ratio) is about 1
    for independent samples, with a standard error of 1 / sqrt(n), and near 0 for a trajectory.
    """
    sample = np.moveaxis(observations, axis, 0)[:200, :200]
    sample = sample.reshape(*sample.shape[:2], -1)
    sample = sample[..., :: 1 + sample.shape[2] // 64].astype(np.float64)
    series = sample[:, np.ptp(sample, axis=0) > 0]
    if not series.size:
        return False
    ratios = (np.diff(series, axis=0) ** 2).mean(0) / (2 * series.var(0, ddof=1))
    return bool(ratios.mean() < 1 - max(0.2, 3 / np.sqrt(series.size)))


def unpadded_lengths(array: np.ndarray) -> np.ndarray:
    """The length `[E]` of each episode in `[E, T, ...]`, excluding trailing rows of zeros."""
    used = array.any(axis=tuple(range(2, array.ndim)))
    return (used * np.arange(1, used.shape[1] + 1)).max(axis=1, initial=0)


def step_masks(lengths: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """A mask `[E, width]` of the real steps, and the episode starts `[N]` among those steps."""
    kept = np.arange(width) < lengths[:, None]
    return kept, np.nonzero(kept)[1] == 0
