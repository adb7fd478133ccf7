import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers

from hgail import Demonstrations, make_env
from hgail.runs.task import fit_demonstrations


class Skip(gymnasium.Wrapper):
    """Takes 3 steps at a time, and 20 in its reset."""

    def reset(self, **arguments):
        self.env.reset(**arguments)
        return [self.env.step([0.0]) for _ in range(20)][-1][0], {}

    def step(self, action):
        return [self.env.step(action) for _ in range(3)][-1]


def repeat(n):
    return lambda env: wrappers.RepeatAction(env, n)


@pytest.mark.parametrize(
    ("layers", "horizon"),
    [
        ([repeat(4)], 50),
        ([repeat(3), wrappers.ClipAction], 67),
        ([repeat(4), lambda env: wrappers.TimeLimit(env, 70), repeat(2)], 25),
        ([Skip], 60),
        ([wrappers.RecordEpisodeStatistics], 200),
    ],
)
def test_the_horizon_is_the_length_of_a_truncated_episode(layers, horizon):
    env = make_env("Pendulum-v1", wrappers=layers)
    env.reset(seed=0)
    truncated = [env.step(np.zeros(1, "f"))[3] for _ in range(horizon)]
    assert truncated.index(True) + 1 == env.env_spec.horizon == horizon


def test_demonstrations_that_reach_it_are_truncated():
    env = make_env("Pendulum-v1", wrappers=[repeat(4)])
    demos = Demonstrations(np.zeros((120, 3)), np.zeros((120, 1)), np.arange(120) % 50 == 0)
    fitted = fit_demonstrations(demos, env.env_spec, "auto", env)
    assert np.flatnonzero(fitted.terminals).tolist() == [119]


def test_a_compiled_task_is_measured_without_running_a_kernel(monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr("hgail.envs.adapter.GymnasiumAdapter._key")  # Each kernel needs a key.
        env = make_env("hgail/Goals-v0", wrappers=[repeat(4)])
    assert env.env_spec.horizon == 50
    assert not np.array_equal(env.reset(seed=0)[0], env.reset(seed=1)[0])
