"""Ways to choose a neighbourhood: heuristics, and the masks that an upper level selects from."""

from collections.abc import Callable

import numpy as np

from hgail.domains.milp.search import Search

_MIN_WEIGHT = 1e-3  # This lets variables that agree with the relaxation be sampled too.
KINDS = ("any", "differing", "connected", "untried")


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


def neighbourhoods(search: Search, k: int, rng: np.random.Generator) -> np.ndarray:
    """Return a variable mask for each kind, `[n, kinds]`. An empty mask allows all variables.

    differing: the variables that differ from the LP relaxation, as in RINS (Danna et al., 2005).
    connected: the 3k variables closest in the constraint graph to one that differs.
    untried: those not freed by the last step, nor by any since the last improvement.
    """
    legal = search.program.choosable
    differing = legal & (search.lp_delta != 0)
    centre = int(rng.choice(np.flatnonzero(differing if differing.any() else legal)))
    untried = legal & ~search.freed & (search.failures == 0)
    masks = np.stack([legal, differing, _nearest(search, centre, 3 * k, rng), untried], 1)
    return np.where(masks.any(0), masks, legal[:, None])


def _nearest(search: Search, centre: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """Select `size` variables by breadth-first search, with ties in the last layer at random."""
    program, legal = search.program, search.program.choosable
    reached = np.arange(len(legal)) == centre
    nearness = rng.random(len(legal))  # This grows by 1 in each round after a variable is reached.
    for _ in range(size):
        nearness += reached
        if np.count_nonzero(reached & legal) >= size:
            break
        touched = program.row_sums(reached[program.columns]) > 0
        reached[program.columns[touched[program.rows]]] = True
    nearest = np.argsort(-nearness * legal)[:size]
    return legal & (nearness >= 1) & np.isin(np.arange(len(legal)), nearest)
