import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hgail.errors import InputError
from hgail.suite.sweep.request import sweep_of, sweep_of_arguments
from hgail.suite.sweep.values import Range, with_point


def grid(*texts):
    return sweep_of(None, {"grid": list(texts)}, {}).grid


@pytest.mark.parametrize(
    ("text", "flag", "values"),
    [
        ("trpo-step-size=0.01,1e-3", "trpo_step_size", [[0.01], [0.001]]),
        ("policy_hidden=64 64,128", "policy_hidden", [[64, 64], [128]]),
        ("--policy_hidden=[64, 64], (8,),[]", "policy_hidden", [[64, 64], [8], []]),
        ("env_H=none,5", "env_H", [None, 5]),
        ('env_kwargs={"a":"],","b":2},{}', "env_kwargs", [{"a": "],", "b": 2}, {}]),
        ("env_kwargs.mode=9.5,easy,True,[1,2]", "env_kwargs.mode", [9.5, "easy", True, [1, 2]]),
        ("env_kwargs.g=.5,-1.,007,'.5'", "env_kwargs.g", [0.5, -1, "007", ".5"]),
        ("expert_filepath='a b',[c,d]", "expert_filepath", [["a b"], ["c", "d"]]),
        ('algo=trpo,m:A{"x": 1, "y": 2}', "algo", [["trpo"], ['m:A{"x": 1, "y": 2}']]),
    ],
)
def test_values_as_people_type_them(text, flag, values):
    assert grid(text) == {flag: values}


@given(st.lists(st.lists(st.integers(1, 4096), max_size=4), min_size=1, max_size=5))
def test_lists_come_back_as_they_were_written(lists):
    assert grid(f"policy_hidden={str(lists)[1:-1]}") == {"policy_hidden": lists}


def test_json_arguments_are_merged_over_the_shared_ones():
    shared = {"env_kwargs": {"g": 1, "m": 2}, "discount": 0.5}
    merged = with_point(shared, {"env_kwargs.g": 3, "discount": 0.9})
    assert merged == {"env_kwargs": {"g": 3, "m": 2}, "discount": 0.9}


def test_a_file_gives_what_flags_do_and_flags_override_it(tmp_path):
    text = """env = "Pendulum-v1"\nseeds = [0, 1]\nn-itr = 5\nworkers = 3
    [grid]\npolicy_hidden = [[64, 64], [8]]\nenv_kwargs.g = [9, 10]\ndiscount = [0.5]"""
    (tmp_path / "s.toml").write_text(text, "utf-8-sig", newline="\r\n")
    sweep = sweep_of(str(tmp_path / "s.toml"), {"grid": ["discount=0.9,1"]}, {"n_itr": 7})
    assert sweep.grid == grid("policy_hidden=[64,64],8", "env_kwargs.g=9,10", "discount=0.9,1")
    assert (sweep.seeds, sweep.workers, sweep.given["n_itr"]) == ([0, 1], 3, 7)
    assert len(sweep.points) == 8


def test_a_nested_argument_does_not_pass_for_a_single_value(tmp_path):
    (tmp_path / "s.toml").write_text("[grid]\nenv_kwargs.wind.speed = [1, 2]")
    with pytest.raises(InputError, match="whole values"):
        sweep_of(str(tmp_path / "s.toml"), {}, {})


def test_ranges_are_whole_only_for_whole_flags():
    texts = ["discount=0:1", "batch_size=1e2:1e4:log", "baseline=mlp,linear"]
    search = sweep_of(None, {"search": texts}, {}).search
    assert list(search.values()) == [
        Range(0, 1, False),
        Range(100, 10_000, True),
        ["mlp", "linear"],
    ]
    assert [type(search[flag].low) for flag in ("discount", "batch_size")] == [float, int]


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ({"grid": ["discont=1"]}, "Did you mean discount"),
        ({"grid": ["discount=0.5,2"]}, "at most 1"),
        ({"grid": ["discount=0.5,"]}, "empty value"),
        ({"grid": ["policy_hidden=64", "64,8"]}, "in brackets"),
        ({"grid": ["policy_hidden=[64,64"]}, "don't match"),
        ({"grid": ["env_kwargs.size=(1,2),(3,4)"]}, "not JSON"),
        ({"grid": ["discount=1", "discount=0"]}, "twice"),
        ({"grid": ["exp_name=a,b"]}, "can't be swept"),
        ({"grid": ["seed=1,2"], "seeds": ["3"]}, "seeds once"),
        ({"grid": [f"{f}={str(list(range(1, 999)))[1:-1]}" for f in ("n_itr", "env_H")]}, "10,000"),
        ({"search": ["discount=0:1:log"]}, "above 0"),
        ({"search": ["discount=0.9:0.1"]}, "below HIGH"),
        ({"search": ["discount=0:1"], "trial_index": "0"}, "--trial_index"),
        ({"rank_by": "eval/mean_return"}, "needs --eval_every"),
    ],
)
def test_mistakes_are_named(typed, message):
    with pytest.raises(InputError, match=message):
        sweep_of(None, typed, {})


def test_pythons_arguments_are_a_files_keys_and_override_it(tmp_path):
    (tmp_path / "sweep.toml").write_text('env = "Pendulum-v1"\nn_itr = 5\nseeds = [7]')
    grid = {"discount": np.array([0.5, 0.9]), "policy_hidden": ([8], [8, 8])}
    sweep = sweep_of_arguments(tmp_path / "sweep.toml", {"grid": grid, "seeds": range(2)})
    assert (sweep.given, sweep.seeds) == ({"env": "Pendulum-v1", "n_itr": 5}, [0, 1])
    assert sweep.grid == {"discount": [0.5, 0.9], "policy_hidden": [[8], [8, 8]]}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"worker": 1}, "Did you mean workers"),
        ({"demonstrations": object()}, "save_demonstrations"),
        ({"env": lambda: None}, "at the top of a module"),
        ({"reward_source": object()}, "Give its class"),
    ],
)
def test_what_a_worker_could_not_find_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        sweep_of_arguments(None, arguments)


def test_a_grid_over_an_argument_may_be_a_numpy_array():
    values = sweep_of_arguments(None, {"grid": {"env_kwargs.n": np.arange(2)}}).grid["env_kwargs.n"]
    assert values == [0, 1] and type(values[0]) is int
