"""Timings of hgail alone: `python -m benchmarks.alone DEMOS.npz [PART ...]`."""

import contextlib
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
from benchmarks.plotting import measure
from experiments.recording import RESULTS, replace_rows

ROOT = Path(__file__).parents[1]
REFERENCE_GFLOP = 245
Row = tuple[str, float, str]


class Pixels(gymnasium.Env):
    """Returns a constant image, so that only hgail's own work is timed."""

    observation_space = gymnasium.spaces.Box(0, 255, (64, 64, 3), np.uint8)
    action_space = gymnasium.spaces.Discrete(4)
    image = np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)

    def reset(self, *, seed=None, options=None):
        return self.image, {}

    def step(self, action):
        return self.image, float(action), False, False, {}


def log_of(args: Any = None, **options: Any) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as folder:
        return hgail.train(args, exp_dir=folder, quiet=True, **options).progress


def matrix_product_gflops(size: int = 3000) -> float:
    matrix, times = np.ones((size, size), np.float32), []
    for _ in range(4):
        started = time.perf_counter()
        matrix @ matrix
        times.append(time.perf_counter() - started)
    return 2 * size**3 / min(times) / 1e9


def reference(demos: str) -> Iterator[Row]:
    args = hgail.parse_args([f"@{ROOT}/experiments/configs/reference.args"])
    task = {"env": "Pendulum-v1", "demonstrations": demos, "n_itr": 4, "profile": True}
    turns = pd.DataFrame(
        {**log_of(args, **task)[1:].median(), "rate": matrix_product_gflops()} for _ in range(7)
    )
    shares = REFERENCE_GFLOP / turns.ItrTime / turns.rate
    yield "float32 matrix product", turns.rate.median(), "GFLOP/s"
    yield "iteration", turns.ItrTime.median(), "s"
    yield "of which the critic", turns["time/critic"].median(), "s"
    yield "share of the matrix-product rate", shares.median(), ""
    yield "its least", shares.min(), ""
    yield "its greatest", shares.max(), ""


def in_turns(settings: dict[str, dict[str, Any]], stint: int, turns: int) -> pd.DataFrame:
    """Time each run's iterations in ms, one row per turn. Interleaving evens out machine load."""
    with tempfile.TemporaryDirectory() as folder:
        runs = {
            name: hgail.train(exp_dir=folder, quiet=True, **{"n_itr": 2} | options)
            for name, options in settings.items()
        }

        def take_turn(run: hgail.Run) -> float:
            log = hgail.resume(run, n_itr=len(run.progress) + stint, quiet=True).progress
            return 1000 * log.ItrTime[1 - stint :].median()

        return pd.DataFrame({k: take_turn(run) for k, run in runs.items()} for _ in range(turns))


def methods(demos: str) -> Iterator[Row]:
    names = ("trpo", "hrl", "gail", "infogail", "hgail")
    settings: dict[str, dict[str, Any]] = {name: {"method": name} for name in names}
    settings["hgail with three levels"] = {"scheduler_k": [10, 50]}
    settings["hgail with GRUs of 32"] = {"memory_size": 32}
    task = {"env": "Pendulum-v1", "demonstrations": demos, "n_itr": 30}
    times = in_turns({name: task | own for name, own in settings.items()}, stint=10, turns=15)
    yield from ((name, ms, "ms") for name, ms in times.median().items())
    ratios = times.hgail / times.infogail
    yield "hgail over infogail", ratios.median(), ""
    yield "its lower quartile", ratios.quantile(0.25), ""
    yield "its upper quartile", ratios.quantile(0.75), ""


def sizes(demos: str) -> Iterator[Row]:
    shapes = [(1000, 1), (1000, 100), (10**4, 100), (10**5, 100), (10**6, 100), (10**6, 1000)]
    cases = [("MountainCarContinuous-v0", *shape) for shape in shapes]
    cases += [("Acrobot-v1", *shape) for shape in [(2048, 1), (2048, 16), (20_000, 1000)]]
    settings = {
        f"{env}: {steps} steps from {n}": {"env": env, "batch_size": steps, "n_envs": n}
        for env, steps, n in cases
    }
    settings["images of 64 by 64: 2048 steps from 16"] = {"env": f"{__file__}:Pixels"}
    flat = {name: own | {"method": "trpo", "n_itr": 1} for name, own in settings.items()}
    yield from ((name, ms, "ms") for name, ms in in_turns(flat, 2, 7).median().items())


def stepping(demos: str) -> Iterator[Row]:
    """Check that `--vectorize auto` picks the faster method, for cheap and for costly steps."""
    for env in ("FrozenLake-v1", "Acrobot-v1", "Walker2d-v4"):
        task = {"env": env, "method": "trpo"}
        ways = {way: task | {"vectorize": way} for way in ("auto", "sync", "subprocess")}
        yield from (
            (f"{env}: {way}", ms, "ms") for way, ms in in_turns(ways, 4, 3).median().items()
        )


def commands(demos: str) -> Iterator[Row]:
    """Time whole processes with a warm cache, on a Python environment with 500-step episodes."""
    lines = ["--help", "train --env Acrobot-v1 --method random --n_itr 1 --exp_name {name}"]
    for n in (20, 200):
        lines += [
            f"collect runs/1 --n_traj {n} --stochastic --out {n}.npz --overwrite",
            f"inspect {n}.npz",
            f"train --env Acrobot-v1 --expert_filepath {n}.npz --n_itr 1 --exp_name {n}_{{name}}",
            f"segment runs/{n}_1 --expert_filepath {n}.npz --out {n}_{{name}}.csv",
            f"evaluate runs/{n}_1 --n_traj {n}",
        ]
    lines += ["resume runs/20_{name} --n_itr 2", "export runs/20_1 --out model_{name}"]
    lines += ["render runs/20_1 --out film.gif", "plot runs/20_1 --y MeanKL --out curves.png"]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for line in lines:
            _, warm = (measure(["-m", "hgail", *line.format(name=i).split()]) for i in (1, 2))
            yield line.format(name=2), warm[0], "s"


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
    """Measure peak memory. This part runs first, since the peak covers the whole process."""
    with tempfile.TemporaryDirectory() as folder:
        task = {"env": "Pendulum-v1", "demonstrations": demos, "bc_epochs": 0, "quiet": True}
        peak = hgail.train(exp_dir=folder, n_itr=2000, callback=PeakMemory, **task).progress.peak
    yield "hgail after 100 iterations", peak[99], "MB"
    yield "hgail after 2000 iterations", peak[1999], "MB"


def main(demos: str, *chosen: str) -> None:
    for part in (memory, reference, methods, sizes, stepping, demonstrations, commands):
        name = part.__name__
        if name in chosen or not chosen:
            rows = pd.DataFrame(
                [(name, *row) for row in part(demos)], columns=["part", "what", "value", "unit"]
            )
            print(rows.to_string(index=False), flush=True)
            replace_rows(RESULTS / "speed_alone.csv", rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
