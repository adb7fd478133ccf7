"""Runs small enough to take no time, all of one shape, so that they share their kernels."""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

from hgail.data.demonstrations import Demonstrations
from hgail.data.tree import named_leaves
from hgail.runs.checkpoints import Checkpoints

TINY = {
    "env": "Pendulum-v1",
    "method": "trpo",
    "max_path_length": 12,
    "batch_size": 32,
    "n_envs": 4,
    "policy_hidden": [8],
    "baseline_hidden": [8],
    "baseline_steps": 2,
    "n_itr": 6,
    "checkpoint_every": 1e6,  # So that a slow compilation adds no checkpoint.
}
# What it takes for every kind of state to be there.
LAYERED = {"method": "hgail", "scheduler_k": 3, "memory_size": 4, "critic_replay": 80}
LAYERED |= {"critic_hidden": [8], "recognition_hidden": [8], "bc_epochs": 0}

# A callback that does `act` after iteration `at`. With `once`, a file, it does so only once.
SABOTAGE = """
import os, pathlib, signal, time

class Sabotage:
    def __init__(self, seed, act, at=2, once=None, only_seed=None):
        self.act, self.at, self.once = act, at, once and pathlib.Path(once)
        self.spared = only_seed not in (None, seed)

    def init(self):
        return None

    def update(self, state, report):
        if self.spared or report.itr != self.at or (self.once and self.once.exists()):
            return
        if self.once:
            self.once.write_text(str(os.getpid()))
        if self.act == "raise":
            raise ZeroDivisionError("sabotaged")
        if self.act == "wait":
            while self.once.exists():
                time.sleep(0.02)
            self.once.touch()
        elif self.act != "nothing":
            os.kill(os.getpid(), getattr(signal, self.act))
"""


def sabotage(folder, act, **settings):
    (folder / "sabotage.py").write_text(SABOTAGE)
    return f"{folder}/sabotage.py:Sabotage" + json.dumps({"act": act, **settings}, default=str)


def flags(**options):
    words = []
    for name, value in (TINY | options).items():
        if value is not None:
            words += [f"--{name}", *map(str, value if isinstance(value, list) else [value])]
    return words


def start(*words, **settings):
    """`hgail WORDS` in a process of its own."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-m", "hgail", *map(str, words)], **pipes | settings)


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.02)


def pendulum_demonstrations(seed=0):
    rng = np.random.default_rng(seed)
    observations, actions = rng.uniform(-1, 1, (48, 3)), rng.uniform(-2, 2, (48, 1))
    return Demonstrations(observations, actions, np.arange(48) % 12 == 0)


def numbers(run):
    """progress.csv without its times."""
    return pd.read_csv(f"{run}/progress.csv").drop(columns=["ItrTime", "Time"])


def assert_same_numbers(run, other):
    """In every cell of the log, and in every bit of the last checkpoint."""
    pd.testing.assert_frame_equal(numbers(run), numbers(other), check_exact=True)
    states = [named_leaves(Checkpoints(Path(x)).read() | {"seconds": 0}) for x in (run, other)]
    np.testing.assert_equal(*states)
