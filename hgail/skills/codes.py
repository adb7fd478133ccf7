"""A latent as a few numbered skills, whether it is categorical or Gaussian."""

import numpy as np
from gymnasium import Space, spaces

_FEWEST_CODES = 4


def skill_values(space: Space) -> np.ndarray:
    """The value of a latent for each skill: `[K]` indices, or `[K, D]` codes.

    The codes are a cosine basis. So they lie far apart, and over the skills each dimension has the
    mean and the variance of a standard normal latent.
    """
    if isinstance(space, spaces.Discrete):
        return np.arange(space.n, dtype=np.int32)
    (dim,) = space.shape or ()
    n = max(dim + 1, _FEWEST_CODES)
    angles = np.pi * np.outer(np.arange(n) + 0.5, np.arange(1, dim + 1)) / n
    return (np.sqrt(2) * np.cos(angles)).astype(np.float32)


def nearest_skill(space: Space, latents: np.ndarray) -> np.ndarray:
    """The skill `[S]` that each of a latent's values `[S]` or `[S, D]` stands for."""
    if isinstance(space, spaces.Discrete):
        return latents
    return np.square(latents[:, None] - skill_values(space)).sum(-1).argmin(-1)


def segment_starts(labels: np.ndarray, episode_starts: np.ndarray) -> np.ndarray:
    """`[S]`, true where an episode starts or the label changes."""
    return episode_starts | (labels != np.roll(labels, 1))


def median_length(labels: np.ndarray, episode_starts: np.ndarray) -> float:
    """The median number of rows in a segment. An episode's end cuts its last segment short."""
    firsts = np.flatnonzero(segment_starts(labels, episode_starts))
    return float(np.median(np.diff(firsts, append=len(labels))))
