"""What each departure from the papers is worth: `departures.py [TASK ...] [--seeds ...]`.

Writes results/departures.csv. Each task is trained with the defaults, and then once without each
departure that can act on it. The seeds are ones that no default was tuned on.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import robots
from recording import RESULTS, public, replace_rows
from skills_scoring import best_matching, four_rooms

import hgail
from hgail.core.backend import use_threads
from hgail.envs.experts import record

SWITCHES = {
    "adaptive_kl": {"trpo_schedule": "linear"},
    "bound_penalty": {"bound_penalty": 0},
    "sharpening": {"sharpening": 0},
    "bc_boost": {"bc_boost": 1},
    "bc_skill_factor": {"bc_skill_factor": 1},
    "distillation": {"distillation_sparsity": 2},
    "upper_steps": {"upper_step_divisor": 1},
}


def mean_return(run: hgail.Run, episodes: int = 100, stochastic: bool = False) -> float:
    return hgail.evaluate(run, episodes, stochastic=stochastic)["mean_return"]


def skill_accuracy(run: hgail.Run) -> float:
    """How well the trained skills label unseen demonstrations."""
    unseen, truth = record(run.options.env, 50, 1000)
    return best_matching(hgail.segment(run, unseen).labels[0], truth)[0]


def steps_to_a_new_goal(run: hgail.Run) -> float:
    """How reusable the maze's skills are: a new manager trains on them until it succeeds."""
    task = {"env": run.options.env, "env_kwargs": {"goal": [1, 1]}, "target_return": 0.95}
    place = {"exp_dir": run.path.parent, "seed": run.options.seed + 100, "quiet": True}
    return hgail.train(init_from=run, freeze_levels=[0], **task, **place).progress.EnvSteps.max()


class Task(NamedTuple):
    options: dict[str, Any]
    departures: str  # Those that can act on it.
    demonstrations: Callable[[], Any] | None = None
    score: Callable[[hgail.Run], float] = mean_return
    second_score: Callable[[hgail.Run], float] | None = None


def imitation(env: str, file: str, departures: str, episodes: int = 100, **options: Any) -> Task:
    score = partial(mean_return, episodes=episodes)
    return Task({"env": env, **options}, departures, partial(public, file), score)


def with_skills(env: str, departures: str, **options: Any) -> Task:
    score = partial(mean_return, stochastic=True)
    return Task(
        {"env": env, **options}, departures, lambda: record(env, 50)[0], score, skill_accuracy
    )


def robot(name: str) -> Task:
    """Its default schedule is not adaptive."""
    task = robots.TASKS[name]
    options = {"env": task.env, "max_demos": task.max_demos}
    return Task(
        options,
        "upper_steps",
        task.demonstrations,
        lambda run: robots.play(hgail.load(run), task).mean(),
    )


ALL_LEVELS = "adaptive_kl upper_steps"
PENDULUM = "Pendulum-v1", "imitation-rollouts/pendulum.npz"
MOUNTAIN_CAR = "MountainCar-v0", "mountaincar-human/demos.npz"
HOPPER = "Hopper-v4", "cs285-mujoco/hopper.npz", ALL_LEVELS, 10
CHEETAH = "HalfCheetah-v4", "cs285-mujoco/halfcheetah.npz", ALL_LEVELS, 10
FIFTY_PAIRS = {"max_demos": 1, "demo_subsample": 20, "n_itr": 488}
TASKS = {
    "cartpole_trpo": Task({"env": "CartPole-v1", "method": "trpo"}, "adaptive_kl"),
    "pendulum_trpo": Task({"env": "Pendulum-v1", "method": "trpo"}, "adaptive_kl bound_penalty"),
    "pendulum": imitation(*PENDULUM, ALL_LEVELS),
    "pendulum_uncloned": imitation(
        *PENDULUM, f"{ALL_LEVELS} bound_penalty sharpening", bc_epochs=0
    ),
    "mountaincar": imitation(*MOUNTAIN_CAR, f"{ALL_LEVELS} bc_boost bc_skill_factor"),
    "mountaincar_uncloned": imitation(*MOUNTAIN_CAR, f"{ALL_LEVELS} sharpening", bc_epochs=0),
    "poor_cartpole": imitation(
        "CartPole-v1", "imitation-arrow/final.npz", f"{ALL_LEVELS} bc_boost"
    )._replace(score=partial(mean_return, stochastic=True)),
    "hopper": imitation(*HOPPER),
    "halfcheetah": imitation(*CHEETAH),
    "hopper_50_pairs": imitation(*HOPPER, **FIFTY_PAIRS),
    "halfcheetah_50_pairs": imitation(*CHEETAH, **FIFTY_PAIRS),
    "goals": with_skills("hgail/Goals-v0", f"{ALL_LEVELS} bc_skill_factor"),
    "circles": with_skills("hgail/Circles-v0", "adaptive_kl bc_skill_factor", method="infogail"),
    "four_rooms": Task(
        {"env": "hgail/FourRooms-v0", "freeze_levels": [0]},
        "adaptive_kl bc_skill_factor",
        lambda: four_rooms()[0],
        partial(mean_return, stochastic=True),
    ),
    "hrl_mountaincar_continuous": Task(
        {"env": "MountainCarContinuous-v0"}, f"{ALL_LEVELS} bound_penalty distillation"
    ),
    "hrl_maze": Task(
        {"env": "hgail/PointMaze-v0"},
        f"{ALL_LEVELS} bound_penalty distillation",
        second_score=steps_to_a_new_goal,
    ),
    "hrl_mountaincar": Task({"env": "MountainCar-v0"}, f"{ALL_LEVELS} distillation"),
    "hrl_cartpole": Task({"env": "CartPole-v1"}, f"{ALL_LEVELS} distillation"),
    "hrl_pendulum": Task({"env": "Pendulum-v1"}, f"{ALL_LEVELS} bound_penalty"),
} | {name: robot(name) for name in robots.TASKS}


def trial(task: Task, without: str, seed: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        demonstrations = task.demonstrations() if task.demonstrations else None
        options = task.options | SWITCHES.get(without, {}) | {"exp_dir": folder, "quiet": True}
        started = time.process_time()
        run = hgail.train(demonstrations=demonstrations, seed=seed, **options)
        seconds = time.process_time() - started
        second = task.second_score(run) if task.second_score else np.nan
        return {"score": task.score(run), "second_score": second, "core_seconds": seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(TASKS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[30, 31, 32])
    parser.add_argument("--without", nargs="+", help="only these rows; nothing is the defaults'")
    args = parser.parse_args()
    use_threads(1)
    for name in args.tasks:
        for without in args.without or ["nothing", *TASKS[name].departures.split()]:
            for seed in args.seeds:
                row = {"run": f"{name} {without} {seed}"} | trial(TASKS[name], without, seed)
                print(row, flush=True)
                replace_rows(RESULTS / "departures.csv", pd.DataFrame([row]), "%.5g")


if __name__ == "__main__":
    main()
