from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from hgail.envs.environment import make_env


class Rllab:
    observation_space = SimpleNamespace(
        components=[SimpleNamespace(low=np.zeros(1), high=np.ones(1)), SimpleNamespace(n=9)]
    )
    action_space = SimpleNamespace(n=2)
    horizon = 3

    def reset(self):
        self.t = 0
        return np.random.rand(1), self.t

    def step(self, action):
        self.t += 1
        return (np.random.rand(1), self.t), 1.0, action == 1, {}


class OldGym:
    observation_space = SimpleNamespace(low=0, high=99, shape=(1,), dtype=np.float32)
    action_space = SimpleNamespace(n=2)

    def seed(self, seed):
        self.start = seed

    def reset(self):
        return [self.start]

    def step(self, action):
        return [0], 0.0, True, {"TimeLimit.truncated": action == 0}


def test_rllabs_spaces_and_horizon_carry_over():
    env = make_env(Rllab)
    box = spaces.Box(0, 1, (1,), np.float64)
    assert env.observation_space == spaces.Tuple([box, spaces.Discrete(9)])
    vector = env.vector(2, 1)
    vector.reset([0, 1])
    *_, last = (vector.step(np.array(actions)) for actions in ([0, 0], [0, 1], [0, 0]))
    assert last.next_observations[1].tolist() == [3, 1]
    assert (last.truncated.tolist(), last.terminated.any()) == ([True, False], False)


def test_draws_from_numpys_global_generator_follow_each_slots_seed():
    env = make_env(Rllab)
    np.random.seed(0)
    pair, alone = env.vector(2, 1).reset([5, 6])[0], env.vector(1, 1).reset([6])[0]
    assert pair[0] != pair[1] == alone[0]
    assert np.random.rand() == np.random.RandomState(0).rand()  # The user's own is untouched.


def test_old_gyms_time_limit_is_not_an_ending():
    vector = make_env(OldGym()).vector(2, 1)
    assert vector.reset([4, 7]).tolist() == [[4], [7]]
    moved = vector.step(np.array([0, 1]))
    assert (moved.truncated.tolist(), moved.terminated.tolist()) == ([True, False], [False, True])


class Measured(OldGym):
    info_metrics = ("distance",)
    evaluation_episodes = 7
    metadata = {"render.modes": ["ansi"]}  # noqa: RUF012

    def step(self, action):
        return [0], 0.0, True, {"distance": 2.0}

    def render(self, mode="human"):
        return f"drawn as {mode}"


class Lapped(gymnasium.Wrapper):
    info_metrics = ("distance", "laps")


@pytest.mark.parametrize(("wrappers", "metrics"), [([], 2), ([Lapped], 3)])
def test_the_optional_members_of_an_old_class_and_of_a_wrapper_count(wrappers, metrics):
    env = make_env(Measured, wrappers=wrappers, max_path_length=5)
    vector = env.vector(1, 1)
    vector.reset([0])
    info = vector.step(np.array([0])).info
    assert (info["distance"], len(info), env.hook("evaluation_episodes")) == (2, metrics, 7)


def test_an_old_class_renders():
    env = make_env(Measured)
    assert env.metadata["render_modes"] == ["ansi"]
    assert env.make("ansi").render() == "drawn as ansi"


def test_a_gymnasium_class_with_the_old_reset_is_seeded():
    class HalfPorted(gymnasium.Env):
        observation_space, action_space = spaces.Box(0, 1, (1,)), spaces.Discrete(2)

        def reset(self):
            return self.np_random.random(1)

    used = HalfPorted()
    used.reset()
    first = make_env(used).vector(3, 1).reset([5, 6, 5])
    assert first[0] == first[2] != first[1]
