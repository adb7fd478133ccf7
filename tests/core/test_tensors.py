import numpy as np
import pytest

from hgail.core.kernel import kernel
from hgail.core.program import to_numpy
from hgail.core.tensors import compute_where, scan


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("width", [2, 3000])  # Long outputs are written in another way.
def test_a_scan_keeps_every_output_in_its_place(width, reverse):
    def step(total, x):
        return total + x, (total + x, x > 4)

    values = np.random.default_rng(0).integers(0, 10, (7, width))
    run = kernel(lambda start, x: scan(step, start, x, reverse))
    total, (sums, large) = to_numpy(run(0 * values[0], values))
    order = slice(None, None, -1 if reverse else 1)
    assert np.array_equal(sums, values[order].cumsum(0)[order])
    assert np.array_equal(total, values.sum(0)) and np.array_equal(large, values > 4)


def test_rows_are_computed_where_they_are_wanted_however_many_those_are():
    run = kernel(lambda mask, x: compute_where(mask, lambda _, some: 2 * some, x, -x))
    rng = np.random.default_rng(0)
    x = rng.normal(size=(37, 2)).astype(np.float32)
    for share in (0, 0.05, 0.5, 0.95, 1):
        mask = rng.random(37) < share
        assert np.array_equal(run(mask, x), np.where(mask[:, None], 2 * x, -x))
