"""The kinds of neighbourhood that an upper level chooses among. Each is a mask of variables."""

import numpy as np

from hgail.domains.milp.search import Search

KINDS = ("any", "differing", "connected", "untried")


def neighbourhoods(search: Search, k: int, rng: np.random.Generator) -> np.ndarray:
    """[n, kinds]. A kind that would be empty allows any variable.

    differing: from the relaxation, as in RINS (Danna et al., 2005).
    connected: 3k variables that are the fewest constraints away from one that differs.
    untried: not freed by the last move, nor by any since the cost last fell.
    """
    legal = search.program.choosable
    differing = legal & (search.pull != 0)
    centre = rng.choice(np.flatnonzero(differing if differing.any() else legal))
    untried = legal & ~search.freed & (search.failures == 0)
    masks = np.stack([legal, differing, _around(search, centre, 3 * k, rng), untried], 1)
    return np.where(masks.any(0), masks, legal[:, None])


def _around(search: Search, centre: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """Breadth first. The last layer is cut at random."""
    program, legal = search.program, search.program.choosable
    reached = np.arange(len(legal)) == centre
    nearness = rng.random(len(legal))  # Gains 1 for each round in which it has been reached.
    for _ in range(size):
        nearness += reached
        if np.count_nonzero(reached & legal) >= size:
            break
        touched = program.row_sums(reached[program.columns]) > 0
        reached[program.columns[touched[program.rows]]] = True
    nearest = np.argsort(-nearness * legal)[:size]
    return legal & (nearness >= 1) & np.isin(np.arange(len(legal)), nearest)
