import os
import random
import signal
import subprocess
import sys
import time
from contextlib import closing

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from hgail.data.tree import leaves
from hgail.envs.environment import make_env
from hgail.envs.vector.local import LocalVector
from hgail.envs.vector.subprocesses import SubprocessVector
from hgail.errors import InputError, RunError


def counter(on_step=lambda action: None, actions=None, shape=(1,)):
    """A class that only cloudpickle can carry. It counts in one buffer, and ends on action 1."""

    class Counter(gymnasium.Env):
        observation_space = spaces.Dict(t=spaces.Box(0, 99, shape), luck=spaces.Discrete(1000))
        action_space = actions or spaces.Discrete(9)
        info_metrics = ("score",)

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.t = getattr(self, "t", np.zeros(1))
            self.t[:] = 0
            return {"t": self.t, "luck": self.np_random.integers(1000)}, {}

        def step(self, action):
            on_step(action)
            self.t += 1
            ended = isinstance(action, int) and action == 1
            info = {"success": True, "score": -2.5, "note": "done"} if ended else {}
            return {"t": self.t, "luck": np.random.randint(1000)}, self.t, ended, False, info

    return Counter


def play(vector):
    with closing(vector):
        first = vector.reset([10, 20, 30])
        return first, [vector.step(np.array(a)) for a in ([0, 1, 0], [1, 0, 0], [0, 0, 0])]


def test_a_step_gives_the_true_last_observation_and_the_new_first():
    first, steps = play(make_env(counter(), max_path_length=3).vector(3, 1))
    assert [s.next_observations["t"][:, 0].tolist() for s in steps] == [
        [1, 1, 1],
        [2, 1, 2],
        [1, 2, 3],
    ]
    assert [s.observations["t"][:, 0].tolist() for s in steps] == [[1, 0, 1], [0, 1, 2], [1, 2, 0]]
    assert steps[1].rewards.tolist() == [2, 1, 2]
    assert np.argwhere([s.terminated for s in steps]).tolist() == [[0, 1], [1, 0]]
    assert np.argwhere([s.truncated for s in steps]).tolist() == [[2, 2]]
    np.testing.assert_array_equal(steps[0].info["is_success"], [np.nan, 1, np.nan])
    np.testing.assert_array_equal(steps[1].info["score"], [-2.5, np.nan, np.nan])
    assert steps[1].info.keys() == {"is_success", "score"}
    assert (first["t"].dtype, first["luck"].dtype) == (np.float32, np.int32)
    assert first["luck"].tolist() == [np.random.default_rng(s).integers(1000) for s in (10, 20, 30)]


def test_a_slow_environment_moves_to_subprocesses_with_the_same_numbers():
    def slow(action):
        print("Output must not be mistaken for a reply.")
        time.sleep(0.001)

    env = make_env(counter(slow), max_path_length=3)
    here, shared = env.vector(3, 1), env.vector(3, 2)
    assert (type(here), type(shared)) == (LocalVector, SubprocessVector)
    for ours, theirs in zip(leaves(play(here)), leaves(play(shared)), strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


def test_slots_that_would_share_the_random_module_stay_together():
    env = make_env(counter(lambda _: time.sleep(0.001 + 0 * random.random())))
    assert type(env.vector(3, 2)) is LocalVector


def test_an_evaluation_in_between_leaves_the_draws_of_the_random_module_alone():
    def draws(in_between):
        drawn = []
        with closing(make_env(counter(lambda _: drawn.append(random.random()))).vector(1)) as own:
            own.reset([0])
            for _ in range(2):
                in_between()
                own.step(np.array([0]))
        return drawn

    assert draws(lambda: play(make_env(counter()).vector(3))) == draws(lambda: None)


def test_an_environment_that_a_subprocess_would_make_differently_is_refused(monkeypatch):
    monkeypatch.setattr("gymnasium.envs.classic_control.pendulum.DEFAULT_X", 0.1)
    with pytest.raises(InputError, match="behaves differently there"):
        make_env("Pendulum-v1", vectorize="subprocess").vector(2, 2)


def test_actions_arrive_in_the_environments_own_types():
    space = spaces.Dict(
        whole=spaces.Box(-5, 5, (1,), np.int64),
        wide=spaces.Box(-0.1, 0.1, (1,), np.float64),
        rest=spaces.Tuple([spaces.Discrete(2, start=3), spaces.MultiBinary(2)]),
    )
    seen = []
    vector = make_env(counter(seen.append, space)).vector(1, 1)
    vector.reset([0])
    rest = np.int32([4]), np.int32([[0, 1]])
    vector.step({"whole": np.float32([[1.7]]), "wide": np.float32([[0.1]]), "rest": rest})
    (action,) = seen
    assert action in space
    assert (action["whole"].tolist(), action["wide"].dtype) == ([2], np.float64)
    assert (type(action["rest"][0]), action["rest"][1].dtype) == (int, np.int8)


def test_observations_of_the_wrong_shape_are_a_mistake_in_the_input():
    with pytest.raises(InputError, match=r"declares .*\[3\].* from its reset is .*\[1\]"):
        make_env(counter(shape=(3,))).vector(2, 1).reset([0, 1])


def test_failures_name_the_environment_and_the_cause():
    def fail(action):
        if action == 50:
            raise OSError("out of fuel")
        if action == 60:
            os._exit(3)

    env = make_env(counter(fail), vectorize="subprocess")
    with closing(env.vector(2, 2)) as vector:
        vector.reset([0, 1])
        with pytest.raises(RunError, match=r"Counter failed in step.*out of fuel"):
            vector.step(np.array([0, 50]))
        with pytest.raises(RunError, match="stepping Counter died with status 3"):
            vector.step(np.array([0, 60]))
    with closing(make_env(env, vectorize="sync").vector(1, 1)) as vector:
        vector.reset([0])
        with pytest.raises(RunError, match=r"Counter failed in step.*out of fuel"):
            vector.step(np.array([50]))


UNGUARDED_SCRIPT = """
import os, signal, sys, time
import gymnasium, numpy as np
from hgail.envs.environment import make_env

class Mine(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        assert "tensorflow" not in sys.modules
        if action == 50:
            print("hanging", flush=True)
            time.sleep(60)
        return 0, os.getpid() if action == 40 else 0, False, False, {}

gymnasium.register("Mine-v0", "__main__:Mine")
vector = make_env(lambda: gymnasium.make("Mine-v0"), vectorize="subprocess").vector(2, 2)
vector.reset([0, 1])
os.kill(int(vector.step(np.array([40, 40])).rewards[1]), signal.SIGINT)
vector.step(np.array([0, 50]))
"""


def test_workers_serve_an_unguarded_script_ignore_ctrl_c_and_die_with_it(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(UNGUARDED_SCRIPT)
    with subprocess.Popen([sys.executable, script], stderr=subprocess.PIPE, text=True) as parent:
        line = parent.stderr.readline()
        parent.send_signal(signal.SIGKILL)
        parent.communicate(timeout=20)  # The pipe stays open while the worker lives.
    assert line == "hanging\n"


class TwoRounds(gymnasium.Env):
    """Plays two episodes of another environment, and forgets to pass its seed on."""

    observation_space, action_space = spaces.Box(0, 1, (1,)), spaces.Discrete(3)
    info_metrics = "rounds"

    def __init__(self):
        self.env = gymnasium.make("MountainCar-v0", max_episode_steps=2)

    def reset(self, *, seed=None, options=None):
        self.rounds = 0
        self.env.reset()
        return self.np_random.random(1), {}

    def step(self, action):
        if self.env.step(action)[3]:
            self.rounds += 1
            self.env.reset()
        return np.zeros(1), 0.0, self.rounds == 2, False, {"rounds": self.rounds}


def test_a_limit_inside_an_environment_does_not_cut_its_own_episodes():
    vector = make_env(TwoRounds).vector(1)
    vector.reset([0])
    steps = [vector.step(np.array([0])) for _ in range(4)]
    assert [(x.terminated | x.truncated).item() for x in steps] == [False, False, False, True]
    assert steps[-1].info["rounds"] == 2


def test_an_environment_that_drops_its_seed_is_seeded():
    first = make_env(TwoRounds).vector(3).reset([5, 6, 5])
    assert first[0] == first[2] != first[1]
