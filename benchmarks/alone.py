"""The timings that need no peer: `python -m benchmarks.alone DEMOS.npz [PART ...]`."""

import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import pandas as pd

import hgail
from experiments.recording import RESULTS, replace_rows

ROOT = Path(__file__).parents[1]
REFERENCE_GFLOP = 245
Row = tuple[str, float, str]


class Pixels(gymnasium.Env):
    """Free images, so that only hgail's own work is timed."""

    observation_space = gymnasium.spaces.Box(0, 255, (64, 64, 3), np.uint8)
    action_space = gymnasium.spaces.Discrete(4)
    image = np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)

    def reset(self, *, seed=None, options=None):
        return self.image, {}

    def step(self, action):
        return self.image, float(action), False, False, {}


def log_of(args: Any = None, **options: Any) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as folder:
        return hgail.train(args, exp_dir=folder, quiet=True, profile=True, **options).progress


def iteration_ms(n_itr: int = 12, **options: Any) -> float:
    return 1000 * log_of(n_itr=n_itr, **options).ItrTime[1:].median()


def matrix_product_gflops(size: int = 3000) -> float:
    matrix, times = np.ones((size, size), np.float32), []
    for _ in range(4):
        started = time.perf_counter()
        matrix @ matrix
        times.append(time.perf_counter() - started)
    return 2 * size**3 / min(times) / 1e9


def reference(demos: str) -> Iterator[Row]:
    args = hgail.parse_args([f"@{ROOT}/experiments/configs/reference.args"])
    log = log_of(args, env="Pendulum-v1", demonstrations=demos, n_itr=5)[1:].median()
    rate = matrix_product_gflops()
    yield "float32 matrix product", rate, "GFLOP/s"
    yield "iteration", log.ItrTime, "s"
    yield "of which the critic", log["time/critic"], "s"
    yield "share of the matrix-product rate", REFERENCE_GFLOP / log.ItrTime / rate, ""


def methods(demos: str) -> Iterator[Row]:
    task = {"env": "Pendulum-v1", "demonstrations": demos, "bc_epochs": 0, "n_itr": 60}
    names = ("trpo", "hrl", "gail", "infogail", "hgail")
    times = {name: iteration_ms(method=name, **task) for name in names}
    yield from ((name, ms, "ms") for name, ms in times.items())
    yield "hgail over infogail", times["hgail"] / times["infogail"], ""
    yield "hgail with three levels", iteration_ms(scheduler_k=[10, 50], **task), "ms"
    yield "hgail with GRUs of 32", iteration_ms(memory_size=32, **task), "ms"


def sizes(demos: str) -> Iterator[Row]:
    for steps, n_envs in [(1000, 1), (1000, 10), (10**4, 100), (10**5, 1000), (10**6, 1000)]:
        shape = {"batch_size": steps, "n_envs": n_envs, "n_itr": 4}
        ms = iteration_ms(env="MountainCarContinuous-v0", method="trpo", **shape)
        yield f"compiled: {steps} steps from {n_envs}", ms, "ms"
    for steps, n_envs in [(2048, 1), (2048, 16), (20_000, 1000)]:
        shape = {"batch_size": steps, "n_envs": n_envs, "n_itr": 4}
        yield (
            f"Acrobot-v1: {steps} steps from {n_envs}",
            iteration_ms(env="Acrobot-v1", method="trpo", **shape),
            "ms",
        )
    yield "images of 64 by 64: 2048 steps from 16", iteration_ms(3, env=Pixels, method="trpo"), "ms"


def demonstrations(demos: str) -> Iterator[Row]:
    real = hgail.load_demonstrations(demos)
    for copies in (9, 90):
        many = hgail.Demonstrations.join([real] * copies)
        log = log_of(env="Pendulum-v1", demonstrations=many, n_itr=5)
        yield f"warm start on {many.n_steps} steps", log.Time[0] - log.ItrTime[0], "s"
        yield f"iteration beside {many.n_steps} steps", 1000 * log.ItrTime[1:].median(), "ms"


class PeakMemory:
    def init(self) -> None:
        return None

    def update(self, state: None, report: Any) -> None:
        report.metrics["peak"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def memory(demos: str) -> Iterator[Row]:
    """First of the parts, since the peak is the whole process's."""
    with tempfile.TemporaryDirectory() as folder:
        task = {"env": "Pendulum-v1", "demonstrations": demos, "bc_epochs": 0, "quiet": True}
        peak = hgail.train(exp_dir=folder, n_itr=2000, callback=PeakMemory, **task).progress.peak
    yield "hgail after 100 iterations", peak[99], "MB"
    yield "hgail after 2000 iterations", peak[1999], "MB"


def main(demos: str, *chosen: str) -> None:
    for part in (memory, reference, methods, sizes, demonstrations):
        name = part.__name__
        if name in chosen or not chosen:
            rows = pd.DataFrame(
                [(name, *row) for row in part(demos)], columns=["part", "what", "value", "unit"]
            )
            print(rows.to_string(index=False), flush=True)
            replace_rows(RESULTS / "speed_alone.csv", rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
