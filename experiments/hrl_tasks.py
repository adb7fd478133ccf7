"""Train hrl and flat TRPO, with their defaults, on three sparse tasks and two dense ones.

python experiments/hrl_tasks.py --out results
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import hgail
from hgail.runs.evaluate import environment_for, play
from hgail.runs.folder import Run
from hgail.suite.plot import plot_runs

MAZE = "hgail/PointMaze-v0"
WITH_GOALS = ["MountainCarContinuous-v0", "MountainCar-v0", MAZE]
SEEDS = [10, 11, 12, 13, 14]  # The defaults were tuned on other seeds.


def train_or_reuse(exp_dir: Path, env: str, method: str, seed: int, **options: object) -> Run:
    """Train a run, or reuse it if it has already finished."""
    name = f"{env.replace('/', '_')}-{method}-{seed}"
    place = {"exp_dir": str(exp_dir), "exp_name": name, "resume_if_exists": True}
    return hgail.train(env=env, method=method, seed=seed, threads=1, quiet=True, **place, **options)


def scores(run: Run) -> dict[str, float]:
    """Score 100 deterministic episodes. In the goal tasks, termination means success."""
    episodes = play(hgail.load(run), environment_for(run), 100, seed=0)
    reached = np.mean([episode.terminated[-1] for episode in episodes])
    return {
        "steps": pd.read_csv(run.path / "progress.csv")["EnvSteps"].iloc[-1],
        "return": np.mean([episode.rewards.sum() for episode in episodes]),
        "reached": reached if run.options.env in WITH_GOALS else np.nan,
    }


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--exp_dir", type=Path, default=Path("runs/hrl"))
    parser.add_argument("--seeds", type=int, nargs="+", default=SEEDS)
    parser.add_argument("--out", type=Path, default=Path("results"))
    return parser


def main() -> None:
    args, rows = parser_for(__doc__).parse_args(), []
    for env in [*WITH_GOALS, "CartPole-v1", "Pendulum-v1"]:
        for method in ("hrl", "trpo"):
            for seed in args.seeds:
                run = train_or_reuse(args.exp_dir / "tasks", env, method, seed)
                rows.append({"env": env, "method": method, "seed": seed} | scores(run))
                print(*rows[-1].values(), flush=True)
    pd.DataFrame(rows).to_csv(args.out / "hrl_tasks.csv", index=False, float_format="%.6g")
    plot_runs([args.exp_dir / "tasks"], out=args.out / "hrl_tasks.png", smooth=5)


if __name__ == "__main__":
    main()
