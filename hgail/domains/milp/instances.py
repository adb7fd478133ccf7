"""Problem instances, generated or read from files, with their initial solutions and optima."""

import functools
import warnings
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hgail.data.files import times_of_change
from hgail.domains.milp.model_files import read_program
from hgail.domains.milp.program import Program
from hgail.domains.milp.search import reoptimize
from hgail.domains.milp.solver import QUICK, Relaxation, relax, solve
from hgail.errors import InputError

SPLITS = ("train", "validation", "test")
_STARTS = 8  # The number of initial solutions for each file.
_QUICK_NODES = 500  # The node limit for plain branch and bound, before HiGHS's defaults are tried.
_MIN_SECONDS_FOR_A_START = 60
_MIN_IN_A_ROW, _MAX_COST = 2, 100


class Instance(NamedTuple):
    program: Program
    relaxation: Relaxation
    start: np.ndarray
    optimum: float  # Or a lower bound. It is used for the reward, and is never observed.


@dataclass(frozen=True)
class SetCovers:
    """Generated set covers. Splits are disjoint, and environment copies share cached optima."""

    rows: int
    columns: int
    density: float
    split: str
    count: int
    seconds: float

    def draw(self, rng: np.random.Generator) -> Instance:
        index = int(rng.integers(self.count))
        program = self.program(index)
        start = first_cover(program, rng.permutation(self.columns))
        return Instance(program, relax(program), start, _generated_optimum(self, index))

    def program(self, index: int) -> Program:
        rng = np.random.default_rng([SPLITS.index(self.split), index])
        name = f"set cover {index} of the {self.split} split"
        return set_cover(rng, self.rows, self.columns, self.density, name)


class Files:
    """Programs from files. All are validated at once, but each optimum is computed on first use."""

    def __init__(self, paths: list[Path], seconds: float) -> None:
        self._files = [_file(path, times_of_change(path), seconds) for path in paths]

    def draw(self, rng: np.random.Generator) -> Instance:
        file = self._files[rng.integers(len(self._files))]
        start = file.start(int(rng.integers(_STARTS)))
        return Instance(file.program, file.relaxation, start, file.optimum)


def optimum_of(program: Program, seconds: float) -> float:
    """Return the optimal cost, or a lower bound if HiGHS cannot prove one in time."""
    if not seconds:
        return relax(program).cost
    answer = solve(program, seconds, **QUICK, mip_max_nodes=_QUICK_NODES)
    bound = answer.bound
    if not answer.is_optimal:
        answer = solve(program, seconds)
    if answer.is_optimal and answer.solution is not None:
        return program.cost(answer.solution)
    warnings.warn(
        f"HiGHS did not prove an optimum in {seconds:g} s. Such gaps are measured from its bound, "
        "and may be too large. For exact ones, raise optimum_seconds.",
        stacklevel=1,
    )
    return max(bound, answer.bound, relax(program).cost)


@functools.lru_cache(2**16)
def _generated_optimum(source: SetCovers, index: int) -> float:
    return optimum_of(source.program(index), source.seconds)


class _File:
    def __init__(self, program: Program, seconds: float) -> None:
        self.program, self._seconds = program, seconds
        # This comes first, because an infeasible program can have an unbounded relaxation.
        self._starts = {0: _initial_solution(program, 0, seconds)}
        self.relaxation = relax(program)

    @functools.cached_property
    def optimum(self) -> float:
        return optimum_of(self.program, self._seconds)

    def start(self, number: int) -> np.ndarray:
        if number not in self._starts:
            self._starts[number] = self._starts[0]
            with suppress(InputError):  # Other random costs can make the search time out.
                self._starts[number] = _initial_solution(self.program, number, self._seconds)
        return self._starts[number]


@functools.cache
def _file(path: Path, changed: tuple[int, ...], seconds: float) -> _File:
    return _File(read_program(path), seconds)


def _initial_solution(program: Program, seed: int, seconds: float) -> np.ndarray:
    """Return HiGHS's first solution under random costs, with its continuous variables optimised."""
    seconds = max(seconds, _MIN_SECONDS_FOR_A_START)
    bounded = program.integer & np.isfinite(program.lower) & np.isfinite(program.upper)
    costs = np.random.default_rng(seed).standard_normal(len(bounded)) * bounded
    answer = solve(replace(program, costs=costs), seconds, mip_max_improving_sols=1)
    if answer.bound == np.inf:
        raise InputError(
            f"{program.name} is infeasible: no values meet all its constraints, bounds and "
            "integrality. There is no solution to improve."
        )
    if answer.solution is None:
        raise InputError(
            f"In {seconds:g} s HiGHS found no solution of {program.name} that passes the check of "
            "feasibility, and the search starts from one. Raise optimum_seconds, or rescale it."
        )
    return reoptimize(program, answer.solution, np.zeros_like(bounded), seconds)


def set_cover(rng: np.random.Generator, m: int, n: int, density: float, name: str) -> Program:
    """Sample a set cover with m rows and n columns. Every row has at least two nonzeros."""
    places = rng.choice(m * n, rng.binomial(m * n, density), replace=False)  # column · m + row
    counts, more = np.bincount(places % m, minlength=m), []
    short = np.flatnonzero(counts < _MIN_IN_A_ROW)
    for row in short:
        more.append(rng.choice(n, _MIN_IN_A_ROW, replace=False) * m + row)
    places = np.concatenate([places[counts[places % m] >= _MIN_IN_A_ROW], *more])
    columns, rows = np.divmod(np.sort(places), m)
    return Program(
        name,
        costs=rng.integers(1, _MAX_COST + 1, n).astype(float),
        lower=np.zeros(n),
        upper=np.ones(n),
        integer=np.ones(n, bool),
        row_lower=np.ones(m),
        row_upper=np.full(m, np.inf),
        rows=rows,
        columns=columns,
        coefficients=np.ones(len(rows)),
    )


def first_cover(program: Program, order: np.ndarray) -> np.ndarray:
    """Build a feasible cover by going through `order` and keeping columns that cover a new row."""
    earliest = np.full(len(program.row_lower), len(order))
    np.minimum.at(earliest, program.rows, np.argsort(order)[program.columns])
    x = np.zeros(len(order))
    x[order[earliest]] = 1
    return x
