"""Compares hgail's speed with other libraries. Run it with run_scripts/benchmark.sh.

Each job alternates between the libraries over its seeds. A peer first tries each thread count and
keeps its best. Libraries that cache compiled code get an untimed first run to fill the cache.
"""

import json
import os
import platform
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from experiments.recording import RESULTS, replace_rows
from hgail.options.machine import available_cores

HERE = Path(__file__).parent
PEERS = Path(os.environ.get("HGAIL_PEERS", HERE.parent / ".peers"))
GAIL_SCORE = -241  # 0.95 of the way from random play's -1230 to the expert's -189.
# These match sb3-contrib's defaults: 15 conjugate-gradient steps on all rows, 10 value epochs.
SAME_WORK = (
    "--batch_size 10000 --n_envs 50 --cg_iterations 15 --fisher_stride 1 --baseline_steps 790"
)


class Timing(NamedTuple):
    seconds: float
    reached: bool = True


class Job(NamedTuple):
    name: str
    target: float
    ours: Callable[[int], Timing]
    peers: dict[str, Callable[[int, int], Timing]]  # Each takes a seed and a thread count.
    seeds: int = 5


def timed(*command: object) -> tuple[float, str]:
    started = time.perf_counter()
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stderr}")
    return time.perf_counter() - started, done.stdout


def side(python: object, script: str, *words: object) -> Timing:
    """Return the time that a script reports, or else the time of its whole process."""
    seconds, printed = timed(python, HERE / "sides" / script, *words)
    return Timing(**{"seconds": seconds} | json.loads(printed.splitlines()[-1]))


def sb3(job: str, env: str) -> Callable[[int, int], Timing]:
    return lambda seed, threads: side(
        PEERS / "sb3/bin/python", "sb3_trpo.py", job, env, seed, threads
    )


def jobs(demos: str, scratch: str) -> list[Job]:
    def hgail(command: str, flags: str, *more: object) -> tuple[float, Path]:
        folder = tempfile.mkdtemp(dir=scratch)
        words = [command, "--exp_dir", folder, "--exp_name", "run", *flags.split(), *more]
        return timed(sys.executable, "-m", "hgail", *words)[0], Path(folder, "run")

    def to_score(flags: str, *more: object) -> Callable[[int], Timing]:
        def run(seed: int) -> Timing:
            seconds, folder = hgail("train", flags, "--seed", seed, *more)
            return Timing(seconds, "reached" in (folder / "status.json").read_text())

        return run

    def iteration(flags: str) -> Callable[[int], Timing]:
        def run(seed: int) -> Timing:
            _, folder = hgail("train", f"--method trpo --n_itr 7 --seed {seed} {SAME_WORK} {flags}")
            # Skip two iterations: the first compiles, and the second waits for no baseline fit.
            return Timing(pd.read_csv(folder / "progress.csv").ItrTime[2:].mean())

        return run

    def predict(seed: int) -> Timing:
        _, folder = hgail("train", "--env Pendulum-v1 --method trpo --n_itr 0")
        return side(sys.executable, "hgail_predict.py", folder)

    def sweep(seed: int) -> Timing:
        grid = "--grid trpo_step_size=0.003,0.01,0.03 --seeds 0 1 2 3 4 5 6 7 --workers 2"
        seconds, folder = hgail("sweep", f"{grid} --env Pendulum-v1 --method trpo --n_itr 98")
        last = [
            pd.read_csv(log).AverageReturn.dropna().iloc[-1]
            for log in folder.glob("*/progress.csv")
        ]
        return Timing(seconds, len(last) == 24 and statistics.median(last) > -250)

    def rejax(env: str) -> Callable[[int, int], Timing]:
        return lambda seed, _: side(PEERS / "rejax/bin/python", "rejax_ppo.py", env, seed, scratch)

    def imitation(seed: int, threads: int) -> Timing:
        python = PEERS / "imitation/bin/python"
        return side(python, "imitation_gail.py", demos, GAIL_SCORE, seed, threads)

    gail = f"--env Pendulum-v1 --method gail --bc_epochs 0 --target_return {GAIL_SCORE}"
    on_pendulum = {"sb3-contrib": sb3("iteration", "Pendulum-v1")}
    return [
        *(
            Job(
                f"score-{env}",
                2,
                to_score(f"--env {env} --method trpo --target_return {score}"),
                {"sb3-contrib": sb3("score", env), "rejax": rejax(env)},
            )
            for env, score in [("CartPole-v1", 475), ("Pendulum-v1", -200)]
        ),
        Job("gail", 3, to_score(gail, "--expert_filepath", demos), {"imitation": imitation}),
        Job("iteration-compiled", 10, iteration("--env Pendulum-v1"), on_pendulum),
        Job("iteration-python", 4, iteration("--env Pendulum-v1 --vectorize sync"), on_pendulum),
        Job(
            "iteration-mujoco",
            4,
            iteration("--env HalfCheetah-v4"),
            {"sb3-contrib": sb3("iteration", "HalfCheetah-v4")},
        ),
        Job("predict", 2, predict, {"sb3-contrib": sb3("predict", "Pendulum-v1")}),
        Job("sweep", 8, sweep, {"sb3-contrib": sb3("sweep", "Pendulum-v1")}, 1),
    ]


def compare(job: Job) -> list[dict[str, object]]:
    cold = job.ours(0)
    threads, times = {}, {"hgail": []}
    for name, peer in job.peers.items():
        counts = sorted({1, available_cores()}) if job.seeds > 1 else [1]
        tried = {count: peer(0, count) for count in counts}
        threads[name] = min(tried, key=lambda count: tried[count].seconds)
        times[name] = [tried[threads[name]]]
    for seed in range(job.seeds):
        times["hgail"].append(job.ours(seed))
        for name, peer in job.peers.items():
            if seed + 1 < job.seeds:
                times[name].append(peer(seed + 1, threads[name]))

    ours, rows = [timing.seconds for timing in times["hgail"]], []
    for name in job.peers:
        theirs = [timing.seconds for timing in times[name]]
        ratios = [b / a for a, b in zip(ours, theirs, strict=True)]
        rows.append(
            {
                "job": job.name,
                "peer": name,
                "ratio": statistics.median(theirs) / statistics.median(ours),
                "least_ratio": min(ratios),
                "greatest_ratio": max(ratios),
                "target": 1 if name == "rejax" else job.target,
                "hgail_seconds": statistics.median(ours),
                "peer_seconds": statistics.median(theirs),
                "hgail_cold_seconds": cold.seconds if cold.seconds > 2 else None,
                "runs": job.seeds,
                "hgail_reached": sum(timing.reached for timing in times["hgail"]),
                "peer_reached": sum(timing.reached for timing in times[name]),
                "peer_threads": None if name == "rejax" else threads[name],
            }
        )
    return rows


def machine() -> dict[str, object]:
    cpuinfo = Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else ""
    names = re.findall(r"model name\s*: (.*)", cpuinfo) or [platform.processor()]
    described = {"processor": names[0], "avx512": "avx512f" in cpuinfo, "cores": available_cores()}
    for home, package in [("sb3", "sb3-contrib"), ("imitation", "imitation"), ("rejax", "rejax")]:
        asking = f"from importlib.metadata import version; print(version('{package}'))"
        described[package] = timed(PEERS / home / "bin/python", "-c", asking)[1].strip()
    return described | {"python": platform.python_version()}


def main(demos: str, *chosen: str) -> None:
    (RESULTS / "speed_machine.json").write_text(json.dumps(machine(), indent=1) + "\n")
    with tempfile.TemporaryDirectory() as scratch:
        for job in jobs(demos, scratch):
            if job.name in chosen or not chosen:
                os.environ["HGAIL_CACHE"] = tempfile.mkdtemp(dir=scratch)
                rows = pd.DataFrame(compare(job))
                print(rows.to_string(index=False), flush=True)
                replace_rows(RESULTS / "speed_peers.csv", rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
