"""The graph observation, whose nodes are the variables, the constraints and the objective.

Features lie in [-1, 1] and are invariant to the scale of costs and rows, so that a policy can
generalise to other programs.
"""

import numpy as np
from gymnasium import spaces

from hgail.domains.milp.program import TOLERANCE, Program
from hgail.domains.milp.search import Search

FEATURES = (
    *("is_variable", "is_constraint", "is_objective"),
    *("is_integer", "cost", "at_lower", "at_upper", "pulled_up", "pulled_down", "fractional"),
    *("reduced_cost", "affordable", "just_freed", "just_changed", "idle", "failures"),
    *("is_equation", "is_tight", "slack", "dual"),
    "blame",  # Both variables and constraints have this feature.
)
SPACE = spaces.Graph(spaces.Box(-1, 1, (len(FEATURES),)), spaces.Box(-1, 1, (1,)))
_COLUMNS = {name: column for column, name in enumerate(FEATURES)}


def softsign(x: np.ndarray | float) -> np.ndarray:
    return x / (1 + np.abs(x))


class GraphBuilder:
    """Builds the graph of a search, computing the static features only once.

    An edge leads from a variable to a constraint or the objective. Its feature is the coefficient
    divided by the row's largest, with the sign flipped for ≤ constraints.
    """

    def __init__(self, search: Search) -> None:
        p, relaxed = search.program, search.relaxation
        n, m, priced = len(p.costs), len(p.row_lower), np.flatnonzero(p.costs)
        self._search, self._scales = search, _row_scales(p)
        self._variables, self._constraints = slice(n), slice(n, n + m)
        prices = np.abs(p.costs[priced]) if len(priced) else np.ones(1)
        sides = np.where(np.isfinite(p.row_lower), 1, -1)
        shares = p.coefficients * (sides / self._scales)[p.rows], p.costs[priced] / prices.max()
        self._edges = np.concatenate(shares, dtype=np.float32)[:, None]
        ends = np.append(p.columns, priced), n + np.append(p.rows, np.full(len(priced), m))
        self._links = np.stack(ends, 1, dtype=np.int32)

        self._nodes = np.zeros((n + m + 1, len(FEATURES)), np.float32)
        _write(self._nodes[-1:], is_objective=1)
        _write(
            self._nodes[self._variables],
            is_variable=1,
            is_integer=p.integer,
            cost=softsign(p.costs / prices.mean()),
            fractional=2 * np.abs(relaxed.values - p.round_integers(relaxed.values)),
            reduced_cost=softsign(np.abs(relaxed.reduced_costs) / prices.mean()),
        )
        _write(
            self._nodes[self._constraints],
            is_constraint=1,
            is_equation=p.row_lower == p.row_upper,
            dual=softsign(np.abs(relaxed.duals) * self._scales / prices.mean()),
        )

    def graph(self) -> spaces.GraphInstance:
        """Return the graph for the current solution.

        By LP duality, the cost above the relaxation's is a sum of one term per variable and row.
        `blame` is that term divided by the largest. A variable is `affordable` if its reduced cost
        is below the sum. Otherwise, reduced-cost fixing shows that it need not move.
        """
        search, nodes = self._search, self._nodes.copy()
        p, relaxed, x = search.program, search.relaxation, search.solution
        sums, excess = p.activities(x), max(search.cost - relaxed.cost, TOLERANCE)
        slack = np.clip(np.minimum(sums - p.row_lower, p.row_upper - sums) / self._scales, 0, 1e6)
        _write(
            nodes[self._variables],
            at_lower=x <= p.lower + TOLERANCE,
            at_upper=x >= p.upper - TOLERANCE,
            pulled_up=np.clip(search.lp_delta, 0, 1),
            pulled_down=np.clip(-search.lp_delta, 0, 1),
            affordable=np.maximum(1 - np.abs(relaxed.reduced_costs) / excess, 0),
            just_freed=search.freed,
            just_changed=search.changed,
            idle=softsign(search.idle / 2),
            failures=softsign(search.failures / 2),
        )
        _write(nodes[self._constraints], is_tight=slack <= TOLERANCE, slack=softsign(slack))
        terms = relaxed.reduced_costs * search.lp_delta, relaxed.duals * (sums - relaxed.activities)
        blame = np.abs(np.concatenate(terms))
        _write(nodes[:-1], blame=blame / max(blame.max(), TOLERANCE))
        return spaces.GraphInstance(nodes, self._edges.copy(), self._links.copy())


def _write(nodes: np.ndarray, **features: np.ndarray | int) -> None:
    for name, values in features.items():
        nodes[:, _COLUMNS[name]] = values


def _row_scales(program: Program) -> np.ndarray:
    """Return the magnitude `[m]` of each row's largest coefficient, or 1 for an empty row."""
    largest = np.zeros(len(program.row_lower))
    np.maximum.at(largest, program.rows, np.abs(program.coefficients))
    return np.where(largest > 0, largest, 1.0)
