"""What is played is what was trained: its instances, its arguments and its checkpoint."""

import json
import warnings
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest

import hgail
from hgail.cli.main import main
from hgail.runs.checkpoints import Checkpoints
from tests.runs.tiny_runs import TINY, flags, numbers
from tests.toys import LINE, Counter

SIMULATOR = SimpleNamespace(time=0, clients=set(), most_clients=0)


class Client(gymnasium.Env):
    """All instances drive one simulator, whose episodes last 5 steps if nothing disturbs them."""

    observation_space = action_space = LINE

    def reset(self, *, seed=None, options=None):
        SIMULATOR.time = 0
        return np.zeros(1, "f"), {}

    def step(self, action):
        SIMULATOR.time += 1
        SIMULATOR.clients.add(self)
        SIMULATOR.most_clients = max(SIMULATOR.most_clients, len(SIMULATOR.clients))
        return np.zeros(1, "f"), 1.0, SIMULATOR.time >= 5, False, {}

    def close(self):
        SIMULATOR.clients.discard(self)


@pytest.fixture
def train(tmp_path):
    SIMULATOR.most_clients = 0
    return lambda **options: hgail.train(**TINY | {"exp_dir": tmp_path, "quiet": True} | options)


@pytest.mark.parametrize("limit", [12, None])
def test_one_simulator_is_never_driven_by_two_instances(train, limit):
    run = train(env=lambda: Client(), n_envs=1, n_itr=3, eval_every=1, max_path_length=limit)
    log = numbers(run)
    assert {*log["eval/mean_return"], *log.MinReturn, *log.MaxReturn} == {5}
    assert hgail.evaluate(run, env=Client)["mean_return"] == 5
    assert hgail.collect(run, 3, env=Client).lengths.tolist() == [5, 5, 5]
    assert SIMULATOR.most_clients == 1


def test_evaluation_steps_no_more_instances_than_training_unless_asked(train):
    run = train(env=lambda: Client(), n_itr=0)
    assert hgail.evaluate(run, env=Client)["episodes"] == 20 and SIMULATOR.most_clients == 4
    assert hgail.evaluate(run, 4, env=Client, n_envs=1)["mean_return"] == 5


def test_evaluating_leaves_the_training_of_several_instances_alone(train):
    plain, evaluated = (numbers(train(env=Counter, n_itr=3, eval_every=k)) for k in (0, 1))
    assert plain.equals(evaluated[plain.columns])


def test_commands_name_the_checkpoint_of_an_unfinished_run(train, tmp_path, capsys):
    with pytest.raises(hgail.RunError):
        train(env=Counter, env_kwargs={"fails_at": 20}, exp_name="run")
    run, mended = str(tmp_path / "run"), ["--env_kwargs", '{"fails_at": null}', "--n_traj", "4"]
    for words in (
        ["evaluate", run, *mended],
        ["collect", run, *mended, "--out", str(tmp_path / "a.npz")],
        ["export", run, "--out", str(tmp_path / "model")],
        ["train", *flags(env="tests.toys:Counter", init_from=run, n_itr=0, exp_dir=tmp_path)],
    ):
        with pytest.warns(UserWarning, match=r"unfinished \(failed\).* 2 of 6"):
            assert main(words) == 0
        assert "checkpoint 2" in "".join(capsys.readouterr())


def test_a_finished_run_that_has_lost_its_last_checkpoint_says_so(train):
    run = train()
    with warnings.catch_warnings(action="error", category=UserWarning):
        hgail.load(run, checkpoint="warm_start")
    Checkpoints(run.path).path().unlink()
    with pytest.warns(UserWarning, match="logged 6 iterations, but .* after 0"):
        hgail.load(run)


PAY = """
from tests.toys import Counter

class Pay(Counter):
    def __init__(self, pay=1, bonus=0):
        super().__init__(ends_at=1)
        self.pay = pay + bonus

    def step(self, action):
        observation, _, *rest = super().step(action)
        return observation, self.pay, *rest
"""


@pytest.fixture
def project(train, tmp_path):
    """A run, after the folder of its environment and its wrapper was renamed to `new`."""
    (old := tmp_path / "old").mkdir()
    (old / "pay.py").write_text(PAY)
    (old / "same.py").write_text("def same(env): return env")
    env = {"env": f'{old}/pay.py:Pay{{"bonus": 10}}', "env_wrapper": f"{old}/same.py:same"}
    run = train(**env, env_kwargs={"pay": 3}, n_itr=0)
    old.rename(tmp_path / "new")
    return run


def test_arguments_are_kept_when_the_project_moves_and_an_edit_is_remarked_on(
    project, tmp_path, capsys
):
    env = f"{tmp_path}/new/pay.py:Pay"
    with warnings.catch_warnings(action="error", category=UserWarning):
        assert main(["evaluate", str(project), "--env", env, "--json"]) == 0
        assert hgail.evaluate(project, env=env + '{"pay": 5}')["mean_return"] == 15
    assert json.loads(capsys.readouterr().out)["mean_return"] == 13
    (tmp_path / "new" / "pay.py").write_text(PAY.replace("pay + bonus", "pay"))
    with pytest.warns(UserWarning, match=r"pay\.py has changed"):
        assert hgail.evaluate(project, env=env)["mean_return"] == 3


def test_another_environment_is_said_not_to_get_the_runs_arguments(train):
    run = train(env=Counter, env_kwargs={"ends_at": 2}, n_itr=0)
    with pytest.warns(UserWarning, match="does not get that one's ends_at"):
        assert hgail.evaluate(run, 1, env=Client)["mean_return"] == 5
