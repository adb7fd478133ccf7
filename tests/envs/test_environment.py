import subprocess
import sys
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers

from hgail.data.spec import EnvSpec
from hgail.envs.environment import make_env
from hgail.envs.spec_wrapper import SpecWrapperEnv
from hgail.errors import InputError

PENDULUM = "gymnasium.envs.classic_control.pendulum:PendulumEnv"
USERS_FILE = """
import gymnasium

def make(g=10.0):
    return gymnasium.make("Pendulum-v1", g=g)

def scaled(env, by):
    return gymnasium.wrappers.TransformReward(env, lambda reward: by * reward)
"""


def episode_length(env):
    env.reset(seed=0)
    return next(t for t in range(1, 999) if any(env.step(np.zeros(1, np.float32))[2:4]))


@pytest.fixture
def registry():
    before = dict(gymnasium.registry)
    yield gymnasium.registry
    gymnasium.registry.clear()
    gymnasium.registry.update(before)


def test_options_name_a_file_its_arguments_and_wrappers(tmp_path):
    file = tmp_path / "mine.py"
    file.write_text(USERS_FILE)
    options = SimpleNamespace(
        env=f"{file}:make",
        env_kwargs={"g": 3.0},
        env_wrapper=[f'{file}:scaled{{"by": -2}}'],
        max_path_length=None,
        vectorize="auto",
    )
    env, plain = make_env(options), gymnasium.make("Pendulum-v1", g=3.0)
    env.reset(seed=1), plain.reset(seed=1)
    ours, theirs = env.step([1.0]), plain.step([1.0])
    np.testing.assert_array_equal(ours[0], theirs[0])
    assert ours[1] == -2 * theirs[1]
    assert env.env_spec.horizon == 200
    assert make_env(env) is env


@pytest.mark.parametrize("limit", [None, 7, 250])
@pytest.mark.parametrize(
    "given",
    [
        "Pendulum-v1",
        "gymnasium.envs:Pendulum-v1",
        lambda: wrappers.ClipAction(gymnasium.make("Pendulum-v1")),
        gymnasium.make("Pendulum-v1"),
    ],
)
def test_max_path_length_replaces_the_limit(given, limit):
    env = make_env(given, max_path_length=limit)
    assert (env.own_horizon, env.env_spec.horizon) == (200, limit or 200)
    assert episode_length(env) == episode_length(env.make()) == (limit or 200)


def test_an_environment_may_have_no_limit():
    assert make_env(PENDULUM).env_spec.horizon is None


@pytest.mark.parametrize("through_a_lambda", [False, True])
def test_an_instance_is_copied_with_its_changes(through_a_lambda):
    original = gymnasium.make("Pendulum-v1")
    original.unwrapped.m = 5.0
    env = make_env((lambda: original) if through_a_lambda else original)
    first, second = env.make().unwrapped, env.make().unwrapped
    assert len({id(first), id(second), id(original.unwrapped)}) == 3
    assert first.m == 5.0
    assert env.compiled is None


def test_a_mujoco_instance_keeps_changes_to_its_model(tmp_path, monkeypatch):
    pytest.importorskip("mujoco")
    monkeypatch.chdir(tmp_path)
    original = make_env("HalfCheetah-v5").make()
    original.unwrapped.model.opt.gravity[2] = -1.0
    twin = make_env(original).make()
    assert twin.unwrapped.data is not original.unwrapped.data
    twin.reset(seed=0), original.reset(seed=0)
    np.testing.assert_array_equal(twin.step(np.ones(6))[0], original.step(np.ones(6))[0])
    assert not list(tmp_path.iterdir())  # MuJoCo left no log.


def test_a_stand_in_is_used_only_when_nothing_would_differ(registry):
    longer = make_env("Pendulum-v1", max_path_length=300)
    assert longer.compiled.spec == longer.env_spec
    assert longer.compiled.spec.horizon == 300
    assert make_env("CartPole-v0").compiled.spec.horizon == 200
    assert make_env("Pendulum-v1", {"g": 1.0}).compiled is None
    assert make_env("Pendulum-v1", wrappers=[wrappers.ClipAction]).compiled is None
    assert make_env("Pendulum-v1", vectorize="sync").compiled is None
    for change in (
        {"entry_point": PENDULUM, "kwargs": {"g": 1.0}},
        {"entry_point": "gymnasium.envs.classic_control.acrobot:AcrobotEnv"},
        {"entry_point": PENDULUM, "additional_wrappers": (wrappers.ClipAction.wrapper_spec(),)},
    ):
        del registry["Pendulum-v1"]
        gymnasium.register("Pendulum-v1", **change)
        assert make_env("Pendulum-v1").compiled is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"env": "Pendulm-v1"}, "Did you mean Pendulum-v1"),
        ({"env": "Goals-v0"}, "Did you mean hgail/Goals-v0"),
        ({"env": "not an id"}, "Unknown environment"),
        ({"env": "no_such_module:Name-v0"}, "Importing no_such_module failed"),
        ({"env": "absent.py:make"}, "There is no file absent.py"),
        ({"env": 3}, "3 is not an environment"),
        ({"env": lambda: None}, "gave None, which is not an environment"),
        ({"env": lambda: gymnasium.make_vec("CartPole-v1", 2)}, "Give a single one"),
        ({"env": "Pendulum-v1", "kwargs": {"gravity": 1}}, "unexpected keyword.*gravity"),
        ({"env": gymnasium.make("Pendulum-v1"), "kwargs": {"g": 1}}, "already made"),
        ({"env": "Pendulum-v1", "max_path_length": 0}, "at least 1"),
        ({"env": "Pendulum-v1", "vectorize": "fast"}, "must be one of"),
        ({"env": "Acrobot-v1", "vectorize": "compiled"}, "not possible for Acrobot-v1"),
        ({"env": "Acrobot-v1", "vectorize": "envpool"}, "envpool is used only for"),
        ({"env": "hgail/Goals-v0", "vectorize": "subprocess"}, "written in TensorFlow"),
        ({"env": "hgail/PointMaze-v0", "kwargs": {"goal": [4, 8]}}, "not on the maze's floor"),
        (
            {"env": "Pendulum-v1", "wrappers": ["gymnasium.wrappers:NormalizeObservation"]},
            "hgail normalises for itself",
        ),
        (
            {"env": lambda: wrappers.ClipAction(wrappers.NormalizeReward(make_env(PENDULUM)))},
            "wrapped in NormalizeReward",
        ),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        make_env(**arguments)


def test_an_unsupported_space_is_refused():
    def make():
        env = gymnasium.make("Pendulum-v1")
        env.observation_space = spaces.OneOf([spaces.Discrete(2)])
        return env

    with pytest.raises(InputError, match="is not supported"):
        make_env(make)


def test_spaces_assigned_to_the_outermost_layer_are_kept():
    env = gymnasium.make("Pendulum-v1")
    env.action_space = spaces.Box(-1, 1, (1,))
    assert make_env(env).env_spec.action_space == spaces.Box(-1, 1, (1,))


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "mujoco", None)
    with pytest.raises(InputError, match=r"pip install \"\.\[mujoco\]\""):
        make_env("Hopper-v4")


def test_ordinary_environments_are_quiet_and_need_no_tensorflow():
    script = """
import contextlib, sys
from hgail.envs.environment import make_env
make_env("CartPole-v0").vector(3, 1).reset([1, 2, 3])
with contextlib.suppress(ValueError):
    make_env("Unknown-v0")
assert "tensorflow" not in sys.modules
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_spec_wrapper_changes_only_the_spaces_given():
    env = make_env("Pendulum-v1")
    expected = EnvSpec(env.observation_space, spaces.Discrete(4), 200)
    for inner in (env, env.env_spec, SpecWrapperEnv(env), gymnasium.make("Pendulum-v1")):
        wrapped = SpecWrapperEnv(inner, action_space=spaces.Discrete(4))
        assert wrapped.env_spec == expected
        assert wrapped.env is inner
