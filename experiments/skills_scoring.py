"""The flags, metrics and tables that the skills_*.py experiments share."""

import argparse
import tempfile
from collections.abc import Collection
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from recording import public, replace_rows
from scipy.optimize import linear_sum_assignment

import hgail
from hgail.core.backend import use_threads
from hgail.data.readers.archive import in_natural_order
from hgail.data.tree import stack
from hgail.policies.stack import ActOptions
from hgail.runs.evaluate import environment_for, play

EPISODES = 200  # The number of episodes behind each metric of a policy.


def parse_args(description: str, cases: Collection[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--cases", nargs="+", choices=list(cases), default=list(cases))
    parser.add_argument("--seeds", type=int, default=5, help="how many seeds")
    parser.add_argument("--out", type=Path, default=Path("results"), help="for tables and figures")
    parser.add_argument("--exp_dir", help="for the runs; by default a new temporary folder")
    args = parser.parse_args()
    args.exp_dir = args.exp_dir or tempfile.mkdtemp(prefix="hgail-skills-")
    use_threads(1)
    return args


def four_rooms() -> tuple[hgail.Demonstrations, np.ndarray]:
    """Load the public trajectories, and the true goal of each step, which the reader omits."""
    path = public("four-rooms/expert_traj.h5")
    with h5py.File(path) as file:
        walks = file["expert_traj"]
        goals = [walks[name]["goal"][:].argmax(1) for name in in_natural_order(walks)]
    return hgail.load_demonstrations(path), np.concatenate(goals)


def train(args: argparse.Namespace, demos: hgail.Demonstrations, **options) -> hgail.Run:
    return hgail.train(demonstrations=demos, exp_dir=args.exp_dir, threads=1, quiet=True, **options)


def best_matching(labels: np.ndarray, truth: np.ndarray) -> tuple[float, dict[int, int]]:
    """Return the accuracy under the best one-to-one matching, and each label's true skill."""
    counts = pd.crosstab(labels, truth)
    rows, columns = linear_sum_assignment(-counts.to_numpy())
    names = dict(zip(counts.index[rows], counts.columns[columns], strict=True))
    return counts.to_numpy()[rows, columns].sum() / len(truth), names


def episodes(run: hgail.Run, skill: int | None = None) -> hgail.Batch:
    """Roll out `[episodes, steps, ...]`, stochastically, or at the mode under a fixed `skill`."""
    manner = ActOptions(False) if skill is None else ActOptions(True, {0: np.int32(skill)})
    played = play(hgail.load(run), environment_for(run), EPISODES, 0, manner)
    return stack(played)


def write_case(args: argparse.Namespace, name: str, case: str, rows: list[dict]) -> None:
    """Replace a case's rows in the table `name`, and print their range."""
    path, table = args.out / f"{name}.csv", pd.DataFrame(rows)
    print(f"{case}\n{table.drop(columns='seed').agg(['min', 'median', 'max']).T}\n", flush=True)
    table.insert(0, "case", case)
    replace_rows(path, table)
