"""What the default settings reach on robots: `robots.py [TASK ...] [--seeds ...] [--methods ...]`.

Writes results/robots.csv, a row for each run. It needs the extra `pusht`, and HGAIL_TEST_DATA must
name the folder of public demonstrations. Each run's warm start and final policy are played through
`hgail.load(run).predict` in the simulator itself, from seeds that training never used. A seed's
warm start is the clone that `--method bc` trains.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import pandas as pd
from fetch_expert import record_fetch
from recording import RESULTS, public, replace_rows

import hgail
from hgail.data.tree import stack
from hgail.runs.checkpoints import Checkpoints


class Task(NamedTuple):
    env: str
    demonstrations: Callable[[], Any]
    score: Callable[[float, float, dict], float]  # From the score so far, a reward and an info.
    episodes: int
    max_demos: int | None = None


KITCHEN = Task(
    "gymnasium_robotics:FrankaKitchen-v1",
    lambda: public("kitchen-orders/demos.npz"),
    lambda _, __, info: min(len(info["episode_task_completions"]), 4),
    50,
)
PUSH_T = Task(
    "gym_pusht:gym_pusht/PushT-v0",
    lambda: public("pusht-human/demos.npz"),
    lambda best, reward, _: max(best, reward),
    100,
)
TASKS = {
    "kitchen": KITCHEN,
    "kitchen_10": KITCHEN._replace(max_demos=10),
    "pusht": PUSH_T,
    "pusht_20": PUSH_T._replace(max_demos=20),
    "fetch": Task(
        "gymnasium_robotics:FetchPickAndPlace-v4",
        record_fetch,
        lambda _, __, info: float(info["is_success"]),
        100,
    ),
    "door": Task(
        "gymnasium_robotics:AdroitHandDoor-v1",
        lambda: public("minari-door-human/D4RL/door/human-v2"),
        lambda before, _, info: max(before, float(info["success"])),
        100,
    ),
}
_AT_ONCE, _BEST_SCORE = 10, 4


def play(agent: hgail.Agent, task: Task) -> np.ndarray:
    """The score of each episode."""
    envs = [gymnasium.make(task.env, disable_env_checker=True) for _ in range(_AT_ONCE)]
    scores = np.zeros(task.episodes)
    for first in range(0, task.episodes, _AT_ONCE):
        observations = [env.reset(seed=10_000 + first + i)[0] for i, env in enumerate(envs)]
        state, playing = None, set(range(_AT_ONCE))
        while playing:
            actions, state = agent.predict(stack(observations), state)
            for i in sorted(playing):
                observations[i], reward, terminated, truncated, info = envs[i].step(actions[i])
                scores[first + i] = task.score(scores[first + i], reward, info)
                if terminated or truncated or scores[first + i] == _BEST_SCORE:
                    playing.remove(i)
    return scores


def trial(task: Task, method: str, seed: int, folder: str) -> dict[str, Any]:
    started = time.process_time()
    run = hgail.train(
        env=task.env,
        demonstrations=task.demonstrations(),
        max_demos=task.max_demos,
        method=method,
        seed=seed,
        exp_dir=folder,
        threads=1,
        quiet=True,
    )
    seconds = time.process_time() - started
    last = Checkpoints(run.path).read()
    kept, has_new_start = last["early_stopping"]["kept"]["itr"], last["base"]["noise"].any()
    before = play(hgail.load(run, checkpoint="warm_start"), task)
    after = play(hgail.load(run), task) if kept or has_new_start else before
    return {
        "warm_start": before.mean(),
        "warm_start_error": before.std(ddof=1) / np.sqrt(len(before)),
        "final": after.mean(),
        "final_error": after.std(ddof=1) / np.sqrt(len(after)),
        "new_flow_start": has_new_start,
        "kept_iteration": kept,
        "steps": run.progress.EnvSteps.max(),
        "core_seconds": seconds,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(TASKS))
    parser.add_argument("--methods", nargs="+", default=["hgail", "gail"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--exp_dir", help="where to keep the runs; by default they are deleted")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in args.tasks:
            for method in args.methods:
                for seed in args.seeds:
                    row = {"run": f"{name} {method} {seed}"}
                    row |= trial(TASKS[name], method, seed, args.exp_dir or scratch)
                    print(row, flush=True)
                    replace_rows(RESULTS / "robots.csv", pd.DataFrame([row]), "%.3f")


if __name__ == "__main__":
    main()
