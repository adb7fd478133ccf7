"""Averages over seeds, with percentile bootstrap intervals (Agarwal et al., 2021)."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

STATISTICS = {"mean": "mean", "iqm": "interquartile mean"}
RESAMPLES = 2000


class Estimate(NamedTuple):
    """Arrays `[points]`. `center` is NaN with no seeds, and the interval with fewer than two."""

    center: np.ndarray
    low: np.ndarray
    high: np.ndarray
    seeds: np.ndarray


class Average(NamedTuple):
    """The statistic and confidence level with which seeds are averaged."""

    statistic: str = "mean"
    confidence: float = 0.95

    def __str__(self) -> str:
        name = STATISTICS[self.statistic].capitalize()
        return (
            f"{name} over seeds, with a {100 * self.confidence:g}% bootstrap interval "
            f"(their range if fewer than {self.fewest_seeds})"
        )

    @property
    def fewest_seeds(self) -> int:
        """The range of n seeds holds their true median with probability 1 - 2^(1 - n). With fewer
        seeds than this, no interval inside that range has the confidence."""
        return math.ceil(1 - math.log2(1 - self.confidence))

    def of(self, values: np.ndarray) -> Estimate:
        """Average `values: [seeds, points]` over the seeds that are not NaN at each point."""
        ranked = np.sort(values, axis=0)  # NaN sorts last.
        seeds = np.count_nonzero(~np.isnan(values), axis=0)
        center, low, high = np.full((3, values.shape[1]), np.nan)
        tail = (1 - self.confidence) / 2
        for n in np.unique(seeds[seeds > 0]).tolist():
            points = seeds == n
            present = ranked[:n, points].T
            center[points] = present @ _rank_weights(self.statistic, n)
            if 1 < n < self.fewest_seeds:
                low[points], high[points] = present[:, 0], present[:, -1]
            elif n > 1:
                resampled = present @ _resampled_weights(self.statistic, n)
                resampled.sort(axis=1)
                edge = int(tail * RESAMPLES)
                low[points], high[points] = resampled[:, edge], resampled[:, -1 - edge]
        return Estimate(center, low, high, seeds)


def trailing_mean(values: np.ndarray, window: int) -> np.ndarray:
    """The mean of each value and the `window - 1` before it, or as many as there are."""
    if window == 1 or not len(values):
        return values
    # A difference of cumulative sums would lose precision after one huge value.
    sums = np.convolve(values, np.ones(min(window, len(values))))[: len(values)]
    return sums / np.minimum(np.arange(1, len(values) + 1), window)


def _rank_weights(statistic: str, n: int) -> np.ndarray:
    """The weights `[n]` that express the statistic as a weighted sum of the sorted values."""
    trimmed = n // 4 if statistic == "iqm" else 0
    kept = n - 2 * trimmed
    return np.pad(np.full(kept, 1 / kept), trimmed)


@lru_cache(maxsize=16)
def _resampled_weights(statistic: str, n: int) -> np.ndarray:
    """The weight of each sorted value in each resample's statistic, [n, RESAMPLES].

    Drawing ranks and not values lets one matrix product resample every point of a curve.
    """
    ranks = np.sort(np.random.default_rng(0).integers(n, size=(RESAMPLES, n)), axis=1)
    weights = np.zeros((n, RESAMPLES))
    np.add.at(weights, (ranks, np.arange(RESAMPLES)[:, None]), _rank_weights(statistic, n))
    return weights
