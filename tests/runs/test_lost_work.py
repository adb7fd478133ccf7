"""However a run ends, its finished iterations are saved, and no command destroys its log."""

import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from gymnasium import spaces

import hgail
from hgail.cli.main import main
from hgail.runs.checkpoints import Checkpoints
from tests.runs.tiny_runs import TINY, flags, numbers, wait_for
from tests.toys import Counter

# Each instance takes 8 steps an iteration, so its 20th step is in the third.
TROUBLE = """
import ctypes, os, pathlib, signal, sys, time
import gymnasium, numpy as np

class Trouble(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Box(-1, 1, (1,))

    def __init__(self, act, at=20):
        self.act, self.at, self.total = act, at, 0
        if not at:
            self.misbehave()

    def reset(self, *, seed=None, options=None):
        return np.zeros(1, "f"), {}

    def step(self, action):
        self.total += 1
        if self.total == self.at:
            self.misbehave()
        return np.zeros(1, "f"), 1.0, False, False, {}

    def misbehave(self):
        if self.act == "raise":
            return {}["fuel"]
        if self.act == "exit":
            sys.exit(0)
        if self.act == "hang":
            signal.raise_signal(signal.SIGTERM)
            time.sleep(20)
        if self.act == "die":
            signal.raise_signal(signal.SIGTERM)
            raise ConnectionError("the simulator has gone")
        if self.act == "deadlock":  # Native code, which no signal interrupts.
            lock, native = ctypes.create_string_buffer(64), ctypes.CDLL(None)
            native.pthread_mutex_lock(lock)
            pathlib.Path(__file__).with_name("stuck").touch()
            native.pthread_mutex_lock(lock)
        if self.act == "workers" and "tensorflow" not in sys.modules:
            os.kill(os.getppid(), signal.SIGTERM)
            os.kill(os.getpid(), signal.SIGTERM)
"""


@pytest.fixture
def command(tmp_path):
    """The words that train `tmp_path/run` in an environment that misbehaves."""
    (tmp_path / "trouble.py").write_text(TROUBLE)

    def command(act, at=20, vectorize="sync"):
        env = f'{tmp_path}/trouble.py:Trouble{{"act": "{act}", "at": {at}}}'
        return ["train", *flags(env=env, vectorize=vectorize, exp_dir=tmp_path, exp_name="run")]

    return command


def outcome(tmp_path):
    run = hgail.Run.open(tmp_path / "run")
    return run.status["state"], Checkpoints(run.path).iterations[-1], len(run.progress)


@pytest.fixture
def finished(tmp_path):
    return hgail.train(**TINY, exp_dir=tmp_path, exp_name="run", quiet=True)


@pytest.mark.parametrize("vectorize", ["sync", "subprocess"])
@pytest.mark.parametrize(("act", "line"), [("raise", '{}["fuel"]'), ("exit", "  sys.exit(0)")])
def test_a_failure_saves_the_last_iteration_and_shows_the_users_line(
    command, tmp_path, capsys, act, line, vectorize
):
    assert main(command(act, vectorize=vectorize)) == 1
    assert outcome(tmp_path) == ("failed", 2, 2)
    said = capsys.readouterr().err
    assert said.count('trouble.py", line') == 1 and line in said


@pytest.mark.parametrize(("act", "status"), [("raise", 2), ("exit", 1)])
def test_a_failure_in_the_constructor_shows_the_users_line(command, capsys, act, status):
    assert main(command(act, at=0)) == status
    assert "in misbehave" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("source", "status", "line"),
    [
        ("def Part():\n    return 1 / 0", 2, "return 1 / 0"),
        ("import nowhere_at_all", 2, "  import nowhere_at_all"),
        ("def Part(:", 2, "def Part(:"),
        ("class Part:\n  def init(s): pass\n  def update(*_): raise SystemExit", 1, "update(*_)"),
    ],
)
def test_a_failure_in_a_part_shows_the_users_line(tmp_path, capsys, source, status, line):
    (tmp_path / "part.py").write_text(source)
    assert main(["train", *flags(callback=f"{tmp_path}/part.py:Part", exp_dir=tmp_path)]) == status
    said = capsys.readouterr().err
    assert 'part.py", line' in said and line in said


@pytest.mark.parametrize(
    ("act", "vectorize", "done"),
    [("workers", "subprocess", 3), ("die", "sync", 2), ("hang", "sync", 2)],
)
def test_sigterm_saves_and_stops_whatever_it_does_to_the_environment(
    command, tmp_path, monkeypatch, act, vectorize, done
):
    if act == "hang":
        monkeypatch.setattr("hgail.runs.signals.GRACE_SECONDS", 2.0, raising=False)
    assert main(command(act, vectorize=vectorize)) == 1
    assert outcome(tmp_path) == ("interrupted", done, done)


def test_sigterm_saves_and_stops_a_run_that_is_stuck_in_native_code(command, tmp_path):
    script = (
        "import sys; from hgail.cli.main import main; from hgail.runs import signals; "
        "signals.GRACE_SECONDS = 0.5; sys.exit(main())"
    )
    with subprocess.Popen([sys.executable, "-c", script, *command("deadlock")]) as process:
        try:
            wait_for(lambda: (tmp_path / "stuck").exists() or process.poll() is not None)
            os.kill(process.pid, signal.SIGTERM)
            assert process.wait(15) == 1
        finally:
            process.kill()
    assert outcome(tmp_path) == ("interrupted", 2, 2)


@pytest.mark.parametrize("deleted", ["itr_*.npz", "itr_000006.npz"])
def test_a_log_whose_checkpoints_were_deleted_is_not_trained_over(finished, tmp_path, deleted):
    before = (finished.path / "progress.csv").read_bytes()
    for path in finished.path.glob(f"checkpoints/{deleted}"):
        path.unlink()
    again = ["train", *flags(exp_dir=tmp_path, exp_name="run"), "--resume_if_exists"]
    for words in (["resume", str(finished)], ["resume", str(finished), "--n_itr", "9"], again):
        assert main(words) == 2
    assert (finished.path / "progress.csv").read_bytes() == before
    assert finished.status["state"] == "finished"


def test_rows_that_a_resume_replaces_are_kept_in_a_copy(finished):
    before = (finished.path / "progress.csv").read_bytes()
    Checkpoints(finished.path).path().unlink()
    finished.write_status("running")  # As a kill leaves it.
    assert len(numbers(hgail.resume(finished, 2))) == 2
    assert (finished.path / "progress.replaced-1.csv").read_bytes() == before


@pytest.mark.parametrize("dtype", [int, float])
def test_a_sorted_log_is_read_and_extended_in_order(finished, dtype):
    before, log = numbers(finished), finished.path / "progress.csv"
    table = pd.read_csv(log).astype({"Iteration": dtype})
    table.sort_values("Time", ascending=False).to_csv(log, index=False)
    assert hgail.load_results(finished).Iteration.tolist() == list(range(6))
    after = numbers(hgail.resume(finished, 8))
    assert after.Iteration.tolist() == list(range(8))
    pd.testing.assert_frame_equal(after[:6], before, check_dtype=False)


class Unusual(Counter):
    observation_space = spaces.Dict(
        {0: spaces.Discrete(3, dtype=np.int32), 1: spaces.MultiBinary([4])}
    )
    action_space = spaces.Dict({7: spaces.Discrete(3, dtype=np.int32)})

    def reset(self, *, seed=None, options=None):
        return {0: np.int32(1), 1: np.ones(4, np.int8)}, {}

    def step(self, action):
        assert action in self.action_space
        return self.reset()[0], 1.0, False, False, {}


def test_a_run_on_unusual_spaces_is_resumed_played_and_exported(tmp_path):
    task = TINY | {"env": Unusual, "exp_dir": tmp_path, "quiet": True, "n_itr": 1}
    run = shutil.move(hgail.train(**task), tmp_path / "moved")
    assert len(numbers(hgail.resume(run, 2))) == 2
    assert hgail.evaluate(run, 4)["mean_return"] == 12
    assert hgail.load(run).predict(Unusual().reset()[0])[0] in Unusual.action_space
    assert main(["collect", str(run), "--n_traj", "4", "--out", str(tmp_path / "a.npz")]) == 0
    assert main(["inspect", str(tmp_path / "a.npz"), "--env", f"{__file__}:Unusual"]) == 0
    assert (hgail.export(run, tmp_path / "model") / "saved_model.pb").is_file()
