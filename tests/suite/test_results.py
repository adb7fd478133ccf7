from hgail.suite.results import load_results
from tests.suite.made_up_runs import write_run


def test_the_frame_has_a_row_for_each_iteration_and_for_each_silent_run(tmp_path):
    write_run(tmp_path / "a", [1, 2], step=[0.1, 0.1], sizes=[4, 8], env_kwargs={"g": 5})
    write_run(tmp_path / "b", [5], step=[0.2, 0.2], sizes=[4, 8], env_kwargs={"g": 5})
    write_run(
        tmp_path / "c", [], "failed", seed=1, step=[0.2, 0.2], sizes=[4, 8], env_kwargs={"g": 5}
    )
    frame = load_results(tmp_path)
    assert frame["group"].tolist() == ["step=0.1"] * 2 + ["step=0.2"] * 2
    assert frame["AverageReturn"].fillna(-1).tolist() == [1, 2, 5, -1]
    assert frame["AverageReturn"].dtype == float
    assert frame.groupby("step")["run"].nunique().to_dict() == {0.1: 1, 0.2: 2}
    last = frame.iloc[-1][["run", "seed", "state", "sizes", "env_kwargs.g"]]
    assert last.tolist() == [str(tmp_path / "c"), 1, "failed", (4, 8), 5]
