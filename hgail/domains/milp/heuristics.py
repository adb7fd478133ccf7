"""Classic ways to choose the variables to free. Each ranks them, and the first k are taken."""

from collections.abc import Callable

import numpy as np

from hgail.domains.milp.search import Search

_MIN_WEIGHT = 1e-3  # This lets variables that agree with the relaxation be sampled too.


def _random_scores(search: Search, rng: np.random.Generator) -> np.ndarray:
    return rng.random(len(search.solution))


def _distance_scores(search: Search, rng: np.random.Generator) -> np.ndarray:
    """Score each variable by its distance from its value in the LP relaxation."""
    return np.abs(search.lp_delta)


def _shuffled_distance_scores(search: Search, rng: np.random.Generator) -> np.ndarray:
    """Score by that distance, with ties broken at random."""
    return np.abs(search.lp_delta) + 1e-6 * _random_scores(search, rng)


def _sampled_distance_scores(search: Search, rng: np.random.Generator) -> np.ndarray:
    """Add Gumbel noise, so that the top k are sampled in proportion to that distance."""
    return np.log(np.abs(search.lp_delta) + _MIN_WEIGHT) + rng.gumbel(size=len(search.solution))


HEURISTICS: dict[str, Callable[[Search, np.random.Generator], np.ndarray]] = {
    "random": _random_scores,
    "lp_top": _distance_scores,
    "lp_top_shuffled": _shuffled_distance_scores,
    "lp_sampled": _sampled_distance_scores,
}


def choose_by(heuristic: str, search: Search, k: int, rng: np.random.Generator) -> np.ndarray:
    """Return the heuristic's k best variables in order. If there are fewer, repeat the first."""
    legal = np.flatnonzero(search.program.choosable)
    best = legal[np.argsort(-HEURISTICS[heuristic](search, rng)[legal], kind="stable")[:k]]
    return np.pad(best, (0, k - len(best)), constant_values=best[0])
