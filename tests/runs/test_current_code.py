"""Every run, evaluation and agent runs the Python of its own time, whatever was compiled before."""

import importlib
import os
import subprocess
import sys
from typing import NamedTuple

import gymnasium
import numpy as np
import pytest

import hgail
from hgail.core.backend import tf
from hgail.envs.adapter import begin
from hgail.envs.compiled import goals
from hgail.options.references import Reference
from tests.toys import LINE, SMALL

SETTINGS = {}


class Pay:
    spec = hgail.EnvSpec(LINE, LINE, horizon=4)

    def __init__(self, pay):
        SETTINGS["pay"] = pay

    def reset(self, key, n):
        return tf.zeros([n, 1])

    def observe(self, state):
        return state

    def step(self, state, action, key):
        return hgail.Outcome(state, tf.fill(state.shape[:1], float(SETTINGS["pay"])), False)


class Bonus:
    def init(self, rng):
        return None

    @hgail.kernel
    def update(self, state, batch, iteration):
        return state, tf.fill(batch.valid.shape, float(os.environ["BONUS"])), {}


@hgail.part
class Constant(hgail.Policy):
    action = 0.0

    def step(self, weights, context):
        distribution, memory = super().step(weights, context)
        return distribution._replace(mean=0 * distribution.mean + self.action), memory


def test_each_run_and_evaluation_reads_its_own_values(tmp_path, monkeypatch):
    runs, settings = {}, SMALL | {"method": "trpo", "n_itr": 1, "warmup_itr": 1}
    for value in (1, 5):
        monkeypatch.setenv("BONUS", str(value))
        runs[value] = hgail.train(
            env=Pay, env_kwargs={"pay": value}, reward_source=Bonus, exp_dir=tmp_path, **settings
        )
        row = runs[value].progress.iloc[0]
        assert (row["AverageReturn"], row["reward/Bonus"]) == (4 * value, value)
    assert [hgail.evaluate(run, 1)["mean_return"] for run in runs.values()] == [4, 20]


@pytest.mark.parametrize("by_hand", [False, True])
def test_each_loaded_agent_reads_its_own_values(tmp_path, monkeypatch, by_hand):
    options = {"env": "Pendulum-v1", "method": "trpo", "policy": Constant, "n_itr": 0}
    run = hgail.train(exp_dir=tmp_path, **SMALL | options)
    args = hgail.parse_args(
        ["--method", "trpo", "--policy", f"{__name__}:Constant", "--policy_hidden", "8"]
    )
    levels = hgail.build_hierarchy(args, "Pendulum-v1") if by_hand else None
    for action in (0.5, -1.0):
        monkeypatch.setattr(Constant, "action", action)
        assert hgail.load(run, levels=levels).predict(np.zeros(3))[0] == action


def reward_in_goals():
    env = gymnasium.make("hgail/Goals-v0")
    env.reset(seed=0)
    return env.step(np.zeros(2, np.float32))[1]


def test_a_patched_constant_of_hgail_holds_for_as_long_as_it_is_patched(monkeypatch):
    assert reward_in_goals() == 0
    with monkeypatch.context() as patch:
        patch.setattr(goals, "REACH", 5)
        assert reward_in_goals() == 1
    assert reward_in_goals() == 0


_SCRIPT = """
import sys, gymnasium, numpy as np
from hgail.core.backend import tf
from hgail.envs.compiled import goals
goals.REACH = float(sys.argv[1])
tf.config.list_physical_devices = lambda kind: ["a GPU"]
tf.config.experimental.get_device_details = lambda gpu: {"device_name": sys.argv[2]}
env = gymnasium.make("hgail/Goals-v0")
env.reset(seed=0)
print(env.step(np.zeros(2, np.float32))[1])
"""


def test_processes_that_share_a_cache_each_have_their_own_code_and_gpu(tmp_path):
    def reward(reach, gpu):
        environment = os.environ | {"HGAIL_CACHE": str(tmp_path)}
        command = [sys.executable, "-c", _SCRIPT, reach, gpu]
        return float(subprocess.check_output(command, env=environment))

    assert (reward("5", "A100"), reward("0.15", "T4")) == (1, 0)
    assert len(list(tmp_path.glob("executable-*"))) == 4  # With one GPU, they share the reset's.


def test_two_named_tuples_of_one_name_do_not_share_a_graph():
    def task(value):
        class Task(NamedTuple):
            def reset(self, key, n):
                return tf.constant(value)

            def observe(self, state):
                return state

        return Task()

    assert [begin(task(value), np.uint32([0, 0]), 1)[0] for value in (1, 5)] == [1, 5]


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Writes a file that gets a number from a helper's helper, and returns what the file holds."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", False)

    def write(folder, pay, reloads=False):
        (folder := tmp_path / folder).mkdir(exist_ok=True)
        (folder / "task.py").write_text("from pay_rules import PAY")
        (folder / "pay_rules.py").write_text("from pay_table import PAY")
        (folder / "pay_table.py").write_text(f"PAY = {pay}")
        for name in ("pay_table", "pay_rules") * reloads:
            importlib.reload(sys.modules[name])
        return Reference(f"{folder}/task.py:PAY").load()

    yield write
    del sys.modules["pay_rules"], sys.modules["pay_table"]


def test_a_file_runs_with_its_helpers_as_they_are_now(project):
    assert [project("a", 1), project("a", 5), project("a", 1)] == [1, 5, 1]
    helper = sys.modules["pay_table"]
    assert project("a", 100, reloads=True) == 100
    assert sys.modules["pay_table"] is helper
    assert [project("b", 2), project("a", 3)] == [2, 3]


def test_a_file_is_not_run_again_if_nothing_has_changed(project):
    assert project("a", []) is project("a", [])
