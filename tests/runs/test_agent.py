import pickle

import numpy as np
import pytest

import hgail
from hgail.cli.main import main
from hgail.core.backend import tf
from hgail.data.tree import map_tree

OBSERVATIONS = np.random.default_rng(0).uniform(-1, 1, (12, 5, 3))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    demos = hgail.Demonstrations(OBSERVATIONS[:, 0], np.zeros(12), np.arange(12) == 0)
    options = {"bc_epochs": 0, "n_itr": 0, "scheduler_k": 3, "memory_size": 4, "quiet": True}
    return hgail.train(
        env="Pendulum-v1", demonstrations=demos, exp_dir=tmp_path_factory.mktemp("runs"), **options
    )


def lively(run, seed=0):
    """The run's agent, with weights under which every input shows in the action."""
    agent, rng = hgail.load(run, seed=seed), np.random.default_rng(0)
    shake = lambda x: x + 0.2 * rng.standard_normal(x.shape, "f") * (x.ndim == 2)  # noqa: E731
    return hgail.Agent(
        agent.stack, agent.weights | {"policies": map_tree(shake, agent.weights["policies"])}, seed
    )


def act(agent, observations, starts=None, **manner):
    manner = {"deterministic": True} | manner
    state, actions, latents = None, [], []
    for t, observation in enumerate(observations):
        action, state = agent.predict(
            observation, state, None if starts is None else starts[t], **manner
        )
        actions.append(action)
        latents.append(state.latents)
    return np.array(actions), np.array(latents)


def test_a_batch_acts_as_its_rows_do_alone_and_inside_the_space(run):
    agent = lively(run)
    together, alone = act(agent, OBSERVATIONS)[0], act(agent, OBSERVATIONS[:, 2])[0]
    np.testing.assert_allclose(together[:, 2], alone, atol=1e-4)
    assert all(agent.action_space.contains(action) for action in alone)
    assert together.std() > 0.1


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_an_observation_that_is_not_finite_is_refused(run, bad):
    for observation in (np.float32([0, bad, 0]), [[0, 0, 0], [0, 0, bad]]):
        with pytest.raises(hgail.InputError, match="NaN"):
            hgail.load(run).predict(observation)


def test_an_agent_that_has_acted_can_be_sent_to_another_process(run):
    agent = lively(run)
    actions = act(agent, OBSERVATIONS)[0]
    assert np.array_equal(act(pickle.loads(pickle.dumps(agent)), OBSERVATIONS)[0], actions)


def test_an_episode_start_forgets_all_in_its_row_alone(run):
    agent, starts = lively(run), np.zeros((12, 5), bool)
    starts[4, 1] = True
    restarted, unbroken = act(agent, OBSERVATIONS, starts)[0], act(agent, OBSERVATIONS)[0]
    assert np.array_equal(restarted[4:, 1], act(agent, OBSERVATIONS[4:])[0][:, 1])
    assert not np.array_equal(restarted[:, 1], unbroken[:, 1])
    assert np.array_equal(restarted[:, 0], unbroken[:, 0])


def test_deterministic_means_that_nothing_is_random_and_the_seed_sets_the_rest(run):
    actions, latents = act(lively(run, 1), OBSERVATIONS)
    assert np.array_equal(actions, act(lively(run, 2), OBSERVATIONS)[0])
    assert not latents[:, 1].any()
    drawn = [act(lively(run, seed), OBSERVATIONS, deterministic=False)[0] for seed in (1, 1, 2)]
    assert np.array_equal(drawn[0], drawn[1])
    assert not np.array_equal(drawn[0], drawn[2])


def test_by_default_skills_are_drawn_from_the_seed_and_actions_are_the_likeliest(run):
    def by_default(seed):
        agent, state, steps = hgail.load(run, seed), None, []
        for observation in OBSERVATIONS:
            action, state = agent.predict(observation, state)
            steps.append((action, state.latents[0]))
        return [np.array(column) for column in zip(*steps, strict=True)]

    (actions, skills), same, other = map(by_default, (1, 1, 2))
    assert np.array_equal(skills, same[1]) and not np.array_equal(skills, other[1])
    agent, state = hgail.load(run), None
    for observation, action, skill in zip(OBSERVATIONS, actions, skills, strict=True):
        likeliest, state = agent.predict(observation, state, deterministic=True, latent=skill)
        np.testing.assert_allclose(action, likeliest, atol=1e-7)


def test_a_level_that_learned_from_rewards_takes_its_likeliest_skill_by_default(tmp_path):
    run = hgail.train(env="Pendulum-v1", method="hrl", n_itr=0, exp_dir=tmp_path, quiet=True)
    agent = hgail.load(run)
    by_default, likeliest = (act(agent, OBSERVATIONS, deterministic=x)[1] for x in (None, True))
    assert np.array_equal(by_default, likeliest)


@pytest.mark.parametrize("flags", [[], ["--deterministic"]])
def test_the_export_draws_skills_unless_it_is_deterministic(run, tmp_path, flags):
    assert main(["export", str(run), "--out", str(tmp_path / "model"), *flags]) == 0
    model, seen = tf.saved_model.load(str(tmp_path / "model")), np.ones((40, 3), "f")
    steps = [model.predict(seen, model.initial_state(40), [True] * 40) for _ in range(2)]
    first, second = (state["latents_0"].numpy() for _, state in steps)
    assert (np.ptp(first) == 0) == np.array_equal(first, second) == bool(flags)
    likeliest, _ = hgail.load(run).predict(seen, deterministic=True, latent=first)
    np.testing.assert_allclose(steps[0][0], likeliest, atol=1e-6)


def test_a_skill_and_a_style_can_be_held(run):
    agent = lively(run)
    actions, latents = act(agent, OBSERVATIONS, latent=2, style=3)
    assert (latents == [[2], [3]]).all()
    assert not np.allclose(actions, act(agent, OBSERVATIONS, latent=1, style=3)[0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"observation": np.zeros(4)}, r"shape \(4,\)"),
        ({"latent": 4}, "from 0 to 3"),
        ({"style": 0.5}, "whole number"),
        ({"latent": [0, 1]}, "latent has 2 values. Give one."),
        ({"observation": np.zeros((3, 3)), "style": [0, 1]}, "each of the 3 observations"),
        ({"state": True}, "state is a bool"),
    ],
)
def test_mistakes_are_named(run, arguments, message):
    with pytest.raises(hgail.InputError, match=message):
        hgail.load(run).predict(**{"observation": np.zeros(3)} | arguments)


def test_flags_for_other_rows_and_a_seed_that_is_none_are_refused(run):
    agent, seen = hgail.load(run), OBSERVATIONS[0]
    with pytest.raises(hgail.InputError, match="episode_start has 2 values"):
        agent.predict(seen, agent.predict(seen)[1], [True, False])
    with pytest.raises(hgail.InputError, match="seed is None"):
        hgail.load(run, seed=None)
