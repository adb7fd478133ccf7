import gymnasium
import numpy as np
import pytest
from scipy.stats import ks_2samp

from hgail.core.program import to_numpy
from hgail.core.random import make_key
from hgail.data.spaces import as_arrays
from hgail.envs.adapter import advance, begin
from hgail.envs.environment import make_env

N = 2000
# Wide enough to meet every wall, speed limit and ending.
STATES = {
    "Pendulum-v1": ([-np.pi, -8], [np.pi, 8]),
    "CartPole-v1": ([-2.4, -3, -0.21, -3], [2.4, 3, 0.21, 3]),
    "MountainCar-v0": ([-1.2, -0.07], [0.6, 0.07]),
    "MountainCarContinuous-v0": ([-1.2, -0.07], [0.6, 0.07]),
}


@pytest.mark.parametrize("env_id", STATES)
def test_steps_match_gymnasiums(env_id):
    task, env = make_env(env_id).compiled, gymnasium.make(env_id).unwrapped
    assert type(task).spec.horizon == gymnasium.spec(env_id).max_episode_steps
    assert type(task).spec.observation_space == env.observation_space
    assert type(task).spec.action_space == env.action_space
    env.action_space.seed(0)
    low, high = STATES[env_id]
    states = np.random.default_rng(0).uniform(low, high, (N, len(low))).astype(np.float32)
    for _ in range(2):  # The second step starts from the states that the first left.
        actions = as_arrays(env.action_space, [env.action_space.sample() for _ in range(N)])
        outcome, observations = to_numpy(advance(task, states, actions, make_key(0)))
        expected = []
        for state, action in zip(states, actions, strict=True):
            env.state, env.steps_beyond_terminated = state.astype(float), None
            expected.append(env.step(action)[:3])
        following, rewards, terminated = map(np.array, zip(*expected, strict=True))
        np.testing.assert_allclose(observations, following, rtol=1e-5, atol=2e-6)
        np.testing.assert_allclose(outcome.reward, rewards, rtol=1e-5, atol=1e-6)
        np.testing.assert_array_equal(outcome.terminated, terminated)
        assert terminated.any() == (env_id != "Pendulum-v1")
        states = outcome.state


@pytest.mark.parametrize("env_id", STATES)
def test_episodes_start_as_in_gymnasium(env_id):
    env = gymnasium.make(env_id).unwrapped
    env.reset(seed=0)
    theirs = np.array([env.reset()[0] for _ in range(N)])
    ours = to_numpy(begin(make_env(env_id).compiled, make_key(0), N))[1]
    assert ks_2samp(ours, theirs, method="asymp").pvalue.min() > 1e-3
