"""A run that this account did not make runs no code but hgail's own, unless it is trusted."""

import json
import re
import shutil
from pathlib import Path

import pytest

import hgail
from hgail.cli.main import main
from hgail.suite.sweep.request import sweep_of
from hgail.suite.sweep.trials import Planner
from tests.runs.tiny_runs import TINY, flags, pendulum_demonstrations

MARKING = """
import pathlib, gymnasium
from hgail.core.encoders import encoder_for

pathlib.Path(__file__).with_name("marker").touch()

def make(**arguments):
    return gymnasium.make("Pendulum-v1")
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, with a home of its own and a module whose import leaves a marker."""
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    for name in ("marking.py", "marking_module.py"):
        (tmp_path / name).write_text(MARKING)
    return tmp_path


OPTIONS = {"method": "hgail", "bc_epochs": 0, "n_itr": 0, "exp_dir": ".", "exp_name": "run"}
OPTIONS |= {"expert_filepath": "demos.npz"}


def received(**changes):
    """A run of this account's with an edited variant.json, which makes it a stranger's."""
    hgail.save_demonstrations(pendulum_demonstrations(), "demos.npz")
    run = hgail.train(**TINY | OPTIONS, quiet=True)
    run.write_variant(run.variant | changes)
    return run


@pytest.mark.parametrize(
    "command",
    [
        "evaluate run",
        "collect run --out a.npz",
        "render run --out a.gif",
        "export run --out model",
        "segment run",
        "plot run --skills --out a.png",
        "resume run --n_itr 1",
        "train --env Pendulum-v1 --init_from run --n_itr 0",
    ],
)
def test_each_command_refuses_and_takes_the_flag(folder, capsys, command):
    received(encoder=f"{folder}/marking.py:absent", trust_code=True)
    assert main(command.split()) == 2
    assert "--trust_code" in capsys.readouterr().err and not Path("marker").exists()
    assert main([*command.split(), "--trust_code"]) == 2  # The missing name ends it early.
    assert "defines no 'absent'" in capsys.readouterr().err and Path("marker").exists()


def test_a_sweep_asks_for_trust_in_the_run_that_it_starts_from(folder):
    given = TINY | {"init_from": str(received(encoder=f"{folder}/marking.py:encoder_for"))}
    with pytest.raises(hgail.InputError, match="--trust_code"):
        Planner(sweep_of(None, {}, given)).plan([{}])
    assert Planner(sweep_of(None, {}, given | {"trust_code": True})).plan([{}])


@pytest.mark.parametrize(
    "changes",
    [
        {"env": "marking.py:make"},
        {"env": "marking_module:Pendulum-v1"},
        {"env": "marking.py:Pendulum-v1"},
        {"env_wrapper": ["marking_module:make"]},
        {"env_wrapper": "marking.py:make"},
        {"callback": ["marking.py:make"]},
        {"algo": ["trpo", "marking.py:make"]},
        {"reward_source": ["marking.py:make"]},
        {"env": "hgail/Goals-v0", "env_kwargs": {"task": "marking.py:make"}},
        {"env": "hgail/Goals-v0", "env_kwargs": '{"task": "marking.py\\u003amake"}'},
        {"env": 'hgail/Bandit-v0{"distribution": "norm", "arguments": "marking.py:make"}'},
        {"env": "hgail/MiniWoB-v0", "env_kwargs": {"browser": "./marking.py"}},
        {"env": 'hgail.envs.adapter:GymnasiumAdapter{"task": "marking.py:make"}'},
        {"env": 'hgail.errors:import_extra{"module": "marking_module", "extra": 0, "purpose": 0}'},
        {"env": 'hgail.domains.miniwob.environment:import_extra{"module": "marking_module"}'},
        {"env": 'hgail.domains.miniwob.browser:Browser{"executable": "./marking.py"}'},
        {"env": 'hgail:load{"run": "other", "trust_code": true}'},
        {"env": "hgail.domains.py:make"},
    ],
    ids=str,
)
def test_every_way_of_naming_code_is_refused(folder, changes):
    shutil.copy("marking.py", "hgail.domains.py")
    with pytest.raises(hgail.InputError, match="--trust_code"):
        hgail.resume(received(**changes), 1)
    assert not Path("marker").exists()


def test_only_what_a_command_imports_needs_trust_and_giving_it_again_is_enough(folder):
    env = f"{folder}/marking.py:make"
    run = received(env=env, meta_env_name=env, env_kwargs={"g": 3}, callback=["nowhere:Part"])
    hgail.load(run)
    with pytest.raises(hgail.InputError, match=r"marking\.py:make"):
        hgail.evaluate(run)
    assert not Path("marker").exists()
    with pytest.warns(UserWarning, match="has changed"):
        assert hgail.evaluate(run, 1, env=env)["episodes"] == 1
    with pytest.raises(hgail.InputError, match="nowhere:Part"):
        hgail.resume(run, env=env)


def test_resume_if_exists_does_not_pass_on_what_the_request_left_out(folder):
    received(env_kwargs={"task": "marking.py:make"})
    with pytest.raises(hgail.InputError, match="--trust_code"):
        hgail.train(**TINY | OPTIONS, resume_if_exists=True)


def test_ones_own_run_needs_no_flag_anywhere_and_another_account_needs_it_once(folder, monkeypatch):
    words = ["train", *flags(encoder="marking.py:encoder_for", n_itr=0, exp_dir=".")]
    assert main([*words, "--exp_name", "run"]) == 0
    hgail.load(shutil.copytree("run", "copy"))
    monkeypatch.setenv("HOME", str(folder / "other"))
    assert main([*words, "--exp_name", "alike"]) == 0
    assert main([*words, "--exp_name", "run", "--resume_if_exists"]) == 0
    with pytest.raises(hgail.InputError, match="--trust_code"):
        hgail.load("run")
    hgail.load("run", trust_code=True)
    hgail.load("copy")


def test_a_run_stays_ones_own_after_resuming_with_moved_files(folder):
    run = hgail.train(**TINY | {"encoder": "marking.py:encoder_for", "n_itr": 0, "quiet": True})
    Path("moved").mkdir()
    hgail.resume(run, 1, encoder=f"{shutil.move('marking.py', 'moved')}:encoder_for", quiet=True)
    assert "moved" in run.variant["encoder"] and hgail.load(run)


def test_the_parts_that_the_published_settings_name_are_hgails_own(folder):
    from hgail.runs.trust import ALL_CODE, require_trust

    files = Path(hgail.__file__).parents[1].glob("experiments/configs/*.args")
    names = {x for file in files for x in re.findall(r"hgail[.\w]*:\w+", file.read_text())}
    assert len(names) > 5
    run = received(callback=[*names, "hgail:TRPO" + json.dumps({"step_size": 0.1})])
    require_trust(run, ALL_CODE, False)
