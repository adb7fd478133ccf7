"""Run folders with chosen numbers in them."""

import json

from hgail.suite.folders import find_runs
from hgail.suite.groups import group_runs


def variant(name="run", seed=0, defaults=None, **given):
    return {
        "format_version": 1,
        "exp_name": name,
        "seed": seed,
        "env": "Pendulum-v1",
        "method": "hgail",
        "given": ["env", "seed", "exp_name", *given],
        **(defaults or {}),
        **given,
    }


def write_run(folder, returns=(1, 2, 3), state="finished", pace=1.0, **options):
    """`None` among the returns is an empty cell, and `pace` is an iteration's seconds."""
    folder.mkdir(parents=True)
    (folder / "variant.json").write_text(json.dumps(variant(folder.name, **options)))
    (folder / "status.json").write_text(json.dumps({"state": state, "reason": ""}))
    rows = [
        f"{i},{100 * (i + 1)},{pace * (i + 1)},0.01,{'' if value is None else value}\n"
        for i, value in enumerate(returns)
    ]
    header = "Iteration,EnvSteps,Time,MeanKL,AverageReturn\n"
    (folder / "progress.csv").write_text(header + "".join(rows))
    return folder


def write_files(folder, **files):
    """`progress_csv="..."` writes progress.csv; what is not text is written as JSON."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        text = content if isinstance(content, str) else json.dumps(content)
        (folder / name.replace("_", ".")).write_text(text, newline="")
    return folder


def groups_in(folder, **how):
    return group_runs(find_runs([folder]), **how)
