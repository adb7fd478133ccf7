"""Whole runs, against a known optimum or a control."""

import gymnasium
import numpy as np
import pytest

import hgail
from hgail.envs.experts import record
from tests.toys import SMALL, Echo, Recall, Spot


def mean_return(agent, env, episodes, deterministic=True):
    """Through `predict`, in Gymnasium's own environment."""
    total = 0.0
    for seed in range(episodes):
        (observation, _), state, over = env.reset(seed=seed), None, False
        while not over:
            action, state = agent.predict(observation, state, deterministic=deterministic)
            observation, reward, terminated, truncated, _ = env.step(action)
            total, over = total + reward, terminated or truncated
    return total / episodes


@pytest.fixture
def train(tmp_path):
    return lambda **options: hgail.train(exp_dir=tmp_path, **{"quiet": True} | options)


@pytest.mark.parametrize(("env", "score"), [("CartPole-v1", 475), ("Pendulum-v1", -200)])
def test_trpo_reaches_the_score_and_says_that_the_true_reward_chose(train, env, score):
    run = train(env=env, method="trpo", target_return=score)
    assert len(run.progress) < 100
    assert "true reward" in run.status["reason"]
    assert mean_return(hgail.load(run), gymnasium.make(env), 20) > score - 50


@pytest.mark.parametrize("bc_epochs", [None, 0])
def test_two_levels_imitate_real_pendulum_demonstrations(train, data, bc_epochs):
    run = train(
        env="Pendulum-v1",
        expert_filepath=data / "imitation-rollouts/pendulum.npz",
        bc_epochs=bc_epochs,
    )
    stepped = run.progress[["MeanKL", "level_1/MeanKL"]] > 0
    assert (stepped.mean() > 0.5).all()
    random, expert = -1230, -189.4
    score = (mean_return(hgail.load(run), gymnasium.make("Pendulum-v1"), 30) - random) / (
        expert - random
    )
    assert score > 0.95


def scripted(env_id, act, episodes):
    env, recorded = gymnasium.make(env_id), []
    for seed in range(episodes):
        observations, actions, over = [env.reset(seed=seed)[0]], [], False
        while not over:
            actions.append(act(observations[-1]))
            observation, _, terminated, truncated, _ = env.step(actions[-1])
            observations.append(observation)
            over = terminated or truncated
        recorded.append({"observations": observations, "actions": actions})
    return hgail.Demonstrations.from_episodes(recorded)


def test_a_poor_expert_yields_a_poor_policy(train):
    """A learned reward that paid for staying alive would take this to 500."""
    demos = scripted("CartPole-v1", lambda x: int(x[2] > 0), 20)
    run = train(env="CartPole-v1", demonstrations=demos, method="gail", bc_epochs=0, n_itr=60)
    assert hgail.evaluate(run)["mean_length"] == pytest.approx(demos.lengths.mean(), rel=0.3)


def test_the_clone_of_a_noisy_expert_stays_with_it(train, data):
    run = train(env="CartPole-v1", demonstrations=data / "imitation-arrow/final.npz", method="gail")
    assert hgail.evaluate(run, 200, stochastic=True)["mean_return"] == pytest.approx(186, rel=0.12)


def test_skills_that_end_on_arrival_are_chosen_at_every_step(train):
    demos, _ = record("hgail/FourRooms-v0", 200, 0)
    task = {"env": "hgail/FourRooms-v0", "demonstrations": demos, "n_itr": 0, "exp_name": "rooms"}
    run = train(**task)
    assert run.variant["scheduler_k"] == [1]
    assert hgail.evaluate(run, 200, stochastic=True)["mean_return"] > 0.9 * demos.mean_return
    assert train(**task, resume_if_exists=True).path == run.path
    with pytest.raises(hgail.InputError, match="scheduler_k"):
        train(**task, resume_if_exists=True, scheduler_k=10)


@pytest.mark.parametrize("critic_input", ["actions", "states"])
def test_an_expert_that_finishes_fast_yields_a_fast_policy(train, critic_input):
    demos = scripted("MountainCar-v0", lambda x: 2 * int(x[1] >= 0), 20)
    if critic_input == "states":
        demos = hgail.Demonstrations(demos.observations, None, demos.episode_starts)
    options = {"method": "gail", "bc_epochs": 0, "critic_input": critic_input}
    run = train(env="MountainCar-v0", demonstrations=demos, **options)
    assert hgail.evaluate(run)["mean_length"] < demos.lengths.mean() + 15
    assert hgail.evaluate(run, stochastic=True)["mean_length"] < demos.lengths.mean() + 10


def test_sharpening_removes_the_noise_that_no_reward_asks_for(train):
    """Without memory, either answer is as good as the other."""
    task = SMALL | {"env": Recall, "method": "trpo", "n_itr": 40, "trpo_step_size": 0.05}
    plain, sharp = (train(**task, sharpening=weight).progress.Entropy for weight in (0, 3))
    assert sharp.iloc[-1] < 0.02 < plain.iloc[-1]


def test_sharpening_leaves_continuous_actions_alone(train):
    task = SMALL | {"env": "Pendulum-v1", "method": "trpo", "n_itr": 3}
    plain, sharp = (train(**task, sharpening=weight).progress.Entropy for weight in (0, 3))
    assert sharp.tolist() == plain.tolist()


def test_cloning_fits_actions_as_recorded_and_predict_clips_them(train):
    """Half of the actions are 6 and half are -2. Clipped to ±2 first, their mean would be 0."""
    observations = np.tile(np.float32([1, 0, 0]), (400, 1))
    demos = hgail.Demonstrations(observations, np.tile([6.0, -2.0], 200), np.arange(400) % 200 == 0)
    run = train(env="Pendulum-v1", demonstrations=demos, method="bc", n_itr=0)
    assert 1.9 < hgail.load(run).predict(observations[0])[0][0] <= 2


def test_memory_recalls_what_a_policy_without_it_can_only_guess(train):
    options = SMALL | {
        "env": Recall,
        "method": "trpo",
        "n_itr": 60,
        "baseline": "linear",
        "trpo_step_size": 0.05,
    }
    assert mean_return(hgail.load(train(**options, memory_size=4)), Recall(), 40) == 1
    assert mean_return(hgail.load(train(**options)), Recall(), 40) < 0.7


def test_every_kind_of_space_is_learned_collected_and_cloned(train):
    run = train(**SMALL, env=Echo, method="trpo", n_itr=80, baseline="linear", trpo_step_size=0.05)
    assert mean_return(hgail.load(run), Echo(), 20) == 1
    clone = train(**SMALL, env=Echo, demonstrations=hgail.collect(run), method="bc", n_itr=0)
    assert mean_return(hgail.load(clone), Echo(), 20) == 1


def test_images_are_learned_from(train):
    run = train(**SMALL, env=Spot, method="trpo", n_itr=40, baseline_steps=5)
    assert mean_return(hgail.load(run), Spot(), 40) > 0.95
