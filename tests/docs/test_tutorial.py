import importlib.util
import os
import runpy
import signal
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import hgail
from hgail.cli.main import main
from hgail.runs.display import Display
from tests.docs.pages import blocks_of

# The page's runs, cut short.
BRIEF = {"n_itr": 3, "batch_size": 256, "max_path_length": 16, "threads": 1}
BRIEF |= {"skill_starts": 1, "bc_epochs": 10, "latent_dim": 3}


def test_the_tutorial_runs_from_top_to_bottom(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    for name in ("train", "sweep"):
        monkeypatch.setattr(hgail, name, partial(briefly, getattr(hgail, name)), raising=False)
    monkeypatch.setattr("hgail.suite.sweep.sweep.available_cores", lambda: 1)
    interruptions = iter([True])
    monkeypatch.setattr(
        Display, "show", lambda *_: next(interruptions, 0) and os.kill(os.getpid(), signal.SIGINT)
    )

    # So the notebook finds the commands' runs, and reuses them only if it asks for just the same.
    Path("runs").mkdir()
    Path("notebook").symlink_to("runs")

    names, statuses = {}, []
    for block in blocks_of("docs/tutorial.md"):
        if block.file:
            block.file.write_text(block.code)
        elif block.language == "python" and can_run(block.code):
            exec(block.code, names)
        statuses += [status_of(*words) for words in block.commands]

    assert statuses == [0, 0, 130] + [0] * (len(statuses) - 3)
    labels, actions = pd.read_csv("labels.csv").latent_0, np.load("demos.npz")["actions"]
    assert labels.nunique() > 1 and len(labels) == len(actions)
    assert (labels == names["labels"].latent_0).all()
    assert len(list(Path("runs").glob("rewards/*/progress.csv"))) == 6
    assert list(names["ranking"].finished) == [3, 3]
    assert hgail.load_results("runs/rewards")["Nearest/distance"].max() > 0
    assert "Nearest" in Path("rewards.tex").read_text()
    skills, reused = (hgail.load(f"runs/{name}") for name in ("skills", "shuttle"))
    assert (
        reused.predict([0, 0], latent=1)[0].tolist() == skills.predict([0, 0], latent=1)[0].tolist()
    )


def briefly(function, **options):
    return function(**options | BRIEF)


def can_run(code):
    return "stable_baselines3" not in code or importlib.util.find_spec("stable_baselines3")


def status_of(program, *words):
    if program == "python":
        runpy.run_path(*words)
        return 0
    flags = [f"--{name}={value}" for name, value in BRIEF.items()]
    return main([*words, *flags] if words[0] in ("train", "sweep") else words)
