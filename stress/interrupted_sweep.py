"""Interrupts and resumes a 24-trial sweep, locally and on Ray, and compares it with a clean one.

python stress/interrupted_sweep.py --out results
"""

import argparse
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from kills import HGAIL, assert_same_numbers
from two_nodes import ADDRESS, run_isolated, start_nodes

from hgail.runs.checkpoints import Checkpoints
from hgail.runs.folder import Run

CONFIG = Path(__file__).resolve().parents[1] / "experiments" / "configs" / "step_sizes.toml"


def command(sweep: Path, *flags: str) -> list[str]:
    place = [f"--exp_dir={sweep.parent}", f"--exp_name={sweep.name}"]
    return [*HGAIL, "sweep", str(CONFIG), *place, "--threads=1", "--checkpoint_every=0.1", *flags]


def trials(sweep: Path, state: str) -> list[Run]:
    runs = (Run(path.parent) for path in sorted(sweep.glob("[!.]*/status.json")))
    return [run for run in runs if run.status["state"] == state]


def wait_for_mid_trial(process: subprocess.Popen, sweep: Path, finished: int) -> None:
    """Wait until `finished` trials are done and two others are checkpointed early on."""
    while process.poll() is None:
        latest = [
            max(Checkpoints(run.path).iterations, default=0) for run in trials(sweep, "running")
        ]
        if len(trials(sweep, "finished")) >= finished and sum(0 < n < 60 for n in latest) == 2:
            return
        time.sleep(0.05)
    raise SystemExit("The sweep ended before it could be interrupted.")


def note(sweep: Path, event: str) -> None:
    counts = [len(trials(sweep, state)) for state in ("finished", "running", "interrupted")]
    with (sweep.parent / "events.csv").open("a") as file:
        print(sweep.name, event, counts[0], counts[1] + counts[2], sep=",", file=file)


def interrupt(sweep: Path, finished: int, number: signal.Signals, *flags: str) -> None:
    with subprocess.Popen(command(sweep, *flags)) as process:
        wait_for_mid_trial(process, sweep, finished)
        process.send_signal(number)
    time.sleep(2)  # Let the workers of a killed sweep exit.
    note(sweep, f"{number.name} to the sweep")


def locally(sweep: Path) -> None:
    interrupt(sweep, 4, signal.SIGTERM, "--workers=2")
    interrupt(sweep, 12, signal.SIGKILL, "--workers=2")
    subprocess.run(command(sweep, "--workers=2"), check=True)
    note(sweep, "run again")


def on_ray(sweep: Path) -> None:
    kill_second, flag = start_nodes(hidden=sweep.parent), f"--ray_address={ADDRESS}"
    interrupt(sweep, 4, signal.SIGKILL, flag)
    with subprocess.Popen(command(sweep, flag), stderr=subprocess.PIPE, text=True) as process:
        wait_for_mid_trial(process, sweep, 12)
        kill_second()
        note(sweep, "SIGKILL to a node")
        print(said := process.communicate()[1], file=sys.stderr)
    if process.returncode or "lost its machine" not in said:
        raise SystemExit("The sweep failed, or the node was idle when it was killed.")
    note(sweep, "went on with one node")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("results"))
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.inside:
        return on_ray(args.inside)
    with tempfile.TemporaryDirectory() as scratch:
        whole, local, ray = (Path(scratch, "runs", name) for name in ("whole", "local", "ray"))
        subprocess.run(command(whole), check=True)
        locally(local)
        run_isolated([sys.executable, __file__, f"--inside={ray}"], Path(scratch))
        for sweep in (local, ray):
            for run in trials(whole, "finished"):
                assert_same_numbers(run.path, sweep / run.path.name)
            note(sweep, "every trial equals the whole sweep's")
        columns = ["sweep", "event", "finished", "begun"]
        events = pd.read_csv(whole.parent / "events.csv", names=columns)
        events.to_csv(args.out / "sweep_interruptions.csv", index=False)
        summary = pd.read_csv(ray / "summary.csv").drop(columns="trials")
        summary.to_csv(args.out / "sweep.csv", index=False, float_format="%.4g")
        figure = ["--smooth=3", f"--out={args.out / 'sweep.png'}"]
        subprocess.run([*HGAIL, "plot", str(ray), *figure], check=True)
    print(events.to_string(index=False))


if __name__ == "__main__":
    main()
