"""Tests each documented limit at its value and just past it, with capped memory and CPU time.

At the limit the command must succeed. Past it, it must stop with a message and no traceback.
"""

import argparse
import contextlib
import json
import os
import resource
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np
import pandas as pd

TASKS = Path(__file__).resolve().parent / "stress_tasks.py"
TRAIN = "train --threads 1 --quiet --n_itr 1"
PENDULUM = f"{TRAIN} --env Pendulum-v1"
SMALL = "--method trpo --policy_hidden 8 --baseline_hidden 8 --baseline_steps 2"


class Limit(NamedTuple):
    at: int
    past: int
    command: Callable[[int], str]  # It may write files into the working folder.


def wide_observations(width: int) -> str:
    return f"{TRAIN} {SMALL} --env {TASKS}:Vectors --env_kwargs '{json.dumps({'width': width})}'"


def long_sequences(batch_size: int, items: int) -> str:
    kwargs = {"observation": "sequence", "action": "box", "fewest": items, "most": items}
    flags = f"--n_envs 1 --batch_size {batch_size} --baseline_batch_size 1"
    return f"{TRAIN} {SMALL} {flags} --env {TASKS}:Anything --env_kwargs '{json.dumps(kwargs)}'"


def demonstrations(steps: int, width: int) -> str:
    """HDF5 stores nothing for arrays that were never written, and reads them as zeros."""
    with h5py.File("demos.h5", "w") as file:
        file.create_dataset("observations", (steps, width), np.float32)
        file.create_dataset("episode_starts", (steps,), bool, chunks=True)[0] = True
    return "inspect demos.h5"


def table(megabytes: int) -> str:
    row = ",".join(["0", *["0.123456789012"] * 20]) + "\n"
    with Path("demos.csv").open("w") as file:
        print("episode", *(f"obs_{i}" for i in range(20)), sep=",", file=file)
        file.writelines([row * (10**6 // len(row))] * megabytes)
    return "inspect demos.csv"


def deep_stack(levels: int) -> str:
    return f"{PENDULUM} --method hrl --pretrain_itr 0 --scheduler_k {' 2' * (levels - 1)}"


def many_skills(values: int) -> str:
    rows = np.random.default_rng(0).uniform(-1, 1, (1000, 4))
    starts = np.arange(1000) % 200 == 0
    np.savez("demos.npz", observations=rows[:, :3], actions=rows[:, 3:], episode_starts=starts)
    warm_start = "--expert_filepath demos.npz --skill_starts 1 --bc_epochs 1"
    return f"{PENDULUM} {warm_start} --latent_dim {values}"


def plot_command(runs: int, flags: str) -> str:
    for index in range(runs):
        (folder := Path("runs", str(index))).mkdir(parents=True)
        (folder / "variant.json").write_text(json.dumps({"a": index, "b": index}))
        (folder / "progress.csv").write_text(f"Iteration,AverageReturn\n0,0\n1,{index}\n")
    return f"plot runs --out figure.png {flags}"


def after_training(env: str, command: str) -> str:
    run_capped(f"train --env {env} --method random --n_itr 0 --exp_name run")
    return command


LIMITS = {
    "steps in a batch": Limit(
        5 * 10**6, 5 * 10**6 + 1, f"{PENDULUM} --method trpo --n_envs 1000 --batch_size {{}}".format
    ),
    "values in each of 2,048 observations": Limit(2**18, 2**18 + 1, wide_observations),
    "environments": Limit(
        2**16, 2**16 + 1, f"{PENDULUM} --method trpo --batch_size 131072 --n_envs {{}}".format
    ),
    "items in a sequence": Limit(2**20, 2**20 + 1, lambda n: long_sequences(2, n)),
    "sequences of 4,096 items in a batch": Limit(4096, 4097, lambda n: long_sequences(n, 4096)),
    "levels": Limit(6, 7, deep_stack),
    "values of a latent": Limit(256, 257, many_skills),
    "demonstrated steps": Limit(5 * 10**7, 5 * 10**7 + 1, lambda n: demonstrations(n, 1)),
    "MB of demonstrations": Limit(3990, 4001, lambda n: demonstrations(n * 1000, 250)),
    "MB of CSV": Limit(999, 1001, table),
    "trials in a sweep": Limit(
        10**4,
        10**4 + 1,
        lambda n: f"sweep --env Pendulum-v1 --dry_run --seeds {' '.join(map(str, range(n)))}",
    ),
    "groups in a figure": Limit(1000, 1001, lambda n: plot_command(n, "")),
    "panels in a figure": Limit(48, 49, lambda n: plot_command(n, "--panel_by a")),
    "values on a heat map's side": Limit(30, 31, lambda n: plot_command(n, "--heatmap a b")),
    "episodes evaluated": Limit(
        10**7,
        10**7 + 1,
        lambda n: after_training(
            "Pendulum-v1 --max_path_length 1", f"evaluate runs/run --n_traj {n}"
        ),
    ),
    "frames in a GIF": Limit(
        5000,
        5001,
        lambda n: after_training(
            "hgail/Goals-v0", f"render runs/run --out film.gif --n_traj 25 --max_frames {n}"
        ),
    ),
}


def run_capped(command: str) -> dict:
    def cap() -> None:
        resource.setrlimit(resource.RLIMIT_DATA, (args.gigabytes * 10**9,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (args.seconds,) * 2)

    words = [sys.executable, "-m", "hgail", *shlex.split(command)]
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(words, preexec_fn=cap, **streams) as process:
        said = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    last_line = said.strip().rpartition("\n")[2]
    explained = "Traceback" not in said and "hgail: " in said
    return {
        "outcome": "works" if status == 0 else "refused" if explained else "failed",
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 1),
        "peak_mb": round(usage.ru_maxrss * 1024 / 1e6),
        "message": last_line.replace(str(TASKS), TASKS.name)[:250] if status else "",
    }


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--out", type=Path, default=Path("results/limits.csv"))
parser.add_argument(
    "--cases",
    nargs="+",
    choices=LIMITS,
    default=LIMITS,
    metavar="LIMIT",
    help="the table keeps its other rows",
)
parser.add_argument("--gigabytes", type=int, default=16, help="the cap on memory")
parser.add_argument("--seconds", type=int, default=120, help="the cap on processor time")
parser.add_argument("--refusals", action="store_true", help="try only the values past the limits")
args = parser.parse_args()

stored = pd.read_csv(args.out).to_dict("records") if args.out.exists() else []
rows = {(row["limit"], row["value"]): row for row in stored}
for name in args.cases:
    limit = LIMITS[name]
    for value in [limit.past] if args.refusals else [limit.at, limit.past]:
        row = {"limit": name, "value": value, "wanted": "works" if value == limit.at else "refused"}
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            rows[name, value] = row | run_capped(limit.command(value))
        print(*rows[name, value].values(), flush=True)
        order = sorted(rows, key=lambda key: (list(LIMITS).index(key[0]), key[1]))
        pd.DataFrame([rows[key] for key in order]).to_csv(args.out, index=False)
raise SystemExit(any(row["outcome"] != row["wanted"] for row in rows.values()))
