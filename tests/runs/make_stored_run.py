"""Makes the run that test_stored_run.py opens: python -m tests.runs.make_stored_run

Run it when FORMAT_VERSION rises, and keep the older folders. Making one again would only hide
that users' runs no longer open.
"""

import contextlib
import json
import shutil
import tempfile
from pathlib import Path

import numpy as np

import hgail
from hgail.runs.folder import FORMAT_VERSION
from tests.runs.tiny_runs import LAYERED, TINY, pendulum_demonstrations

STORED = Path(__file__).resolve().parent / "stored"


def actions_of(run):
    """Along seven observations, which takes in three decisions of the upper level."""
    agent, state, actions = hgail.load(run), None, []
    for angle in np.arange(7.0):
        action, state = agent.predict(
            [np.cos(angle), np.sin(angle), angle - 3], state, deterministic=True
        )
        actions.append(action.item())
    return actions


def main():
    target = STORED / f"format_{FORMAT_VERSION}"
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        options = TINY | LAYERED | {"exp_name": target.name, "threads": 1, "keep_checkpoints": 1}
        options |= {"memory_size": 0, "bc_epochs": 20, "action_chunk": 4, "policy_head": "flow"}
        # With a reward of the environment's, the last iterate is kept, so that resuming moves it.
        options |= {"env_reward_scale": 0.1}
        run = hgail.train(**options, demonstrations=pendulum_demonstrations())
        (run.path / "actions.json").write_text(json.dumps(actions_of(run)))
        shutil.copytree(run, target, ignore=shutil.ignore_patterns("tensorboard", ".lock"))


if __name__ == "__main__":
    main()
