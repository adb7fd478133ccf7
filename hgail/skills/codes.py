"""Maps between numbered skills and the values of a categorical or Gaussian latent."""

import numpy as np
from gymnasium import Space, spaces

_MIN_CODES = 4


def skill_values(space: Space) -> np.ndarray:
    """Return the latent value of each skill: indices `[K]`, or Gaussian codes `[K, D]`.

    The codes form a cosine basis. They lie far apart, and across the skills each dimension has the
    mean and the variance of a standard normal variable.
    """
    if isinstance(space, spaces.Discrete):
        return np.arange(space.n, dtype=np.int32)
    (dim,) = space.shape or ()
    n = max(dim + 1, _MIN_CODES)
    angles = np.pi * np.outer(np.arange(n) + 0.5, np.arange(1, dim + 1)) / n
    return (np.sqrt(2) * np.cos(angles)).astype(np.float32)


def nearest_skill(space: Space, latents: np.ndarray) -> np.ndarray:
    """Return the skill `[S]` nearest to each of the `latents`, which are `[S]` or `[S, D]`."""
    if isinstance(space, spaces.Discrete):
        return latents
    return np.square(latents[:, None] - skill_values(space)).sum(-1).argmin(-1)


def segment_starts(labels: np.ndarray, episode_starts: np.ndarray) -> np.ndarray:
    """Return `[S]`, true where an episode starts or the label changes. Both inputs are `[S]`."""
    return episode_starts | (labels != np.roll(labels, 1))


def median_length(labels: np.ndarray, episode_starts: np.ndarray) -> float:
    """Return the median number of rows in a segment. A segment also ends with its episode."""
    firsts = np.flatnonzero(segment_starts(labels, episode_starts))
    return float(np.median(np.diff(firsts, append=len(labels))))
