"""Episodes padded to `[episodes, steps, ...]`, with their lengths in an optional `timesteps`."""

import numpy as np

from hgail.data.demonstrations import Demonstrations
from hgail.data.readers import flat
from hgail.data.readers.archive import Archive, Stored, read_all
from hgail.data.readers.selection import Selection
from hgail.data.rows import as_column, require_rows
from hgail.errors import InputError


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
    _check_flags(archive, kept, lengths)
    steps = {"actions": None} | {name: array[kept] for name, array in arrays.items()}
    return flat.from_steps(**steps, episode_starts=starts, format="sisl-hgail")


def _check_flags(archive: Archive, kept: np.ndarray, lengths: np.ndarray) -> None:
    """Refuse `[steps, environments, ...]` arrays, which have flags inside apparent episodes."""
    clock = np.arange(kept.shape[1])
    for field, names in flat.FLAGS.items():
        if (flags := read_all(archive.optional(*names))) is None:
            continue
        allowed = clock == (0 if field == "episode_starts" else lengths[:, None] - 1)
        if (wrong := np.argwhere(flags.reshape(*kept.shape, -1).any(2) & kept & ~allowed)).size:
            raise InputError(
                f"The arrays are read as [episodes, steps, ...], but {field} is true at "
                f"{wrong[0].tolist()}, inside an episode. If that is padding, add timesteps with "
                "the lengths. If they are [steps, environments, ...], save each environment's "
                "steps one after another, with one row per step."
            )


def unpadded_lengths(array: np.ndarray) -> np.ndarray:
    """The length `[E]` of each episode in `[E, T, ...]`, excluding trailing rows of zeros."""
    used = array.any(axis=tuple(range(2, array.ndim)))
    return (used * np.arange(1, used.shape[1] + 1)).max(axis=1, initial=0)


def step_masks(lengths: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """A mask `[E, width]` of the real steps, and the episode starts `[N]` among those steps."""
    kept = np.arange(width) < lengths[:, None]
    return kept, np.nonzero(kept)[1] == 0
