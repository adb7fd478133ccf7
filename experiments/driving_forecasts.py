"""Compares driver models with baselines on held-out data, controlling one vehicle and all.

It writes one row per run to driving_NAME.csv, and prints the means over seeds.
"""

import argparse
import tempfile
import time
from pathlib import Path

import pandas as pd

import hgail
from hgail.core.backend import use_threads

CONFIG = f"@{Path(__file__).parent / 'configs' / 'driving.args'}"
# Without the tracking reward, a policy does better with less noise and a larger cloning weight.
IMITATING = ["--env_kwargs", '{"tracking": 0}', "--critic_scale", "0.3"]
IMITATING += ["--init_log_std", "-0.5", "--bc_weight", "0.04"]
# The flag file uses all three rewards, and these flags remove some. "critic" is the discriminator.
REWARDS = {
    "critic, penalty, tracking": [],
    "critic, penalty": IMITATING,
    "critic": [*IMITATING, "--env_reward_scale", "0"],
}
CASES = {
    "headline": [("hgail", "critic, penalty, tracking")],
    "all": [(method, rewards) for method in ("hgail", "gail", "infogail") for rewards in REWARDS],
}
# Cloning alone does best with every demonstrated step, and few passes.
CLONING = ["--method", "bc", "--n_itr", "0", "--demo_subsample", "1", "--bc_epochs", "3"]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("name", help="of the table, such as us101")
parser.add_argument("--data", help="a file or a folder of recordings; by default generated traffic")
parser.add_argument("--cases", choices=CASES, default="all")
parser.add_argument("--alone", action="store_true", help="never drive all vehicles at once")
parser.add_argument("--seeds", type=int, default=3, help="how many seeds")
parser.add_argument("--out", type=Path, default=Path("results"), help="the table's folder")
parser.add_argument("--exp_dir", help="for the runs; by default a new temporary folder")
args = parser.parse_args()
exp_dir, rows = args.exp_dir or tempfile.mkdtemp(prefix="hgail-driving-"), []
use_threads(1)


def score(run, labels, **env_kwargs):
    for agents in [1] if args.alone else [1, "all"]:
        scores = hgail.evaluate(run, stochastic=False, env_kwargs=env_kwargs | {"agents": agents})
        rows.append(labels | {"driven": "one" if agents == 1 else "all"} | scores)
    table = pd.DataFrame(rows).drop(columns=["mean_return", "std_return"])
    table.to_csv(args.out / f"driving_{args.name}.csv", index=False, float_format="%.4g")


def train_and_score(method, rewards, flags):
    for seed in range(args.seeds):
        options, started = hgail.parse_args([CONFIG, *flags]), time.process_time()
        options.env_kwargs |= {"data": args.data}
        name = f"{args.name}-{method}-{rewards.replace(', ', '-')}-{seed}"
        run = hgail.train(options, seed=seed, exp_dir=exp_dir, exp_name=name, threads=1, quiet=True)
        labels = {"method": method, "rewards": rewards, "seed": seed}
        score(run, labels | {"cpu_seconds": time.process_time() - started})
    return run


clone = train_and_score("bc", "none", CLONING)
for driver in ("constant_velocity", "idm"):
    score(clone, {"method": driver, "rewards": "none"}, driver=driver)
for method, rewards in CASES[args.cases]:
    train_and_score(method, rewards, ["--method", method, *REWARDS[rewards]])
means = pd.DataFrame(rows).groupby(["driven", "method", "rewards"]).mean()
print(means.filter(regex=r"^position_rmse_(5|10|20)s|_rate").round(3).to_string())
