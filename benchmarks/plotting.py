"""Time and peak memory of `hgail plot` and `load_results`, for 50 and for 500 runs.

Each is measured in a new process, including start-up. Run: python benchmarks/plotting.py
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

SEEDS, ITERATIONS, COLUMNS, OTHER_OPTIONS = 10, 1000, 20, 60


def write_runs(folder: Path, count: int) -> None:
    """Write synthetic runs on a grid of two flags. One in twenty has failed halfway."""
    rng = np.random.default_rng(0)
    names = ["Iteration", "EnvSteps", "Time", "AverageReturn"]
    names += [f"Metric{i}" for i in range(COLUMNS - len(names))]
    for index in range(count):
        group, seed = divmod(index, SEEDS)
        failed = index % 20 == 19
        flags = {"trpo_step_size": [0.005 * (1 + group % 5)] * 2, "latent_dim": [2 + group // 5]}
        variant = {f"option_{i}": i for i in range(OTHER_OPTIONS)} | flags
        variant |= {"format_version": 1, "seed": seed, "given": list(flags), "expert_return": 100}
        rows = rng.normal(size=(ITERATIONS // (1 + failed), COLUMNS))
        rows[:, 0] = np.arange(len(rows))
        rows[:, 1] = 4096 * (rows[:, 0] + 1)
        rows[:, 2] = np.cumsum(rng.uniform(0.1, 0.2, len(rows)))
        rows[:, 3] += rng.normal(90, 5) * np.tanh(rows[:, 0] / (100 + 10 * group))
        run = folder / f"run{index}"
        run.mkdir(parents=True)
        (run / "variant.json").write_text(json.dumps(variant))
        (run / "status.json").write_text(json.dumps({"state": "failed" if failed else "finished"}))
        np.savetxt(run / "progress.csv", rows, "%.8g", ",", header=",".join(names), comments="")


def measure(arguments: list[str]) -> tuple[float, float, float]:
    """Return wall seconds, CPU seconds and peak resident megabytes. This needs Linux."""
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"This failed: python {' '.join(arguments)}")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, nargs="+", default=[50, 500])
    print("| Job | Runs | Seconds | CPU seconds | Peak MB |\n|---|---|---|---|---|")
    for count in parser.parse_args().runs:
        with tempfile.TemporaryDirectory() as folder:
            write_runs(Path(folder), count)
            plot = ["-m", "hgail", "plot", folder]
            draw = [*plot, "--out", f"{folder}/figure.png"]
            load = "import sys, hgail.suite.results as r; r.load_results(sys.argv[1])"
            jobs = {
                "curves": draw,
                "heat map": [*draw, "--heatmap", "latent_dim", "trpo_step_size"],
                "table": [*plot, "--table"],
                "`load_results`": ["-c", load, folder],
            }
            for name, arguments in jobs.items():
                seconds, cpu, peak = measure(arguments)
                print(f"| {name} | {count} | {seconds:.1f} | {cpu:.1f} | {peak:.0f} |", flush=True)


if __name__ == "__main__":
    main()
