"""Action chunks and flow matching, from the choice of defaults to the exported model."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

import hgail
from hgail.cli.main import main
from hgail.core.backend import tf
from hgail.core.normalizer import init_normalizer, with_noise_floor
from hgail.data.space_fit import fit_to_spec, infer_spec
from hgail.envs.experts import record
from hgail.options.resolution import left_open, resolve
from hgail.runs.checkpoints import Checkpoints
from hgail.runs.defaults import policy_defaults
from tests.robot_toys import HORIZON, Fork, GoalFork, fork_demonstrations
from tests.runs.tiny_runs import assert_same_numbers, numbers, pendulum_demonstrations

SMALL = {"policy_hidden": [48], "batch_size": 192, "n_envs": 8, "quiet": True, "bc_epochs": 300}


def train(folder, **options):
    task = {"env": GoalFork, "demonstrations": fork_demonstrations(), "exp_dir": folder}
    return hgail.train(**task | SMALL | options)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """With the default method, head and chunk, and demonstrations that hold no goal."""
    return train(tmp_path_factory.mktemp("runs"), n_itr=3)


def chosen(demos, **given):
    spec = infer_spec(demos)
    values, _ = policy_defaults(resolve(given, True), spec, fit_to_spec(demos, spec))
    return values["action_chunk"], values.get("policy_head")


def final_sides(agent, deterministic, n=64):
    positions, state = np.zeros((n, 2), np.float32), None
    for _ in range(HORIZON):
        actions, state = agent.predict(positions, state, deterministic=deterministic)
        positions = positions + 0.1 * actions
    return positions[:, 0]


@pytest.mark.parametrize(
    ("name", "episodes", "expected"),
    [
        ("kitchen-orders/demos.npz", 120, (8, "flow")),
        ("kitchen-orders/demos.npz", 10, (8, "flow")),
        ("pusht-human/demos.npz", 20, (16, "flow")),
        ("imitation-rollouts/pendulum.npz", 56, (1, "gaussian")),
        ("cs285-mujoco/hopper.npz", 2, (1, "gaussian")),
        ("cs285-mujoco/halfcheetah.npz", 2, (1, "gaussian")),
        ("opposite-circles/expert_traj.h5", 100, (1, "gaussian")),
    ],
)
def test_people_get_chunks_and_clean_experts_keep_small_networks(data, name, episodes, expected):
    assert chosen(hgail.load_demonstrations(data / name).first(episodes)) == expected


def test_a_column_of_sensor_noise_is_not_magnified():
    demos = fork_demonstrations()
    noise = np.random.default_rng(0).normal(1.6, 1e-5, (demos.n_steps, 1))
    demos = hgail.Demonstrations(
        np.hstack([demos.observations, noise]), demos.actions, demos.episode_starts
    )
    spec = infer_spec(demos)
    stds = with_noise_floor(init_normalizer(spec, demos), spec.observation_space, demos)[
        "observation"
    ]["std"]
    np.testing.assert_allclose(stds, [*demos.observations.std(0)[:2], 1e-2], rtol=0.1)


def test_what_is_chosen_yields_to_the_user_and_to_what_is_possible():
    demos = fork_demonstrations()
    assert chosen(demos)[1] == "flow" and chosen(demos)[0] >= 4
    assert chosen(demos, action_chunk=1) == (1, "flow")
    assert chosen(demos, policy_head="gaussian") == (chosen(demos)[0], "gaussian")
    assert chosen(demos, demo_subsample=2)[0] == chosen(demos, memory_size=8)[0] == 1


def test_hidden_goals_are_left_to_skills_even_beside_an_action_that_the_state_explains():
    demos = record("hgail/Goals-v0", 20)[0]
    gripper = np.hstack([demos.actions, np.sign(demos.observations[:, :1])])
    assert chosen(demos) == chosen(replace(demos, actions=gripper)) == (1, "gaussian")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"action_chunk": 4, "demo_subsample": 2}, "--action_chunk 4 .* --demo_subsample drops"),
        ({"policy_head": "flow", "bc_epochs": 0}, "--policy_head flow .* clones none"),
        ({"action_chunk": 4, "method": "trpo"}, "clones none"),
        ({"action_chunk": 4, "memory_size": 8}, "--memory_size"),
        (
            {"policy_head": "flow", "env": "CartPole-v1", "demonstrations": None, "method": "trpo"},
            r"the actions are Discrete\(2\)",
        ),
    ],
)
def test_what_cannot_be_served_is_refused_before_any_work(tmp_path, options, message):
    with pytest.raises(hgail.InputError, match=message):
        train(tmp_path, **options)
    assert not any(tmp_path.iterdir())


def test_a_flow_keeps_both_modes_where_a_mean_would_take_neither(run, tmp_path):
    sides = final_sides(hgail.load(run, checkpoint="warm_start"), deterministic=False)
    assert np.mean(np.abs(sides) > 1) > 0.9 and 0.25 < np.mean(sides > 0) < 0.75

    control = train(tmp_path, env=None, method="bc", policy_head="gaussian")
    first_actions = [
        hgail.load(each, checkpoint="warm_start").predict(np.zeros((64, 2)), deterministic=False)[0]
        for each in (run, control)
    ]
    flow, mean = (np.abs(actions[:, 0]).mean() for actions in first_actions)
    assert flow > 0.4 and mean < 0.25  # The demonstrator starts at ±0.63.


def test_the_run_records_its_choices_and_its_held_out_loss(run):
    variant = run.variant
    assert variant["policy_head"] == "flow" and variant["action_chunk"] >= 4
    assert left_open(variant)["policy_head"] == "auto" and "policy_hidden" not in left_open(variant)
    assert 0 < variant["meta_warm_start"]["held_out_loss"] < 0.5


def test_half_a_chunk_is_played_blind_and_each_episode_starts_a_new_one(run):
    agent, interval = hgail.load(run), run.variant["action_chunk"] // 2
    left, right = [[-0.5, 0.4]] * 2, [[0.5, 0.4]] * 2
    _, state = agent.predict(left)
    restarted, _ = agent.predict(right, state, episode_start=[False, True])
    assert restarted[0, 0] < 0 < restarted[1, 0]
    for step in range(1, interval + 1):
        actions, state = agent.predict(right, state)
        assert (actions[0, 0] > 0) == (step == interval)


def test_training_moves_each_levels_policy_and_never_the_clone(run):
    log = numbers(run)
    assert log.MeanKL.max() > 0 and log["level_1/MeanKL"].max() > 0
    assert log["distance/deterministic"].notna().tolist() == [False, False, True]
    first, last = (
        Checkpoints(run.path).read(x)["base"]["network"] for x in ("warm_start", "latest")
    )
    np.testing.assert_equal(first, last)


def test_the_environments_reward_chooses_nothing(run, tmp_path):
    inverted = train(tmp_path, env=lambda: Fork(reward=-1.0), n_itr=3)
    assert numbers(inverted).AverageReturn.max() < 0 < numbers(run).AverageReturn.min()
    np.testing.assert_equal(hgail.load(inverted).weights, hgail.load(run).weights)


def test_a_run_of_no_given_length_stops_early_and_is_no_worse_than_its_clone(run, tmp_path):
    stopped = train(tmp_path)
    assert (
        len(stopped.progress) < stopped.variant["n_itr"]
        and "demonstrations" in stopped.status["reason"]
    )
    final, clone = (hgail.evaluate(stopped, checkpoint=x) for x in ("latest", "warm_start"))
    assert final["mean_return"] >= clone["mean_return"] - 1


def test_a_policy_that_saw_no_goal_takes_the_whole_observation_or_its_entry(run):
    observation, _ = GoalFork().reset(seed=0)
    whole, entry = (
        hgail.load(run).predict(x)[0] for x in (observation, observation["observation"])
    )
    np.testing.assert_equal(whole, entry)


def test_within_a_skill_default_play_is_deterministic(run):
    agent, seen = hgail.load(run), np.random.default_rng(0).normal(size=(8, 2))
    actions, state = agent.predict(seen)
    likeliest, _ = agent.predict(seen, deterministic=True, latent=state.latents[0])
    np.testing.assert_allclose(actions, likeliest, atol=1e-5)


def test_the_export_acts_as_predict_does(run, tmp_path):
    model = tf.saved_model.load(hgail.export(run, tmp_path / "model", deterministic=True))
    agent = hgail.load(run)
    own, exported = None, model.initial_state(3)
    for step, observations in enumerate(
        np.random.default_rng(0).normal(size=(9, 3, 2)).astype("f")
    ):
        starts = np.array([step == 0, step in (0, 3), step == 0])
        expected, own = agent.predict(observations, own, starts, deterministic=True)
        actions, exported = model.predict(observations, exported, starts)
        np.testing.assert_allclose(actions, expected, atol=1e-4)


def test_a_run_can_be_segmented_and_started_from(run, tmp_path):
    assert len(set(hgail.segment(run).labels[0])) > 1
    reused = hgail.train(
        env=GoalFork, init_from=run, method="hrl", n_itr=0, exp_dir=tmp_path, quiet=True
    )
    np.testing.assert_allclose(
        *(final_sides(hgail.load(each), deterministic=True, n=1) for each in (run, reused)),
        atol=0.2,
    )
    with pytest.raises(hgail.InputError, match="another --action_chunk"):
        train(tmp_path, init_from=run, action_chunk=3)


def test_a_compiled_run_resumes_exactly_in_the_middle_of_a_chunk(tmp_path):
    options = {"env": "Pendulum-v1", "demonstrations": pendulum_demonstrations(), "method": "gail"}
    options |= {"action_chunk": 6, "max_path_length": 11, "batch_size": 32, "bc_epochs": 2}
    whole = train(tmp_path, **options, n_itr=4, checkpoint_every=0, keep_checkpoints=9)
    assert hgail.make_env("Pendulum-v1").compiled
    cut = hgail.Run(shutil.copytree(whole, tmp_path / "cut"))
    for itr in (3, 4):
        Checkpoints(cut.path).path(itr).unlink()
    cut.write_status("running")
    assert_same_numbers(hgail.resume(cut, quiet=True), whole)


def test_a_small_clone_reports_its_held_out_loss_too(tmp_path):
    demos = pendulum_demonstrations()  # Its actions are random, so they can only be memorised.
    run = hgail.train(demonstrations=demos, method="bc", exp_dir=tmp_path, quiet=True)
    found = run.variant["meta_warm_start"]
    assert found["held_out_loss"] > found["training_loss"] + 0.1


def test_a_run_is_plotted(run, tmp_path):
    hgail.plot(run, out=tmp_path / "curves.png")
    assert (tmp_path / "curves.png").stat().st_size > 1000


class Endless(Fork):
    def step(self, action):
        observation, reward, *_ = super().step(action)
        assert self.steps < 20 * HORIZON
        return observation, reward, False, False, {}


def test_episodes_that_never_end_are_judged_by_their_first_steps(tmp_path):
    log = numbers(train(tmp_path, env=Endless, n_itr=5))
    assert log["distance/training"].count() == log["distance/deterministic"].count() == 1


def test_inspect_accepts_demonstrations_that_lack_the_goals(tmp_path):
    hgail.save_demonstrations(fork_demonstrations(), tmp_path / "demos.npz")
    assert main(["inspect", str(tmp_path / "demos.npz"), "--env", "tests.robot_toys:GoalFork"]) == 0


def test_levels_built_by_hand_are_refused_what_cannot_be_served(tmp_path):
    demos, args = fork_demonstrations(), resolve({"action_chunk": 8, "demo_subsample": 3}, True)
    with pytest.raises(hgail.InputError, match="Pass it to build_hierarchy"):
        train(tmp_path, levels=hgail.build_hierarchy(args, GoalFork))
    with pytest.raises(hgail.InputError, match="--demo_subsample drops"):
        train(tmp_path, levels=hgail.build_hierarchy(args, GoalFork, demonstrations=demos))


def test_a_frozen_level_keeps_its_flow_and_its_noise_and_phases_stay_unrewarded(run, tmp_path):
    later = train(tmp_path, init_from=run, checkpoint="warm_start", freeze_levels=[0], n_itr=1)
    before, after = hgail.load(run, checkpoint="warm_start").weights, hgail.load(later).weights
    np.testing.assert_equal(*((x["base"], x["policies"][0]) for x in (before, after)))
    assert later.variant["recognition_scale"] == run.variant["recognition_scale"] == [0, 0]


def test_a_requeued_job_may_type_auto_and_may_extend_a_run_that_stopped_early(tmp_path):
    job = {"policy_head": "auto", "exp_name": "job", "resume_if_exists": True, "n_itr": 2}
    first = train(tmp_path, **job)
    checkpoints = Checkpoints(first.path)
    checkpoints.write(checkpoints.read() | {"stopped": "no closer"}, keep=3)
    assert len(train(tmp_path, **job | {"n_itr": 3}).progress) == 3
    assert first.variant["policy_head"] == "flow"
