"""Edge cases of episodes, data and batches. Each must train, load, act and resume."""

import argparse
import tempfile
import time
import traceback
from pathlib import Path

import pandas as pd
from stress_tasks import TINY, Vectors, disable_optimization, exercise, record

import hgail

BOTH = ("hgail", "hrl")  # Together these two use every component.
# Each case has its methods, and its settings for the environment, the recording and the flags.
CASES = {
    "constant observations": (BOTH, {"scale": 0}, {}, {}),
    "observations near 1e30": (BOTH, {"scale": 1e30}, {}, {}),
    "a batch of 30 in 4 environments": (BOTH, {}, {}, {"batch_size": 30}),
    "one-step episodes": (BOTH, {"ending": 1}, {}, {}),
    "a single demonstration": (["hgail"], {}, {"episodes": 1}, {}),
    "one environment, and a batch of one step": (["hgail"], {}, {}, {"batch_size": 1, "n_envs": 1}),
    "episodes that never end": (["hgail"], {}, {}, {"max_path_length": None}),
    "a single demonstrated step": (["hgail"], {}, {"episodes": 1, "steps": 1}, {}),
    "observations of 100,000 values": (["hgail"], {"width": 100_000}, {}, {}),
}


def run_case(method: str, settings: dict, recording: dict, flags: dict) -> dict:
    options = TINY | {"scheduler_k": 2, "env": Vectors, "env_kwargs": settings} | flags
    if method == "hgail":
        options["demonstrations"] = record(Vectors(**settings), **recording)
    with tempfile.TemporaryDirectory() as folder:
        try:
            run = exercise(method=method, exp_dir=folder, **options)
            length = hgail.evaluate(run, 1)["mean_length"]
        except Exception as error:
            if "SIGTERM" in str(error):  # The signal is meant for the whole script.
                raise
            traceback.print_exc()
            return {"outcome": f"failed: {error!r:.200}"}
        steps = run.progress.EnvSteps[0]
        return {"outcome": "works", "batch_steps": steps, "evaluated_length": length}


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--out", type=Path, default=Path("results/edges.csv"))
parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES, metavar="CASE")
args = parser.parse_args()
disable_optimization()

rows = []
for name in args.cases:
    methods, *differences = CASES[name]
    for method in methods:
        started = time.process_time()
        rows.append({"case": name, "method": method} | run_case(method, *differences))
        rows[-1]["cpu_seconds"] = round(time.process_time() - started, 1)
        print(*rows[-1].values(), flush=True)
        pd.DataFrame(rows).to_csv(args.out, index=False, float_format="%g")
raise SystemExit(any(row["outcome"] != "works" for row in rows))
