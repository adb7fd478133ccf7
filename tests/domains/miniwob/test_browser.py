"""Real episodes, in a real browser."""

import os
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import hgail
from hgail.domains.miniwob.browser import SETTING, command_line, find_browser
from hgail.domains.miniwob.environment import MiniWoB
from tests.domains.miniwob import forms
from tests.runs.tiny_runs import wait_for

CONFIG = Path(__file__).parents[3] / "experiments" / "configs" / "miniwob_login_user.args"


@pytest.fixture(scope="module")
def env(browser):
    with closing(MiniWoB("login-user", render_mode="ansi")) as made:
        yield made


def do(env, element_id, field=None):
    wanted = [(action.element.id, action.field) for action in env.actions]
    return env.step(wanted.index((element_id, field)))


def is_running(group):
    listed = subprocess.run(["ps", "-A", "-o", "pgid=,stat="], capture_output=True, text=True)
    rows = map(str.split, listed.stdout.splitlines())
    return any(int(pgid) == group and not state.startswith("Z") for pgid, state in rows)


@pytest.mark.parametrize(("typed", "rewarded"), [("password", 1), ("username", -1)])
def test_only_the_right_login_is_rewarded(env, typed, rewarded):
    observation, _ = env.reset(seed=0)
    assert observation in env.observation_space
    assert do(env, "username", "username")[1:3] == do(env, "password", typed)[1:3] == (0, False)
    _, reward, terminated, _, info = do(env, "subbtn")
    assert (reward, terminated, info["is_success"]) == (rewarded, True, rewarded == 1)
    name = env.goal.fields["username"]
    assert f"type username {name!r} into <input_text#username>" in env.render()
    assert env.render().endswith(f"reward: {rewarded}")


def test_a_page_follows_from_the_seed_and_the_split_alone(env):
    first, _ = env.reset(seed=1)
    goal = env.goal
    do(env, "username", "password")
    do(env, "subbtn")
    np.testing.assert_equal(env.reset(seed=1)[0], first)
    with closing(MiniWoB("login-user", split="test")) as unseen:
        unseen.reset(seed=1)
        assert unseen.goal != goal
        assert unseen.player.tab.browser is env.player.tab.browser


@pytest.mark.parametrize("victim", ["browser", "tab"])
def test_an_episode_goes_on_after_a_crash(env, victim):
    env.reset(seed=2)
    do(env, "username", "username")
    crashed = env.player.tab.browser.process
    if victim == "browser":
        os.killpg(crashed.pid, signal.SIGKILL)
    else:
        processes = env.player.tab.browser.call("SystemInfo.getProcessInfo")["processInfo"]
        for pid in (process["id"] for process in processes if process["type"] == "renderer"):
            os.kill(pid, signal.SIGKILL)
    with pytest.warns(UserWarning, match="Restarting it"):
        do(env, "password", "password")
    assert do(env, "subbtn")[1] == 1
    wait_for(lambda: not is_running(crashed.pid), 20)


def test_a_page_that_is_broken_ends_only_its_episode(env):
    env.reset(seed=3)
    env.player.tab.evaluate("delete window.player")
    assert do(env, "subbtn")[1:3] == (-1, True)
    assert env.reset(seed=3)[0] in env.observation_space


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_no_browser_outlives_its_program(browser, ending):
    script = (
        "from hgail.domains.miniwob.environment import MiniWoB\n"
        "env = MiniWoB(); env.reset()\n"
        "print(env.player.tab.browser.process.pid, flush=True); input()"
    )
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as program:
        group = int(program.stdout.readline())
        assert is_running(group)
        program.send_signal(ending)
        wait_for(lambda: not is_running(group), 20)


@pytest.mark.parametrize("user", [0, 1000])
def test_only_root_goes_without_the_sandbox_and_nobody_gets_the_network(monkeypatch, user):
    monkeypatch.setattr(os, "geteuid", lambda: user)
    flags = command_line("chromium", Path("profile"))
    assert ("--no-sandbox" in flags) == (user == 0)
    assert "--disable-background-networking" in flags


def test_a_missing_browser_or_extra_gives_the_install_command(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv(SETTING, raising=False)
    with pytest.raises(hgail.InputError, match="apt-get install chromium"):
        find_browser()
    monkeypatch.setenv(SETTING, sys.executable)
    assert find_browser() == sys.executable
    monkeypatch.setitem(sys.modules, "miniwob", None)
    with pytest.raises(hgail.InputError, match=r'pip install "\.\[miniwob\]"'):
        MiniWoB()


@pytest.mark.filterwarnings("ignore:The browser failed")
def test_a_browser_that_never_starts_is_given_up(package):
    with pytest.raises(hgail.RunError, match="failed 3 times in a row"):
        MiniWoB(browser="false").reset()


def test_a_mistyped_task_gets_the_nearest(package):
    with pytest.raises(hgail.InputError, match="nearest are login-user"):
        MiniWoB("login_user")


def test_one_recording_of_another_form_leads_to_logins(browser, tmp_path):
    forms.write_recording(tmp_path / "a.json")
    flags = [f"@{CONFIG}", "--n_envs", "2", "--batch_size", "40", "--n_itr", "5", "--quiet"]
    run = hgail.train(
        hgail.parse_args(flags),
        env_kwargs={"task": "login-user", "data": str(tmp_path), "traces": str(tmp_path / "seen")},
        exp_dir=tmp_path,
        vectorize="sync",
    )
    assert run.progress["replay/episodes"].iloc[-1] > 10
    assert any("reward: 1" in trace.read_text() for trace in (tmp_path / "seen").iterdir())
    assert hgail.evaluate(run, 2)["success_rate"] == 1
