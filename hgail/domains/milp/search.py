"""Large-neighbourhood search, which repeatedly frees some integer variables and optimises them."""

import numpy as np

from hgail.domains.milp.program import TOLERANCE, Program, primal_gap
from hgail.domains.milp.solver import QUICK, Relaxation, solve


def reoptimize(program: Program, x: np.ndarray, freed: np.ndarray, seconds: float) -> np.ndarray:
    """Return the best solution that changes only `freed` `[n]` and continuous variables, or `x`.

    An equally good solution is accepted, so that the search can cross a plateau.
    """
    free, moved = freed | ~program.integer, x.copy()
    found = solve(program.subproblem(free, x), seconds, **QUICK).solution if free.any() else None
    if found is None:
        return x
    moved[free] = found
    return moved if program.is_feasible(moved) and program.cost(moved) <= program.cost(x) else x


class Search:
    """The incumbent solution and the history of the search."""

    def __init__(self, program: Program, relaxation: Relaxation, start: np.ndarray) -> None:
        self.program, self.relaxation, self.solution = program, relaxation, start
        self.cost, self.stalled = program.cost(start), 0  # Steps since the last improvement.
        self.freed, self.changed = np.zeros((2, len(start)), bool)  # In the last step.
        # How often each variable was freed since it last changed, and since the last improvement.
        self.idle, self.failures = np.zeros((2, len(start)))

    @property
    def bound_gap(self) -> float:
        """The gap to the LP relaxation. A gap of 0 proves that the solution is optimal."""
        return primal_gap(self.cost, self.relaxation.cost)

    @property
    def lp_delta(self) -> np.ndarray:
        """The LP relaxation's value minus the incumbent's, for each of the n variables."""
        lp_delta = self.relaxation.values - self.solution
        return np.where(np.abs(lp_delta) > TOLERANCE, lp_delta, 0.0)

    def move(self, freed: np.ndarray, seconds: float) -> None:
        solution = reoptimize(self.program, self.solution, freed, seconds)
        cost = self.program.cost(solution)
        self.freed, self.changed = freed, np.abs(solution - self.solution) > TOLERANCE
        self.idle = np.where(self.changed, 0, self.idle + freed)
        if primal_gap(self.cost, cost) > 0:
            self.stalled, self.failures = 0, np.zeros(len(freed))
        else:
            self.stalled, self.failures = self.stalled + 1, self.failures + freed
        self.solution, self.cost = solution, cost
