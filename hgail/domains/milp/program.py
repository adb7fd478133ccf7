"""A mixed-integer linear program as arrays, with its feasibility check and the primal gap."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

TOLERANCE = 1e-6


@dataclass(frozen=True, eq=False)
class Program:
    """Minimise costs · x + offset, subject to row_lower ≤ Ax ≤ row_upper and lower ≤ x ≤ upper.

    A maximisation is stored negated, with a `sign` of -1. The nonzeros of A are sorted by column.
    """

    name: str
    costs: np.ndarray  # [n]
    lower: np.ndarray
    upper: np.ndarray
    integer: np.ndarray
    row_lower: np.ndarray  # [m]
    row_upper: np.ndarray
    rows: np.ndarray  # [nonzeros]
    columns: np.ndarray
    coefficients: np.ndarray
    offset: float = 0.0
    sign: int = 1
    variables: Sequence[str] = ()  # The variables' names, if they have any.

    @property
    def choosable(self) -> np.ndarray:
        """The mask `[n]` of integer variables that are not fixed by their bounds."""
        return self.integer & (self.lower < self.upper)

    def cost(self, x: np.ndarray) -> float:
        return float(self.costs @ x + self.offset)

    def row_sums(self, entries: np.ndarray) -> np.ndarray:
        """Sum `entries`, which has one number per nonzero, within each of the m rows."""
        return np.bincount(self.rows, entries, len(self.row_lower))

    def activities(self, x: np.ndarray) -> np.ndarray:
        return self.row_sums(self.coefficients * x[self.columns])

    def round_integers(self, x: np.ndarray) -> np.ndarray:
        return np.where(self.integer, np.rint(x), x) + 0.0  # Adding 0.0 turns -0 into 0.

    def is_feasible(self, x: np.ndarray) -> bool:
        """Check integrality exactly, and bounds and rows up to tolerance and rounding error."""
        terms = self.coefficients * x[self.columns]
        sums, slack = self.row_sums(terms), TOLERANCE + 1e-12 * self.row_sums(np.abs(terms))
        return bool(
            np.array_equal(x, self.round_integers(x))
            and np.all((x >= self.lower - TOLERANCE) & (x <= self.upper + TOLERANCE))
            and np.all((sums >= self.row_lower - slack) & (sums <= self.row_upper + slack))
        )

    def subproblem(self, free: np.ndarray, x: np.ndarray) -> "Program":
        """Return the sub-problem over the variables in `free` `[n]`, with the rest fixed at `x`."""
        inside, fixed = free[self.columns], np.where(free, 0.0, x)
        touched, taken = self.row_sums(inside) > 0, self.activities(fixed)
        return replace(
            self,
            costs=self.costs[free],
            lower=self.lower[free],
            upper=self.upper[free],
            integer=self.integer[free],
            row_lower=(self.row_lower - taken)[touched],
            row_upper=(self.row_upper - taken)[touched],
            rows=np.cumsum(touched)[self.rows[inside]] - 1,
            columns=np.cumsum(free)[self.columns[inside]] - 1,
            coefficients=self.coefficients[inside],
            offset=self.cost(fixed),
            variables=(),
        )


def primal_gap(cost: float, optimum: float) -> float:
    """Return (cost - optimum) / max(|cost|, |optimum|), clipped to [0, 1] (Berthold, 2013).

    The gap is 1 if the signs differ, or if the optimum is 0 and has not been reached.
    """
    excess, size = cost - optimum, max(abs(cost), abs(optimum))
    return 0.0 if excess <= TOLERANCE + 1e-9 * size else min(1.0, excess / size)
