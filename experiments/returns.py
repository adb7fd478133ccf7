"""The returns that the default settings reach: `returns.py [TASK ...]`.

Writes results/returns.csv, a row for each run, and results/returns_TASK.png. HGAIL_TEST_DATA names
the folder of public demonstrations. Each last iterate is played through `hgail.load(run).predict`,
in Gymnasium's own environment, from seeds that training never used.
"""

import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import pandas as pd
from recording import RESULTS, public, replace_rows

import hgail
from hgail.suite.plot import plot_runs


class Task(NamedTuple):
    env: str
    demonstrations: str | None
    settings: list[dict[str, Any]]
    seeds: int = 5
    episodes: int = 100


HGAIL, GAIL, BC = ({"method": method} for method in ("hgail", "gail", "bc"))
UNCLONED = {"bc_epochs": 0}
FIFTY_PAIRS = {"max_demos": 1, "demo_subsample": 20}
MILLION_STEPS = {"n_itr": 488}
MUJOCO = {"seeds": 3, "episodes": 10}

TASKS = {
    "cartpole_trpo": Task("CartPole-v1", None, [{"method": "trpo"}]),
    "pendulum_trpo": Task("Pendulum-v1", None, [{"method": "trpo"}]),
    "pendulum": Task(
        "Pendulum-v1",
        "imitation-rollouts/pendulum.npz",
        [HGAIL, HGAIL | UNCLONED, GAIL, GAIL | UNCLONED, BC],
    ),
    "mountaincar": Task(
        "MountainCar-v0", "mountaincar-human/demos.npz", [HGAIL, HGAIL | UNCLONED, BC]
    ),
    "poor_cartpole": Task("CartPole-v1", "imitation-arrow/final.npz", [HGAIL, BC]),
    "hopper": Task("Hopper-v4", "cs285-mujoco/hopper.npz", [HGAIL, BC], **MUJOCO),
    "halfcheetah": Task("HalfCheetah-v4", "cs285-mujoco/halfcheetah.npz", [HGAIL, BC], **MUJOCO),
    "hopper_50_pairs": Task(
        "Hopper-v4",
        "cs285-mujoco/hopper.npz",
        [HGAIL | FIFTY_PAIRS | MILLION_STEPS, BC | FIFTY_PAIRS],
        **MUJOCO,
    ),
    "halfcheetah_50_pairs": Task(
        "HalfCheetah-v4",
        "cs285-mujoco/halfcheetah.npz",
        [HGAIL | FIFTY_PAIRS | MILLION_STEPS, BC | FIFTY_PAIRS],
        **MUJOCO,
    ),
}


def mean_return(agent: hgail.Agent, task: Task, deterministic: bool) -> float:
    envs = gymnasium.make_vec(task.env, task.episodes, vectorization_mode="sync")
    (observations, _), state = envs.reset(seed=10_000), None
    returns, playing = np.zeros(task.episodes), np.ones(task.episodes, bool)
    while playing.any():
        actions, state = agent.predict(observations, state, deterministic=deterministic)
        observations, rewards, terminated, truncated, _ = envs.step(actions)
        returns += rewards * playing
        playing &= ~(terminated | truncated)
    return returns.mean()


def trial(task: Task, settings: dict[str, Any], seed: int, folder: str) -> dict[str, Any]:
    demos = task.demonstrations and public(task.demonstrations)
    started = time.process_time()
    run = hgail.train(
        env=task.env,
        demonstrations=demos,
        seed=seed,
        exp_dir=folder,
        threads=1,
        quiet=True,
        **settings,
    )
    seconds, agent = time.process_time() - started, hgail.load(run)
    return {
        "flags": " ".join(f"--{name} {value}" for name, value in settings.items()),
        "seed": seed,
        "return": mean_return(agent, task, deterministic=True),
        "stochastic_return": mean_return(agent, task, deterministic=False),
        "expert_return": run.variant["expert_return"],
        "steps": run.progress.EnvSteps.max(),
        "core_seconds": seconds,
    }


def main(names: list[str]) -> None:
    for name in names or TASKS:
        task = TASKS[name]
        with tempfile.TemporaryDirectory() as folder:
            rows = pd.DataFrame(
                {"task": name} | trial(task, settings, seed, f"{folder}/{settings['method']}")
                for settings in task.settings
                for seed in range(task.seeds)
            )
            learners = [path for path in Path(folder).iterdir() if path.name != "bc"]
            plot_runs(learners, out=RESULTS / f"returns_{name}.png", x="steps", smooth=5)
        print(rows.round(1).to_string(index=False), flush=True)
        replace_rows(RESULTS / "returns.csv", rows, "%.1f")


if __name__ == "__main__":
    main(sys.argv[1:])
