"""Episodes follow the file's own record, and each observation precedes its action."""

import json
from pathlib import Path

import h5py
import numpy as np
import pytest
from gymnasium.spaces import Box

from hgail.cli.main import main
from hgail.data.loader import load_demonstrations
from hgail.data.saving import save_demonstrations
from hgail.data.space_fit import fit_to_spec
from hgail.data.spec import EnvSpec
from hgail.errors import InputError
from hgail.suite.sweep.request import sweep_of
from hgail.suite.sweep.trials import Planner

FILES = Path(__file__).parent / "files"


def flags(n, *rows):
    return np.isin(np.arange(n), rows)


@pytest.fixture
def write(tmp_path, write_hdf5):
    def write(n, name="a.h5", **arrays):
        steps = {"observations": np.ones((n, 3)), "actions": np.ones((n, 1))}
        return write_hdf5(tmp_path / name, steps | arrays)

    return write


@pytest.mark.parametrize(
    "record",
    [
        {"timeouts": flags(90, 29, 59, 89)},
        {"episode_starts": flags(90, 0, 30, 60)},
        {"timesteps": [30, 30, 30]},
    ],
)
def test_flags_near_the_goal_yield_to_the_files_boundaries(write, record):
    terminals = flags(90, *range(20, 25), *range(40, 50), 70)
    demos = load_demonstrations(write(90, terminals=terminals, **record))
    assert (demos.lengths.tolist(), demos.terminals.sum()) == ([30, 30, 30], 0)


def test_with_no_other_record_a_run_of_flags_ends_one_episode(write):
    with pytest.warns(UserWarning, match="consecutive rows, first at row 20"):
        demos = load_demonstrations(write(50, terminals=flags(50, *range(20, 25), *range(40, 50))))
    assert (demos.lengths.tolist(), demos.terminals.sum()) == ([25, 25], 2)


@pytest.mark.parametrize("lengths", [[1] * 6, [1, 1, 2, 1, 3, 1, 1], [20, 1, 30, 25, 12]])
def test_episodes_of_one_step_are_still_episodes(write, lengths):
    terminals = flags(sum(lengths), *(np.cumsum(lengths) - 1))
    path = write(sum(lengths), terminals=terminals, timeouts=np.zeros_like(terminals))
    assert load_demonstrations(path).lengths.tolist() == lengths


def test_d4rl_without_timeouts_is_split_at_the_time_limit(write, tmp_path, capsys):
    path = write(630, terminals=flags(630, 229), rewards=np.ones(630))
    marked = write(300, "b.h5", episode_starts=flags(300, 0))
    saved = save_demonstrations(load_demonstrations([path, marked]), tmp_path / "both.npz")
    spec = EnvSpec(Box(-1, 1, (3,)), Box(-1, 1, (1,)), horizon=200)
    fitted = fit_to_spec(load_demonstrations(saved), spec)
    assert fitted.lengths.tolist() == [200, 30, 200, 200, 300]
    assert np.flatnonzero(fitted.terminals).tolist() == [229]

    command = f"inspect {path} --env Pendulum-v1 --max_path_length 50 --json"
    assert main(command.split()) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["episodes"], report["mean_return"]) == (4, 630 / 4)


def test_minari_keeps_the_need_to_split_and_a_sweep_plans_with_it(write, tmp_path):
    path = write(600, terminals=flags(600), rewards=np.ones(600))
    saved = save_demonstrations(load_demonstrations(path), tmp_path / "minari")
    assert load_demonstrations(saved).split_at_time_limit(200).n_episodes == 3
    given = {"env": "Pendulum-v1", "expert_filepath": [str(path)], "exp_dir": str(tmp_path)}
    sweep = sweep_of(None, {"grid": ["env_kwargs.max_episode_steps=200,100"]}, given)
    trials = Planner(sweep).plan(sweep.points)
    assert [trial.variant["expert_return"] for trial in trials] == [200, 100]


def test_the_files_that_sisl_hgail_writes(write):
    demos = load_demonstrations(FILES / "sisl_expert_traj_timesteps.h5")
    assert (demos.format, demos.lengths.tolist()) == ("sisl-hgail", [14, 22, 28])
    with pytest.warns(UserWarning, match="add timesteps"):
        pairs = load_demonstrations(FILES / "sisl_expert_traj.h5")
    np.testing.assert_array_equal(pairs.actions, demos.actions)
    assert pairs.termination_flags()[0].tolist() == pairs.termination_flags()[1].tolist() == [False]
    with pytest.raises(InputError, match="5 rows of observations, but it sums to 4"):
        load_demonstrations(write(5, timesteps=[2, 2]))


def test_a_per_step_clock_named_timesteps_gives_no_lengths(write):
    path = write(3, timesteps=[0, 1, 2], terminals=flags(3, 2))
    assert load_demonstrations(path).lengths.tolist() == [3]


@pytest.mark.parametrize(
    ("shape", "time_axis", "episodes"),
    [((200, 8), None, None), ((200, 8), 0, None), ((16, 64), 0, None), ((200, 20), 1, 200)],
)
def test_a_vector_environments_steps_are_not_taken_for_episodes(
    tmp_path, shape, time_axis, episodes
):
    noise = np.random.default_rng(0).normal(size=(*shape, 3))
    arrays = {
        "observations": noise if time_axis is None else noise.cumsum(time_axis),
        "terminals": np.zeros(shape, bool),
    }
    np.savez(tmp_path / "a.npz", **arrays)
    if episodes:
        assert load_demonstrations(tmp_path / "a.npz").n_episodes == episodes
        return
    with pytest.raises(InputError, match=rf"{shape[1]} environments.*add timesteps"):
        load_demonstrations(tmp_path / "a.npz")
    np.savez(tmp_path / "a.npz", **arrays, timesteps=[shape[1]] * shape[0])
    assert load_demonstrations(tmp_path / "a.npz").n_episodes == shape[0]


def test_an_ngsim_action_leads_to_the_next_observation_and_is_not_observed(tmp_path, write_hdf5):
    names = ["velocity", "accel", "jerk", "turn_rate_global", "angular_rate_global"]
    names += ["turn_rate_frenet", "angular_rate_frenet", "timegap"]
    tracks = np.ones((2, 4, len(names)))
    tracks[0, :, 0], tracks[0, :, 1] = [10, 11, 13, 16], [0, 1, 2, 3]
    tracks[1, 1:] = 0  # A vehicle that was seen once has no action.
    demos = load_demonstrations(write_hdf5(tmp_path / "a", {"1": tracks}, feature_names=names))
    assert (demos.obs_columns, demos.lengths.tolist()) == (("velocity", "timegap"), [3])
    change = demos.following()[0] - demos.observations
    assert change[:, 0].tolist() == demos.actions[:, 0].tolist() == [1, 2, 3]


def test_a_libero_action_is_paired_with_the_observation_before_it(tmp_path, write_hdf5):
    actions = np.array([[1.0], [2.0], [4.0]])
    arrays = {"actions": actions, "obs/x": actions.cumsum(0), "robot_states": actions}
    arrays = {f"data/demo_0/{k}": v for k, v in (arrays | {"rewards": [0, 0, 1]}).items()}
    path = write_hdf5(tmp_path / "a", arrays)
    assert load_demonstrations(path).n_steps == 3
    with h5py.File(path, "a") as file:
        file["data"].attrs["bddl_file_name"] = "task.bddl"
    demos = load_demonstrations(path)
    change = demos.following()[0]["x"] - demos.observations["x"]
    assert (change.tolist(), demos.actions.tolist()) == ([[2], [4]], [[2], [4]])
    assert demos.mean_return == 1
