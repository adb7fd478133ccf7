"""Columns are matched by name, labels are text, and rows are not reordered on a guess."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hgail.data.loader import load_demonstrations
from hgail.data.saving import save_demonstrations
from hgail.errors import InputError

FILES = Path(__file__).parent / "files"
XY = [[1, 100], [2, 200], [3, 300], [4, 400]]


@pytest.fixture
def load(tmp_path):
    def load(*texts, **options):
        paths = [tmp_path / f"{i}.csv" for i in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text, encoding="utf-8")
        return load_demonstrations(paths, **options)

    return load


@pytest.mark.parametrize("names", [("monday.csv", "tuesday.csv"), ("joined.csv",)])
def test_reordered_columns_are_joined_by_name(names):
    demos = load_demonstrations(FILES / name for name in names)
    assert demos.observations.tolist() == XY
    assert (demos.obs_columns, demos.n_episodes) == (("obs_x", "obs_y"), 2)


@pytest.mark.parametrize("mark", ["# ", "#", "\ufeff"])
def test_a_later_header_may_be_commented_or_start_with_a_byte_order_mark(load, mark):
    text = f"{mark}episode,obs_x,obs_y\n0,1,100\n{mark}obs_y,obs_x,episode\n200,2,1\n"
    assert load(text).observations.tolist() == XY[:2]


@pytest.mark.parametrize("header", ["episode,obs_x,obs_z,action", "episode,obs_x,obs_y,action_u"])
def test_different_names_are_refused(load, header):
    first, second = "episode,obs_x,obs_y,action\n0,1,2,3\n", f"{header}\n1,1,2,3\n"
    with pytest.raises(InputError, match=r"1\.csv has the columns .* but .*0\.csv has"):
        load(first, second)
    with pytest.raises(InputError, match="header on line 3 has the columns"):
        load(first + second)


def test_spellings_of_the_default_names_match(load):
    first, second = "episode,obs_x,obs_y,action", "episode,observation_y,observation_x,act_0"
    demos = load(f"{first}\n0,1,100,0\n", f"{second}\n0,200,2,1\n")
    assert demos.observations.tolist() == XY[:2]


@settings(max_examples=25, derandomize=True)
@given(seed=st.integers(0), one_file=st.booleans())
def test_splitting_a_table_and_permuting_its_columns_changes_nothing(
    seed, one_file, tmp_path_factory
):
    random, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("tables")
    names = ["obs_x", "obs_y", "obs_z", "action_u", "action_v", "reward"]
    table = pd.DataFrame(random.integers(-99, 99, (12, 6)) + 0.5, columns=names)
    table["episode"] = np.repeat(["1.1", "1.10", "01.1"], 4)
    table.to_csv(folder / "whole", index=False)
    parts = [table[i : i + 4][random.permutation(table.columns)] for i in (0, 4, 8)]
    texts = [part.to_csv(index=False) for part in parts]
    paths = [folder / str(i) for i in range(1 if one_file else 3)]
    for path, text in zip(paths, ["".join(texts)] if one_file else texts, strict=True):
        path.write_text(text)
    whole = load_demonstrations(folder / "whole")
    demos = load_demonstrations(paths).with_columns(whole.obs_columns, whole.action_columns)
    assert (demos.digest, demos.n_episodes) == (whole.digest, 3)


def test_a_file_is_reordered_to_a_runs_columns_with_its_final_observations(load):
    demos = load("episode,obs_y,obs_x,action\n0,100,1,0\n0,200,2,\n")
    ordered = demos.with_columns(["obs_x", "obs_y"], None)
    assert [*ordered.observations.tolist(), *ordered.final_observations.tolist()] == XY[:2]
    with pytest.raises(InputError, match="but the run has a, b"):
        demos.with_columns(["a", "b"], None)
    assert demos.with_columns(["a", "b"], None, allow_other_names=True).digest == demos.digest


@pytest.mark.parametrize("name", ["a.npz", "minari"])
def test_names_survive_saving_and_are_no_part_of_the_digest(tmp_path, name):
    demos = load_demonstrations(FILES / "tuesday.csv")
    again = load_demonstrations(save_demonstrations(demos, tmp_path / name))
    assert (again.obs_columns, again.action_columns) == (("obs_y", "obs_x"), ("action_0",))
    np.savez(tmp_path / "b.npz", **demos.arrays())
    assert load_demonstrations(tmp_path / "b.npz").digest == demos.digest


def test_a_temperature_does_not_order_the_rows():
    path, options = FILES / "temperature.csv", {"action_columns": ["valve"]}
    demos = load_demonstrations(path, obs_columns=["T", "P"], **options)
    assert demos.observations[:, 1].tolist() == [1, 2, 3, 4]
    with pytest.warns(UserWarning, match="rename it to step"):
        demos = load_demonstrations(path, obs_columns=["P"], **options)
    assert demos.observations[:, 0].tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("episode,T,x\n0,0.2,3\n0,0,1\n0,0.1,2\n", {"obs_columns": ["x", "t"]}),
        ("episode,t,obs\n0,17.5,3\n0,11.2,1\n0,12,2\n", {}),
        ("episode,T,obs\na,5,1\nb,6,3\na,9,2\n", {}),
        ("episode,step,obs\n0,9,1\n0,4,2\n0,5,3\n", {"action_columns": ["step"]}),
    ],
)
def test_only_a_time_column_orders_the_rows(load, text, options):
    assert load(text, **options).observations[:, 0].tolist() == [1, 2, 3]


def test_a_mask_is_not_an_action_and_a_probability_can_be_an_observation(load):
    assert load_demonstrations(FILES / "action_mask.csv").actions.tolist() == [[2], [0]]
    demos = load("episode,obs_prob,obs_mask,action,action_probs_0,action_logits[0]\n0,1,2,3,4,5\n")
    assert (demos.obs_columns, demos.action_columns) == (("obs_prob", "obs_mask"), ("action",))


def test_episode_labels_are_text(load):
    assert load_demonstrations(FILES / "dotted_labels.csv").n_episodes == 12
    assert load("episode,obs\n1e3,0\n1000,1\nepisode,2\n").n_episodes == 3
