"""Finding episode boundaries from the flags or lengths that a file records."""

import warnings
from typing import Any

import numpy as np

from hgail.data.rows import as_column, count_rows
from hgail.data.tree import Tree, leaves
from hgail.errors import InputError

# Bandits and card games have consecutive terminals, but their other episodes are short too.
MIN_GOAL_EPISODE_LENGTH = 5


def starts_from_lengths(timesteps: Any, n_steps: int) -> np.ndarray:
    """Episode starts `[N]` from the length of each episode."""
    lengths = as_column("timesteps", timesteps)
    if lengths.sum() != n_steps or (lengths < 0).any() or (lengths % 1 != 0).any():
        raise InputError(
            f"timesteps must hold each episode's length, and so sum to the {n_steps:,} rows of "
            f"observations, but it sums to {lengths.sum():,}."
        )
    return np.isin(np.arange(n_steps), lengths.cumsum() - lengths)


def without_goal_flags(
    terminals: np.ndarray, starts: np.ndarray | None, ends: np.ndarray | None
) -> np.ndarray:
    """Clear the flags `[N]` that only say that a step is at the goal, as in D4RL's mazes.

    Such flags come in runs. `starts` are the file's episode starts, and `ends` its timeouts or
    dones. Where these give the boundaries they decide, and otherwise a run ends one episode.
    """
    repeated = terminals & np.append(terminals[1:], False)
    if starts is not None:
        last = np.append(starts[1:], True)
        return terminals & last if (repeated & ~last).any() else terminals
    ends = np.zeros_like(terminals) if ends is None else ends
    repeated &= ~ends
    lengths = _lengths(terminals | ends)
    longer = lengths[lengths > 1]
    mostly_runs = 3 * repeated.sum() >= max(1, terminals.sum())
    if not mostly_runs or not longer.size or np.median(longer) < MIN_GOAL_EPISODE_LENGTH:
        return terminals
    # The other flags mark every boundary unless they leave a much longer stretch than is usual.
    if ends[:-1].any() and _lengths(ends).max() <= 1.5 * np.median(_lengths(ends)):
        return np.zeros_like(terminals)
    warnings.warn(
        f"terminals is true in consecutive rows, first at row {repeated.argmax()}. Each such run "
        "is read as the end of one episode. If that is wrong, add episode_starts.",
        stacklevel=1,
    )
    return terminals & ~repeated


def discontinuities(observations: Tree, next_observations: Tree) -> np.ndarray:
    """Where the next observation differs from the next row, `[N - 1]`: an unflagged reset."""
    jumps = np.zeros(count_rows(observations) - 1, bool)
    for rows, after in zip(leaves(observations), leaves(next_observations), strict=True):
        if rows.dtype != after.dtype:  # One was rounded, so compare at the lower precision.
            rows, after = rows.astype(np.float32), after.astype(np.float32)
        jumps |= (rows[1:] != after[:-1]).any(axis=tuple(range(1, rows.ndim)))
    return jumps


def _lengths(ends: np.ndarray) -> np.ndarray:
    """The episode lengths that end flags `[N]` imply, including an unfinished last episode."""
    return np.diff(np.flatnonzero(np.append(ends[:-1], True)), prepend=-1)
