import math

import numpy as np
import pytest

from hgail.suite.sweep.request import sweep_of
from hgail.suite.sweep.search import Search

pytest.importorskip("optuna", reason="--search needs the sweep extra")


def search(folder, *texts, **typed):
    place = {"exp_dir": str(folder.parent), "exp_name": folder.name}
    return Search(sweep_of(None, {"search": texts, **typed}, place))


@pytest.mark.parametrize("sign", [1, -1])
def test_it_closes_in_on_a_known_optimum_though_restarted_at_every_step(tmp_path, sign):
    def late_error(minimize):
        errors, folder = [], tmp_path / str(minimize)
        folder.mkdir()
        for _ in range(30):
            again = search(folder, "trpo_step_size=1e-6:1:log", minimize=minimize)
            point = again.propose([sign * error for error in errors])
            errors.append(abs(math.log10(point["trpo_step_size"][0]) + 2))
        return np.median(errors[15:])

    # In powers of ten. Draws at random have a median of 1.5, and Optuna in one study about 0.85.
    assert late_error(minimize=sign > 0) < 1 and late_error(minimize=sign < 0) > 2


def test_no_point_is_tried_twice_and_other_ranges_keep_those_that_fit(tmp_path):
    small = search(tmp_path, "cg_iterations=1:3", "baseline=mlp,linear")
    while small.propose([math.nan, None, 1.0, 2.0, 0.0, 3.0][: len(small.points)]):
        pass
    assert len({str(point) for point in small.points}) == len(small.points) == 6
    assert len(search(tmp_path, "cg_iterations=2:9", "baseline=mlp,linear").points) == 4
    assert not search(tmp_path, "cg_iterations=1:3").points
