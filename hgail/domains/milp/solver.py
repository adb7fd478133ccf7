"""The interface to HiGHS, which solves programs and their relaxations, and parses model files."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hgail.domains.milp.program import Program
from hgail.errors import InputError, import_extra

# Plain branch and bound. On small programs, HiGHS's heuristics and cuts take ten times as long.
QUICK = {
    "mip_heuristic_run_feasibility_jump": False,
    "mip_heuristic_run_rins": False,
    "mip_heuristic_run_rens": False,
    "mip_heuristic_run_root_reduced_cost": False,
    "mip_allow_restart": False,
    "mip_detect_symmetry": False,
    "mip_pscost_minreliable": 0,
    "mip_pool_soft_limit": 1,
}


class Relaxation(NamedTuple):
    """The optimal solution of the LP relaxation."""

    cost: float
    values: np.ndarray  # [n]
    reduced_costs: np.ndarray  # [n]
    activities: np.ndarray  # [m]
    duals: np.ndarray  # [m]


class SolverResult(NamedTuple):
    solution: np.ndarray | None  # The best one found, if it passed `Program.is_feasible`.
    bound: float  # A lower bound on the cost, which is infinite if the program is infeasible.
    is_optimal: bool


def relax(program: Program) -> Relaxation:
    """Solve the LP relaxation. Raises `InputError` if it has no optimum."""
    highs = _run(replace(program, integer=np.zeros_like(program.integer)))
    if (status := highs.getModelStatus().name) != "kOptimal":
        causes = {
            "kInfeasible": "is infeasible, even without its integrality constraints. Check "
            "its constraints and bounds",
            "kUnbounded": "is unbounded: its objective can improve without end. Bound its "
            "variables, and check whether it should be minimised or maximised",
        }
        cause = causes.get(status, f"has a relaxation that HiGHS could not solve ({status})")
        raise InputError(f"{program.name} {cause}.")
    found = highs.getSolution()
    arrays = found.col_value, found.col_dual, found.row_value, found.row_dual
    return Relaxation(highs.getObjectiveValue(), *map(np.array, arrays))


def solve(program: Program, seconds: float, **options: Any) -> SolverResult:
    """Solve a program that is known to be bounded. `options` are passed to HiGHS."""
    highs = _run(program, time_limit=float(seconds), mip_rel_gap=0.0, **options)
    status, found = highs.getModelStatus().name, highs.getSolution()
    x = program.round_integers(np.array(found.col_value)) if found.value_valid else None
    x = x if x is not None and program.is_feasible(x) else None
    bound = np.inf if status.endswith("Infeasible") else highs.getInfo().mip_dual_bound
    return SolverResult(x, bound, status == "kOptimal" and x is not None)


def parse(path: Path) -> tuple[Any, list[str]]:
    """Return HiGHS's model of an `.mps` or `.lp` file, and the warnings and errors it logged."""
    highs, log = _new_solver(), []
    highs.setOptionValue("log_to_console", False)
    highs.cbLogging.subscribe(lambda event: log.append(event.message.strip()))
    highs.readModel(str(path))
    return highs.getModel(), [line for line in log if line.startswith(("WARNING", "ERROR"))]


def load(highs: Any, p: Program) -> None:
    n, by_column, minimize = len(p.costs), 1, 1
    status = highs.passModel(
        *(n, len(p.row_lower), len(p.rows), by_column, minimize, p.offset),
        *(p.costs, p.lower, p.upper, p.row_lower, p.row_upper),
        *(np.searchsorted(p.columns, np.arange(n + 1)), p.rows, p.coefficients, p.integer),
    )
    if status.name == "kError":
        raise InputError(f"HiGHS does not accept {p.name}. Check for huge or infinite numbers.")


def _run(program: Program, **options: Any) -> Any:
    """Run a new solver, because a reused one counts earlier runs against the time limit."""
    highs = _new_solver()
    highs.silent()
    highs.resetGlobalScheduler(True)  # Otherwise the thread count cannot be changed.
    for name, value in {"threads": 1, **options}.items():
        highs.setOptionValue(name, value)
    load(highs, program)
    highs.run()
    return highs


def _new_solver() -> Any:
    return import_extra("highspy", "milp", "hgail/MILP-v0").Highs()
