"""The stages of hrl. The runs share one shape, and so their kernels."""

import numpy as np
import pandas as pd
import pytest

import hgail
from hgail.errors import InputError
from hgail.hierarchy.pretraining import distillation_data
from hgail.options.resolution import resolve
from hgail.runs.checkpoints import Checkpoints
from tests.toys import batch_of, column, latent_of

MAZE = {"env": "hgail/PointMaze-v0", "quiet": True}
FAR_ROOMS = np.float32([[2, 2], [2, 8], [8, 2]])  # Off the way to the goal.


def log(run):
    return pd.read_csv(run.path / "progress.csv")


def success(run):
    return hgail.evaluate(run, 100)["success_rate"]


def skill_actions(run, checkpoint="latest"):
    """[skill, room, 2]"""
    agent = hgail.load(run, checkpoint=checkpoint)
    return np.array([agent.predict(FAR_ROOMS, latent=z)[0] for z in range(4)])


@pytest.fixture(scope="module")
def solved(tmp_path_factory):
    return hgail.train(**MAZE, n_itr=60, exp_dir=str(tmp_path_factory.mktemp("runs")))


@pytest.mark.parametrize(
    ("given", "length"),
    [
        ({}, 10),
        ({"n_itr": 3}, 1),
        ({"n_itr": 1}, 0),
        ({"n_itr": 5, "pretrain_itr": 5}, 5),
        ({"start_itr": [0, 25]}, 25),
        ({"end_itr": 6}, 2),
        ({"init_from": "another", "pretrain_itr": 5}, 0),
        ({"method": "trpo", "pretrain_itr": 5}, 0),
    ],
)
def test_the_length_of_pretraining(given, length):
    assert resolve(given).pretrain_itr == length


@pytest.mark.parametrize(
    "given", [{"freeze_levels": [1]}, {"freeze_levels": [0], "pretrain_itr": 0}]
)
def test_no_level_is_frozen_at_random_weights(given):
    with pytest.raises(InputError, match="random weights"):
        resolve(given)


def test_with_three_levels_the_lower_two_pretrain_and_the_top_waits():
    args = resolve(MAZE | {"scheduler_k": [10, 50], "freeze_levels": [0]})
    levels = hgail.build_hierarchy(args, hgail.make_env(args))
    assert [level.trains_at(9) for level in levels] == [True, True, False]
    assert [level.trains_at(10) for level in levels] == [False, True, True]
    horizons = [1 / (1 - lv.pretraining.discount(lv.algo.policy)) for lv in levels[:2]]
    assert horizons == pytest.approx([5, 25])


@pytest.mark.parametrize(
    ("rewards", "sparse"),
    [([0] * 19 + [1], True), ([-1] * 20, True), (np.linspace(0, 1, 20), False)],
)
def test_skills_are_rehearsed_only_under_a_sparse_reward(rewards, sparse):
    batch = batch_of(20, rewards=column(rewards), latents=(latent_of([0] * 20, [True] * 20),))
    assert (distillation_data(batch, 0.9) is not None) == sparse


def test_a_recognition_network_goes_on_learning_beside_the_rehearsal(tmp_path):
    options = {"n_itr": 3, "pretrain_itr": 1, "recognition_model": "network"}
    run = hgail.train(**MAZE, **options, exp_dir=str(tmp_path))
    assert Checkpoints(run.path).read("latest")["rehearsal"]
    assert log(run)["recognition/Loss"].notna().all()


def test_skills_come_first_and_then_the_task(solved):
    rows = log(solved)
    for name in ("reward/environment", "level_1/MeanKL"):
        assert rows[name].notna().tolist() == [False] * 10 + [True] * 50
    assert rows["reward/recognition"].notna().tolist() == [True] * 10 + [False] * 50
    assert rows["recognition/Accuracy"][0] < 0.35 < 0.55 < rows["recognition/Accuracy"][9]


def test_hrl_reaches_the_goal_that_its_unskilled_self_does_not(solved, tmp_path):
    unskilled = hgail.train(**MAZE, n_itr=20, pretrain_itr=0, exp_dir=str(tmp_path))
    assert success(unskilled) < 0.05
    assert log(solved)["success_rate"][25:30].mean() > 0.9
    assert success(solved) >= 0.95


def test_the_pretrained_skills_are_kept_and_are_strong_and_distinct(solved):
    assert Checkpoints(solved.path).read("warm_start")["itr"] == 10
    actions = skill_actions(solved, "warm_start")
    assert np.linalg.norm(actions, axis=2).min() > 0.5
    assert np.sum(actions[:2] * actions[2:], axis=2).max() < 0  # Two opposite pairs.


def test_frozen_skills_reach_a_new_goal(solved, tmp_path):
    reuse = {"init_from": str(solved.path), "freeze_levels": [0], "env_kwargs": {"goal": [1, 1]}}
    run = hgail.train(**MAZE, **reuse, n_itr=20, exp_dir=str(tmp_path))
    assert log(run)["level_1/MeanKL"][:5].max() > 0  # A new manager waits for nothing.
    assert success(run) >= 0.95
    np.testing.assert_array_equal(skill_actions(run), skill_actions(solved))


def test_fine_tuning_starts_with_the_baselines_and_keeps_the_goal(solved, tmp_path):
    run = hgail.train(**MAZE, init_from=str(solved.path), n_itr=8, exp_dir=str(tmp_path))
    rows = log(run)
    assert (rows["MeanKL"] > 0).tolist() == [False] * 4 + [True] * 4
    assert rows["success_rate"].min() >= 0.95


def test_without_init_from_a_level_freezes_after_pretraining(tmp_path):
    run = hgail.train(**MAZE, n_itr=4, pretrain_itr=2, freeze_levels=[0], exp_dir=str(tmp_path))
    assert log(run)["MeanKL"].gt(0).tolist() == [True, True, False, False]
    np.testing.assert_array_equal(skill_actions(run), skill_actions(run, "warm_start"))


def test_a_target_is_not_met_by_pretraining(tmp_path):
    # 32 episodes have ended after 5 iterations, and any return meets this target.
    run = hgail.train(**MAZE, target_return=0, exp_dir=str(tmp_path))
    assert 10 < len(log(run)) < 20


def test_a_run_goes_on_exactly_from_its_skills_and_never_pretrains_again(tmp_path):
    run = hgail.train(**MAZE, n_itr=3, exp_dir=str(tmp_path))
    before = log(run).drop(columns=["Time", "ItrTime"])
    Checkpoints(run.path).path("latest").unlink()
    run.write_status("running")  # As a kill would leave it.
    pd.testing.assert_frame_equal(log(hgail.resume(run, quiet=True))[before.columns], before)
    extended = log(hgail.resume(run, 30, quiet=True))
    assert extended["reward/recognition"].notna().tolist() == [True] + [False] * 29
