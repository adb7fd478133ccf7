import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hgail.domains.milp import search
from hgail.domains.milp.instances import first_cover, set_cover
from hgail.domains.milp.model_files import read_program
from hgail.domains.milp.program import primal_gap
from hgail.domains.milp.search import reoptimize
from hgail.domains.milp.solver import SolverResult


def dense(program):
    matrix = np.zeros((len(program.row_lower), len(program.costs)))
    np.add.at(matrix, (program.rows, program.columns), program.coefficients)
    return matrix


@pytest.mark.parametrize(
    ("cost", "optimum", "gap"),
    [(10, 8, 0.2), (-8, -10, 0.2), (0, 0, 0), (1e-9, 0, 0), (3, 0, 1), (0, -3, 1), (1, -1, 1)],
)
def test_the_primal_gap(cost, optimum, gap):
    assert primal_gap(cost, optimum) == pytest.approx(gap)


def test_feasibility_covers_rows_bounds_and_integrality(saved, mixed):
    program = read_program(saved(mixed))
    assert program.is_feasible(np.array([4, 2, 0.5]))
    for x in ([4, 2, 0.501], [2, 2, 0], [5, 0, 0], [4, 2, -1], [3.5, 2, 0], [4, 2, np.nan]):
        assert not program.is_feasible(np.array(x, float))


@given(st.integers(0, 10_000))
def test_a_move_is_the_best_that_changes_only_what_was_freed(seed):
    rng = np.random.default_rng(seed)
    program = set_cover(rng, 8, 12, 0.25, "small")
    start, freed = first_cover(program, rng.permutation(12)), rng.permutation(12) < 6
    every = np.tile(start, (64, 1))
    every[:, freed] = list(itertools.product([0, 1], repeat=6))
    covers = every[(every @ dense(program).T >= 1).all(1)]
    moved = reoptimize(program, start, freed, 10)
    assert (covers == moved).all(1).any()
    assert program.cost(moved) == (covers @ program.costs).min()


def test_an_infeasible_answer_of_the_solver_is_never_taken(saved, mixed, monkeypatch):
    monkeypatch.setattr(
        search, "solve", lambda *_, **__: SolverResult(np.array([4, 9, 0.0]), 0, True)
    )
    start = np.array([1.0, 0, 0])
    assert reoptimize(read_program(saved(mixed)), start, np.ones(3, bool), 1) is start


def test_set_covers_and_their_starts_are_as_described():
    rng = np.random.default_rng(0)
    assert dense(set_cover(rng, 100, 200, 0.05, "")).mean() == pytest.approx(0.05, rel=0.1)
    program, order = set_cover(rng, 100, 200, 0.01, "sparse"), rng.permutation(200)
    matrix, kept = dense(program), np.zeros(200)
    assert matrix.max() == 1 and matrix.sum(1).min() == 2
    assert set(program.costs) <= set(range(1, 101))
    for column in order:
        kept[column] = matrix[matrix @ kept == 0, column].any()
    assert first_cover(program, order).tolist() == kept.tolist()
