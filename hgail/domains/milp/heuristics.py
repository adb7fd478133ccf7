"""Classic ways to choose the variables to free. Each ranks them, and the first k are taken."""

from collections.abc import Callable

import numpy as np

from hgail.domains.milp.search import Search

_LEAST_WEIGHT = 1e-3  # This lets variables that agree with the relaxation be sampled too.


def _at_random(search: Search, rng: np.random.Generator) -> np.ndarray:
    return rng.random(len(search.solution))


def _most_different(search: Search, rng: np.random.Generator) -> np.ndarray:
    """Score each variable by its distance from its value in the LP relaxation."""
    return np.abs(search.pull)


def _most_different_shuffled(search: Search, rng: np.random.Generator) -> np.ndarray:
    """Score by that distance, with ties broken at random."""
    return np.abs(search.pull) + 1e-6 * _at_random(search, rng)


def _sampled_by_difference(search: Search, rng: np.random.Generator) -> np.ndarray:
    """Add Gumbel noise, so that the top k are sampled in proportion to that distance."""
    return np.log(np.abs(search.pull) + _LEAST_WEIGHT) + rng.gumbel(size=len(search.solution))


HEURISTICS: dict[str, Callable[[Search, np.random.Generator], np.ndarray]] = {
    "random": _at_random,
    "lp_top": _most_different,
    "lp_top_shuffled": _most_different_shuffled,
    "lp_sampled": _sampled_by_difference,
}


def chosen_by(heuristic: str, search: Search, k: int, rng: np.random.Generator) -> np.ndarray:
    """Return the heuristic's k best variables in order. If there are fewer, repeat the first."""
    legal = np.flatnonzero(search.program.choosable)
    best = legal[np.argsort(-HEURISTICS[heuristic](search, rng)[legal], kind="stable")[:k]]
    return np.pad(best, (0, k - len(best)), constant_values=best[0])
