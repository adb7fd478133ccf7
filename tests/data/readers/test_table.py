import numpy as np
import pytest

from hgail.data.loader import load_demonstrations
from hgail.errors import InputError
from hgail.runs.segment import Segmentation

CLEAN = "episode,obs_0,obs_1,action,reward\n1,0.5,-2,0,1\n1,1.5,3,1,1\n2,2.5,4,1,0.25\n"


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8", **options):
        (tmp_path / "demos.csv").write_bytes(text.encode(encoding))
        return load_demonstrations(tmp_path / "demos.csv", **options)

    return load


def test_a_clean_file(load):
    demos = load(CLEAN)
    assert demos.observations.tolist() == [[0.5, -2], [1.5, 3], [2.5, 4]]
    assert demos.actions.dtype.kind == "i"
    assert demos.returns.tolist() == [2, 0.25]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", " , ").upper(),
        CLEAN.replace("\n", ",\n\n") + ",,,,,\n",
        CLEAN.replace("-", "−"),
        "Episode observations and actions, 3 May\n\n" + CLEAN + "# checked\n",
        "# " + CLEAN,
        "# " + CLEAN.replace(",", " "),
        '"Trials of\n3 May"\n' + CLEAN,
        CLEAN.replace("\n2", '\n# by Al, "Bo\n2'),
        CLEAN.replace("\n2", "\n# by Al, Bo, Cy, Di, Ed, Flo, Gus\n2"),
        CLEAN.replace(",", " ") + "# all of this was checked on the third of May\n",
        CLEAN.replace("\n2", "\nepisode,obs_0,obs_1,action,reward\n2"),
        CLEAN.replace("\n1", "\nNA").replace("\n2", '\n"left, slow"'),
    ],
)
def test_files_as_people_save_them_read_like_the_clean_one(load, text):
    assert load(text).digest == load(CLEAN).digest


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("1.5", ""), "Line 3 has no value for obs_0"),
        (CLEAN.replace("1.5", "fast"), "Line 3 has 'fast' for obs_0"),
        (CLEAN.replace("1.5", "1,5"), "Line 3 has more cells"),
        (CLEAN.replace("-2", '"1,234"'), "decimals or thousands"),
        (CLEAN[:-8], "Line 4 has no value"),
        (CLEAN + "1,0,0,0,0\n", "Line 5 goes back to an earlier episode"),
        (CLEAN + ",0,0,0,0\n", "Line 5 has no episode"),
        (CLEAN.replace("obs_1", "obs_0"), "Two columns"),
        (CLEAN.replace("obs_1", "obs_2"), "skip number 1"),
        (CLEAN.replace("episode", "trial"), "--episode_column"),
        (CLEAN.replace("obs_", "x"), "--obs_columns"),
        (CLEAN.partition("\n")[0], "no rows"),
        ("obs,episode\n1,0\n#DIV/0!,0\n3,0\n", "Line 3 starts with the spreadsheet error"),
        (CLEAN.partition("\n")[2], "needs a header"),
    ],
)
def test_a_doubtful_file_is_refused_with_the_cause(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


def test_the_whole_file_decides_what_a_comma_means(load):
    assert load("episode;obs_0;obs_1\n1;1,234;0,5\n").observations.tolist() == [[1.234, 0.5]]
    for row in ("1;1,234;5", "1;1.234;0,5"):
        with pytest.raises(InputError, match="decimals or thousands"):
            load(f"episode;obs_0;obs_1\n{row}\n")


def test_utf_16_is_named(load):
    with pytest.raises(InputError, match="UTF-16"):
        load(CLEAN, "utf-16")


def test_columns_named_by_options(load):
    text = "Trial,q1,q2,x [m],Push,Score\na,1,2,3,0.5,7\n"
    names = {"action_columns": ["push"], "reward_column": "Score", "episode_column": "Trial"}
    demos = load(text, obs_columns=["x [m]", "q*"], **names)
    assert (demos.observations.tolist(), demos.mean_return) == ([[3, 1, 2]], 7)
    with pytest.raises(InputError, match="no column 'y'"):
        load(text, obs_columns=["y"], **names)
    with pytest.raises(InputError, match="'push' is taken for both"):
        load(text, obs_columns=["[pq]*"], **names)


def test_columns_about_other_columns_are_left_out(load):
    demos = load("episode,obs_0,obs_next_0,obs_next_gate,action,action_prob\n0,1,2,3,4,0.5\n")
    assert (demos.observations.tolist(), demos.actions.tolist()) == ([[1, 3]], [[4]])


def test_a_step_column_orders_interleaved_episodes(load):
    demos = load("episode,step,obs\nb,1,11\na,0,20\nb,0,10\na,1,21\n")
    assert demos.observations[:, 0].tolist() == [10, 11, 20, 21]
    with pytest.raises(InputError, match="Line 3 repeats"):
        load("episode,step,obs\na,0,1\na,0,2\n")


def test_the_labels_of_interleaved_episodes_are_listed_in_the_files_order(tmp_path):
    files = {"a.csv": "0,0,0\n0,1,1\n", "b.csv": "7,1,2\n3,0,3\n7,0,4\n3,1,5\n"}
    for name, rows in files.items():
        (tmp_path / name).write_text("episode,step,obs\n" + rows)
    demos = load_demonstrations(tmp_path / name for name in files)
    table = Segmentation(demos, [np.eye(6)[demos.observations[:, 0].astype(int)]], []).table()
    assert table.latent_0.tolist() == [0, 1, 2, 3, 4, 5]
    assert (table.episode * 10 + table.step).tolist() == [0, 1, 11, 20, 10, 21]
    assert demos.first(2).file_order.tolist() == [0, 1, 3, 2]


def test_flags_split_episodes(load):
    demos = load("obs,action,terminated,truncated\n1,0,TRUE,FALSE\n\n2,0,False,True\n")
    assert (demos.n_episodes, demos.terminals.tolist()) == (2, [True, False])


def test_a_last_row_with_no_action_is_the_final_observation(load):
    demos = load("episode,obs,action\n0,1,0\n0,2,\n1,3,1\n1,4,\n")
    assert demos.final_observations.tolist() == [[2], [4]]
    assert demos.actions.tolist() == [[0], [1]]


def test_steps_that_pass_for_comments_are_pointed_out(load):
    with pytest.warns(UserWarning, match="first line 2"):
        assert load("note,episode,obs\n#1 try,0,1\nfine,0,2\n").n_steps == 1


@pytest.mark.parametrize("column", ["reward", "terminated"])
def test_what_a_final_observations_row_loses_is_pointed_out(load, column):
    with pytest.warns(UserWarning, match="Line 3 of the CSV is a final observation"):
        load(f"episode,obs,action,{column}\n0,1,0,0\n0,2,,1\n")
