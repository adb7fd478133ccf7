from types import SimpleNamespace

import numpy as np
from gymnasium import spaces

from hgail.envs.making import make_env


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
