import sys
from contextlib import closing

import numpy as np
import pytest

from hgail.envs.environment import make_env
from hgail.envs.vector.local import LocalVector
from hgail.envs.vector.pool import SAME_AS_GYMNASIUM, PoolVector

pytest.importorskip("mujoco")
envpool = pytest.importorskip("envpool")

STEPS = 25  # The bodies are chaotic: over longer paths, rounding alone sets them apart.


def put_in_state(env, observation):
    """Observations leave out only where the body stands, which does not affect its motion."""
    env.reset()
    model = env.unwrapped.model
    state = np.pad(observation, (model.nq + model.nv - len(observation), 0))
    env.unwrapped.set_state(state[: model.nq], state[model.nq :])


@pytest.mark.parametrize("env_id", SAME_AS_GYMNASIUM)
def test_envpool_gives_gymnasiums_environment(env_id):
    env, rng = make_env(env_id, max_path_length=STEPS), np.random.default_rng(0)
    space = env.action_space
    starts = envpool.make_gymnasium(env_id, seed=[0])  # The same starts, but in float64.
    with closing(env.vector(1, 1)) as pool:
        assert type(pool) is PoolVector
        observations, age, endings = pool.reset([0]), 0, 0
        for _ in range(120):
            if age == 0:
                start = starts.reset()[0][0]
                np.testing.assert_array_equal(observations[0], start.astype(np.float32))
                put_in_state(env, start)
            action = rng.uniform(space.low, space.high).astype(np.float32)
            moved, age = pool.step(action[None]), age + 1
            observation, reward, terminated, _, _ = env.step(action)
            np.testing.assert_allclose(moved.next_observations[0], observation, atol=1e-5)
            assert moved.rewards[0] == pytest.approx(reward, abs=1e-5)
            assert (moved.terminated[0], moved.truncated[0]) == (terminated, age == STEPS)
            observations = moved.observations
            if terminated or age == STEPS:
                age, endings = 0, endings + 1
        assert endings >= 3

    with closing(make_env(env, max_path_length=1).vector(1, 1)) as pool:
        pool.reset([1])
        ours = np.concatenate([pool.step(action[None]).observations for _ in range(300)])
    theirs = np.array([env.reset(seed=seed)[0] for seed in range(300)])
    assert np.all(abs(ours.mean(0) - theirs.mean(0)) < 0.35 * theirs.std(0))
    np.testing.assert_allclose(ours.std(0), theirs.std(0), rtol=0.25)


def test_a_slot_follows_from_its_own_seed_whatever_its_neighbours_do():
    env = make_env("Hopper-v4")
    actions = np.random.default_rng(0).uniform(-1, 1, (80, 4, 3)).astype(np.float32)
    with closing(env.vector(4, 2)) as many, closing(env.vector(1, 1)) as one:
        many.reset([7, 2**31 - 1, 3, 5]), one.reset([3])
        together = np.array([many.step(a).observations[2] for a in actions])
        alone = np.array([one.step(a[2:3]).observations[0] for a in actions])
    np.testing.assert_array_equal(together, alone)


def test_gymnasium_is_used_after_a_change_or_without_envpool(monkeypatch):
    assert type(make_env("Hopper-v4", {"healthy_reward": 0}).vector(1, 1)) is LocalVector
    monkeypatch.setitem(sys.modules, "envpool", None)
    assert type(make_env("Hopper-v4").vector(1, 1)) is LocalVector
