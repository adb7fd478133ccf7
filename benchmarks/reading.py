"""Time and peak memory for reading demonstrations in the main formats.

Each file is read in a fresh process, so the figures include importing its library.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pyarrow
import pyarrow.csv

from hgail.data.demonstrations import Demonstrations
from hgail.data.saving import save_demonstrations

OBSERVATION_SIZE, ACTION_SIZE = 17, 6  # As in HalfCheetah.

# The kernel's high-water mark for this program alone: `ru_maxrss` would include the parent's.
MEASURE = """
import json, pathlib, sys, time
from hgail.data.loader import load_demonstrations
start = time.perf_counter()
steps = load_demonstrations(sys.argv[1]).n_steps
seconds = time.perf_counter() - start
kilobytes = int(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
print(json.dumps([seconds, kilobytes * 1024 / 1e6, steps]))
"""


def random_demonstrations(n_steps: int, length: int) -> Demonstrations:
    random = np.random.default_rng(0)
    return Demonstrations(
        random.standard_normal((n_steps, OBSERVATION_SIZE), np.float32),
        random.standard_normal((n_steps, ACTION_SIZE), np.float32),
        np.arange(n_steps) % length == 0,
        random.standard_normal(n_steps, np.float32),
    )


def by_episode(demos: Demonstrations) -> dict[str, list[np.ndarray]]:
    fields = ("observations", "actions", "rewards")
    return {name: np.split(getattr(demos, name), demos.first_steps[1:]) for name in fields}


def write_d4rl(demos: Demonstrations, path: Path) -> None:
    with h5py.File(path, "w") as file:
        file.update(demos.arrays(["observations", "actions", "rewards"]))
        file["timeouts"] = np.roll(demos.episode_starts, -1)
        file["terminals"] = np.zeros(demos.n_steps, bool)


def write_robomimic(demos: Demonstrations, path: Path) -> None:
    with h5py.File(path, "w") as file:
        for name, episodes in by_episode(demos).items():
            for i, array in enumerate(episodes):
                file[f"data/demo_{i}/{name.replace('observations', 'obs/state')}"] = array


def write_arrow(demos: Demonstrations, path: Path) -> None:
    def nested(array: np.ndarray) -> pyarrow.Array:
        values = pyarrow.array(array.ravel())
        if array.ndim == 2:
            values = pyarrow.ListArray.from_arrays(range(0, array.size + 1, array.shape[1]), values)
        return pyarrow.ListArray.from_arrays([*demos.first_steps, demos.n_steps], values)

    columns = {"obs": demos.observations, "acts": demos.actions, "rews": demos.rewards}
    table = pyarrow.table({name: nested(array) for name, array in columns.items()})
    with pyarrow.ipc.new_stream(str(path), table.schema) as stream:
        stream.write(table)


def write_csv(demos: Demonstrations, path: Path) -> None:
    parts = [
        pd.DataFrame({"episode": demos.episode_starts.cumsum(), "reward": demos.rewards}),
        pd.DataFrame(demos.observations).add_prefix("obs_"),
        pd.DataFrame(demos.actions).add_prefix("action_"),
    ]
    pyarrow.csv.write_csv(pyarrow.table(pd.concat(parts, axis=1)), path)


WRITERS = {
    "Plain .npz": lambda demos, path: save_demonstrations(demos, path, format="npz"),
    "D4RL": write_d4rl,
    "Minari": lambda demos, path: save_demonstrations(demos, path, format="minari"),
    "robomimic": write_robomimic,
    "imitation's Arrow": write_arrow,
    "CSV": write_csv,
}


def measure(path: Path, n_steps: int, repeats: int) -> str:
    command = [sys.executable, "-c", MEASURE, str(path)]
    runs = [json.loads(subprocess.check_output(command)) for _ in range(repeats)]
    seconds, megabytes, steps = np.median(runs, axis=0)
    assert steps == n_steps
    return f"{seconds:.2f} s, {megabytes:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--length", type=int, default=1000, help="steps in an episode")
    parser.add_argument("--repeats", type=int, default=3, help="the median of these is shown")
    args = parser.parse_args()
    print("| Format |", " | ".join(f"{n:,} steps" for n in args.steps), "|")
    print("|---" * (len(args.steps) + 1) + "|")
    for name, write in WRITERS.items():
        cells = []
        for n_steps in args.steps:
            with tempfile.TemporaryDirectory() as folder:
                write(random_demonstrations(n_steps, args.length), Path(folder, "demos"))
                cells.append(measure(Path(folder, "demos"), n_steps, args.repeats))
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
