"""What the experiments on bandits, conversation and web navigation share."""

import argparse
import time
from pathlib import Path

import hgail

CONFIGS = Path(__file__).parent / "configs"


def scored(args: argparse.Namespace, config: str, episodes: int, **options) -> tuple:
    """Train by a flag file. Returns the run, and its scores on unseen episodes with its cost."""
    flags, started = hgail.parse_args([f"@{CONFIGS / config}"]), time.process_time()
    options["env_kwargs"] = flags.env_kwargs | options.get("env_kwargs", {})
    run = hgail.train(flags, exp_dir=args.exp_dir, threads=1, quiet=True, **options)
    cost = {"cpu_seconds": round(time.process_time() - started)}
    row = {"seed": run.variant["seed"]} | hgail.evaluate(run, episodes, run.variant["seed"]) | cost
    print(run, row, flush=True)
    return run, row


def floor(args: argparse.Namespace, config: str, episodes: int, **options) -> dict:
    _, row = scored(args, config, episodes, method="random", n_itr=0, **options)
    return {"method": "random"} | row
