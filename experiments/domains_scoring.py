"""The flags, training and tables that the experiments on the domains share."""

import argparse
import time
from pathlib import Path

import pandas as pd

import hgail

CONFIGS = Path(__file__).parent / "configs"
N_ENVS = 20  # In evaluation, so that all runs are scored on the same episodes.


def make_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--seeds", type=int, default=3, help="how many seeds")
    parser.add_argument("--out", type=Path, default=Path("results"), help="for the table")
    parser.add_argument("--exp_dir", default="runs", help="for the runs")
    return parser


def write_table(args: argparse.Namespace, name: str, rows: list[dict]) -> None:
    args.out.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(rows).to_csv(args.out / f"{name}.csv", index=False, float_format="%.4g")


def train_and_score(args: argparse.Namespace, config: str, episodes: int, **options) -> tuple:
    """Train from a flag file. Return the run, and its evaluation scores and CPU time."""
    flags, started = hgail.parse_args([f"@{CONFIGS / config}"]), time.process_time()
    options["env_kwargs"] = flags.env_kwargs | options.get("env_kwargs", {})
    run = hgail.train(flags, exp_dir=args.exp_dir, threads=1, quiet=True, **options)
    cost = {"cpu_seconds": round(time.process_time() - started)}
    seed = run.variant["seed"]
    row = {"seed": seed} | hgail.evaluate(run, episodes, seed, n_envs=N_ENVS) | cost
    print(run, row, flush=True)
    return run, row


def random_baseline(args: argparse.Namespace, config: str, episodes: int, **options) -> dict:
    _, row = train_and_score(args, config, episodes, method="random", n_itr=0, **options)
    return {"method": "random"} | row
