"""Random set covers: choose the cheapest columns that leave no row uncovered."""

import numpy as np

from hgail.domains.milp.program import Program

_MIN_IN_A_ROW, _MAX_COST = 2, 100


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
