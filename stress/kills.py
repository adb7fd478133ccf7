"""Kills and resumes a run at random moments, and compares it with an uninterrupted one.

python stress/kills.py --out results/kills.csv
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import hgail
from hgail.data.tree import named_leaves
from hgail.runs.checkpoints import Checkpoints
from hgail.runs.progress import iterations_logged

HGAIL = [sys.executable, "-m", "hgail"]
# Two levels, memory and a replay buffer cover every kind of state. Checkpoints are so frequent that
# many kills interrupt the writing of one.
FLAGS = (
    "--env Pendulum-v1 --method hgail --memory_size 8 --critic_replay 2000 --batch_size 512 "
    "--bc_epochs 20 --skill_starts 2 --threads 1 --checkpoint_every 0.05 --quiet"
)


def kill_once(command: list[str], run: Path, delay: float, after_a_row: bool) -> dict[str, object]:
    """Kill the run `delay` seconds after its start, or after its first new log row.

    The kill comes after 25 rows at the latest, so that the run lasts for all its kills.
    """
    log = run / "progress.csv"
    before = iterations_logged(log)
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while after_a_row and process.poll() is None and iterations_logged(log) <= before:
            time.sleep(0.01)
        deadline = time.monotonic() + delay
        while time.monotonic() < deadline and iterations_logged(log) < before + 25:
            time.sleep(0.001)
        if process.poll() is not None:
            raise SystemExit(f"The run ended with {process.returncode} before its kill.")
        process.kill()
    return {
        "counted_from": "first new row" if after_a_row else "process start",
        "delay_seconds": round(delay, 3),
        "rows": iterations_logged(log),
        "last_checkpoint": max(Checkpoints(run).iterations, default=None),
        "killed_while_writing": any(run.rglob("*.partial")),
    }


def assert_same_numbers(run: Path, other: Path) -> int:
    """Assert that the logs, times aside, and final states are identical. Return the row count."""
    logs = [pd.read_csv(x / "progress.csv").drop(columns=["ItrTime", "Time"]) for x in (run, other)]
    pd.testing.assert_frame_equal(*logs, check_exact=True)
    states = [named_leaves(Checkpoints(x).read() | {"seconds": 0}) for x in (run, other)]
    np.testing.assert_equal(*states)
    return len(logs[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--n_itr", type=int, default=600)
    parser.add_argument("--seed", type=int, default=0, help="of the moments")
    parser.add_argument("--out", default="results/kills.csv")
    args = parser.parse_args()
    rng = random.Random(args.seed)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        expert = hgail.train(env="Pendulum-v1", method="trpo", n_itr=60, exp_dir=folder, threads=1)
        hgail.save_demonstrations(hgail.collect(expert, 5), folder / "demos.npz")
        train = [*HGAIL, "train", *FLAGS.split(), f"--n_itr={args.n_itr}", f"--exp_dir={folder}"]
        train.append(f"--expert_filepath={folder / 'demos.npz'}")

        subprocess.run([*train, "--exp_name=whole"], check=True)
        iteration = hgail.Run(folder / "whole").progress.ItrTime.median()
        started = time.monotonic()  # The kernels are compiled by now.
        subprocess.run([*train, "--exp_name=start_up", "--n_itr=1"], check=True)
        start_up = time.monotonic() - started

        run, kills = folder / "killed", []
        for index in range(args.kills):
            # The first quarter fall in the start-up and the warm start, and the rest in training.
            in_training = index >= args.kills // 4
            delay = rng.uniform(0, 20 * iteration if in_training else start_up)
            command = [*HGAIL, "resume", str(run), "--quiet"]
            command = command if run.exists() else [*train, "--exp_name=killed"]
            kills.append(kill_once(command, run, delay, in_training))
            print(kills[-1], flush=True)
        subprocess.run([*HGAIL, "resume", str(run), "--quiet"], check=True)
        rows = assert_same_numbers(run, folder / "whole")
    table = pd.DataFrame(kills).astype({"last_checkpoint": "Int64"})
    table.to_csv(args.out, index_label="kill")
    print(
        f"After {args.kills} kills, all {rows} rows and the last state are those of the other run."
    )


if __name__ == "__main__":
    main()
