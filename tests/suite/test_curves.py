import pytest

from hgail.errors import InputError
from hgail.suite.curves import MAX_POINTS, choose_x, learning_curve
from hgail.suite.folders import find_runs
from hgail.suite.statistics import Average
from tests.suite.made_up_runs import write_files, write_run


def curve_of(folder, x="Iteration", smooth=1):
    return learning_curve(find_runs([folder]), x, "AverageReturn", Average(), smooth)


def test_a_curve_says_where_it_averages_only_the_survivors(tmp_path):
    write_run(tmp_path / "a", [0, 2, 4, 6])
    write_run(tmp_path / "b", [2, 0], state="failed")
    curve = curve_of(tmp_path)
    assert curve.estimate.center.tolist() == [1, 1, 4, 6]
    assert curve.complete.tolist() == [True, True, False, False]
    assert curve.stops.tolist() == [1]


def test_a_seed_that_logged_nothing_leaves_the_whole_curve_incomplete(tmp_path):
    write_run(tmp_path / "a")
    write_run(tmp_path / "b", [], state="failed")
    assert curve_of(tmp_path).complete.tolist() == [False] * 3


def test_empty_cells_are_bridged_and_never_read_as_zero(tmp_path):
    write_run(tmp_path / "a", [10, None, 30])
    write_run(tmp_path / "b", [None, 40, 50])
    assert curve_of(tmp_path).estimate.center.tolist() == [10, 30, 40]
    assert curve_of(tmp_path, smooth=2).estimate.center.tolist() == [10, 27.5, 32.5]


def test_a_last_value_holds_through_a_usual_gap_but_not_for_ever(tmp_path):
    write_run(tmp_path / "a", [0] * 7)
    write_run(tmp_path / "b", [2, None, 4, None, None, None, None])
    assert curve_of(tmp_path).estimate.center.tolist() == [1, 1.5, 2, 2, 2, 0, 0]


def test_runs_at_different_speeds_are_compared_at_the_same_second(tmp_path):
    write_run(tmp_path / "a", [0, 10, 20, 30], pace=1)
    write_run(tmp_path / "b", [0, 10], pace=2)
    curve = curve_of(tmp_path, "Time")
    assert curve.x.tolist() == [1, 2, 3, 4]
    assert curve.estimate.center.tolist() == [0, 5, 12.5, 20]


def test_runs_of_one_row_make_one_point(tmp_path):
    write_run(tmp_path / "a", [10], pace=1)
    write_run(tmp_path / "b", [20], pace=2)
    curve = curve_of(tmp_path, "Time")
    assert (curve.x.tolist(), curve.estimate.center.tolist()) == ([1.5], [15])


def test_a_long_curve_is_thinned_but_keeps_each_runs_end(tmp_path):
    write_run(tmp_path / "a", range(5000))
    write_run(tmp_path / "b", range(1235))
    curve = curve_of(tmp_path)
    assert len(curve.x) <= MAX_POINTS + 4
    assert curve.x[curve.complete][-1] == 1234
    assert curve.estimate.center == pytest.approx(curve.x)


def test_the_default_axis_is_one_that_every_run_has(tmp_path):
    write_run(tmp_path / "ours")
    assert choose_x(find_runs([tmp_path]), None) == "EnvSteps"
    write_files(tmp_path / "rllab", progress_csv="Iteration,AverageReturn\n0,1\n")
    assert choose_x(find_runs([tmp_path]), None) == "Iteration"
    with pytest.raises(InputError, match="1 of 2 runs did not log EnvSteps"):
        choose_x(find_runs([tmp_path]), "steps")
