"""The driving simulator's speed, and the time and memory needed to load one NGSIM period.

The period is synthetic, in NGSIM's 18 columns. The script writes driving_speed.csv.
"""

import argparse
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from plotting import measure

LOAD = """
import sys
from hgail.core.backend import use_threads
from hgail.domains.driving.environment import driving
use_threads(1)
driving(sys.argv[1], "all").demonstrations()
"""
N_ENVS, STEPS, BATCHES = 256, 50, 20

Row = tuple[str, float, str]


def write_period(path: Path, vehicles: int = 2000, frames: int = 500) -> None:
    """Write a million rows: 15 minutes on 5 lanes, with about 110 vehicles in view."""
    vehicle, age = np.divmod(np.arange(vehicles * frames), frames)
    frame, lane = 9 * vehicle // 2 + age, 1 + vehicle % 5
    noise = np.random.default_rng(0).normal(0, 0.2, (2, len(age)))
    x, y = 12 * lane - 6 + noise[0], 4.2 * age + 40 * np.sin(frame / 80) + 50 + noise[1]
    columns = [vehicle + 1, frame, frames, 1118846979700 + 100 * frame, x, y, 6451e3 + x]
    columns += [1873e3 + y, 15, 6, 2, 42, 0, lane, 0, 0, 0, 0]
    formats = ["%5d"] * 4 + ["%9.3f"] * 6 + ["%2d", "%6.2f", "%6.2f"] + ["%2d"] * 3 + ["%6.2f"] * 2
    np.savetxt(path, np.column_stack(np.broadcast_arrays(*columns)), formats)


def loading() -> Iterator[Row]:
    """Time a new process from its start until the demonstrations are ready."""
    with tempfile.TemporaryDirectory() as folder:
        write_period(period := Path(folder, "period.txt"))
        costs = measure(["-c", LOAD, str(period)])
    for cost, unit in zip(costs, ("s", "s of CPU", "MB"), strict=True):
        yield "loading a million rows", cost, unit


def driving(data: str | None, agents: int | str) -> Row:
    """Time the training sampler, with all features, the metrics and a policy."""
    import hgail
    from hgail.core.backend import use_threads
    from hgail.core.normalizer import init_normalizer
    from hgail.core.program import to_numpy
    from hgail.hierarchy.state import initial_state, stack_of, weights_of
    from hgail.sampling.episodes import endless_batches
    from hgail.sampling.factory import make_sampler

    use_threads(1)
    env = hgail.make_env("hgail/Driving-v0", {"data": data, "agents": agents, "split": "all"})
    levels = hgail.build_hierarchy(hgail.parse_args(["--method", "trpo"]), env)
    weights = weights_of(initial_state(levels, init_normalizer(env.env_spec), 0))
    batches = endless_batches(make_sampler(env, stack_of(levels), N_ENVS, STEPS), weights, 0)
    next(batches)
    started = time.process_time()
    steps = sum(int(to_numpy(next(batches).valid).sum()) for _ in range(BATCHES))
    rate, name = steps / (time.process_time() - started), Path(data or "generated traffic").name
    return f"{name} with agents {agents}", rate, "vehicle-steps a second of CPU"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="recordings to drive in; by default generated traffic")
    parser.add_argument("--out", type=Path, default=Path("results"), help="the table's folder")
    args = parser.parse_args()
    rows = [*loading(), *(driving(args.data, agents) for agents in (1, "all"))]
    table = pd.DataFrame(rows, columns=["what", "value", "unit"]).round(1)
    table.to_csv(args.out / "driving_speed.csv", index=False)
    print(table.to_string(index=False))


if __name__ == "__main__":
    main()
