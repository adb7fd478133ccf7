from hgail.suite.scores import Scoring, score_frame, score_table
from tests.suite.made_up_runs import groups_in, write_run


def test_a_runs_score_is_the_mean_of_its_last_logged_values(tmp_path):
    (group,) = groups_in(write_run(tmp_path / "run", [*range(20), None]))
    assert Scoring().of_group(group, "AverageReturn").center == 18.5
    assert Scoring(last=5).of_group(group, "AverageReturn").center == 17


def test_a_crashed_seed_counts_and_a_silent_one_is_declared(tmp_path):
    write_run(tmp_path / "a", [0, 0, 100])
    write_run(tmp_path / "b", [-20], state="failed")
    write_run(tmp_path / "c", [], state="failed")
    arguments = groups_in(tmp_path), ["AverageReturn"], Scoring()
    assert score_table(*arguments).to_dict("records") == [
        {"AverageReturn": "40 [-20, 100] (from 2 of 3)", "seeds finished": "1/3"}
    ]
    assert score_frame(*arguments).iloc[0].tolist() == [1, 3, 40, -20, 100, 2]
