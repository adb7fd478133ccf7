import importlib.util
import json
import socket
import sys
from contextlib import closing
from pathlib import Path
from unittest.mock import Mock

import pytest

import hgail
from hgail.cli.main import main
from hgail.runs.checkpoints import Checkpoints
from hgail.runs.folder import Run
from hgail.runs.user_data import data_paths
from hgail.suite.sweep import mirror
from hgail.suite.sweep.jobs import Job, Outcome
from stress.two_nodes import ADDRESS, can_isolate, run_isolated, start_nodes
from tests.runs.tiny_runs import (
    TINY,
    assert_same_numbers,
    flags,
    pendulum_demonstrations,
    start,
    wait_for,
)

SEEDS = (0, 1)


def lose_a_node_in_mid_trial(scratch):
    """Runs inside the namespace. Both trials wait in their fifth iteration until a node is dead."""
    own = scratch / "own"
    kill_second = start_nodes(hidden=own)
    place = {"exp_dir": own, "exp_name": "s", "ray_address": ADDRESS, "checkpoint_every": 0}
    options = json.loads((own / "options.json").read_text())
    with start("sweep", *flags(**place, **options, seeds=list(SEEDS))) as sweep:
        homes = [Checkpoints(own / "s" / f"seed={seed}") for seed in SEEDS]
        wait_for(lambda: all(4 in home.iterations for home in homes) or sweep.poll() is not None)
        kill_second()
        (scratch / "go").touch()
        out, err = sweep.communicate()
    (scratch / "said.txt").write_text(out + err)
    assert sweep.returncode == 0, err


GATE = """
import pathlib, time
from neighbour import SECONDS

class Gate:
    def __init__(self, seed, folder):
        self.folder, self.seed = pathlib.Path(folder), seed

    def init(self):
        return None

    def update(self, state, report):
        with (self.folder / f"done_{self.seed}").open("a") as file:
            file.write(str(report.itr))
        while report.itr == 4 and not (self.folder / "go").exists():
            time.sleep(SECONDS)
"""


def test_trials_go_out_with_their_files_and_survive_the_loss_of_a_node(tmp_path):
    if not importlib.util.find_spec("ray") or not can_isolate():
        pytest.skip("this needs the sweep extra, and `unshare -rn` to keep Ray off the network")
    (own := tmp_path / "own").mkdir()
    (own / "gate.py").write_text(GATE)
    (own / "neighbour.py").write_text("SECONDS = 0.02")
    hgail.save_demonstrations(pendulum_demonstrations(), own / "demos.npz")
    source = hgail.train(**TINY, seed=9, exp_dir=own, quiet=True)
    options = {
        "init_from": str(source),
        "expert_filepath": [str(own / "demos.npz")],
        "bc_epochs": 0,
    }
    options["callback"] = [f"{own}/gate.py:Gate" + json.dumps({"folder": str(tmp_path)})]
    (own / "options.json").write_text(json.dumps(options))

    run_isolated(
        [sys.executable, "-m", "tests.suite.sweep.test_cluster", str(tmp_path)], tmp_path, 400
    )

    assert (tmp_path / "said.txt").read_text().count("lost its machine") == 1
    # Only the iteration under way on the lost node was done twice.
    assert {(tmp_path / f"done_{seed}").read_text() for seed in SEEDS} == {"012345", "0123445"}
    for seed in SEEDS:
        run = Run(own / "s" / f"seed={seed}")
        assert options.items() <= run.variant.items() and run.status["state"] == "finished"
        assert Checkpoints(run.path).iterations == [0, 4, 5, 6]
        assert_same_numbers(run, hgail.train(**TINY | options, seed=seed, exp_dir=own, quiet=True))


def test_a_failure_names_the_data_that_the_node_lacks(tmp_path, monkeypatch):
    failing = Mock(**{"outcome.return_value": Outcome("No scenes.", refused=True)})
    monkeypatch.setattr(mirror, "Worker", lambda threads: failing)
    paths = [tmp_path / name for name in ("everywhere", "only_at_home")]
    for path in paths:
        path.touch()
    data = data_paths({"env_kwargs": {"files": list(map(str, paths)), "split": "unseen"}})
    paths[1].unlink()
    with closing(mirror.Node(1)) as node:
        node.start(Job("check", {"exp_name": "a"}), {}, data)
        outcome = node.poll(0).outcome
    assert outcome.refused and f"No scenes. Its node has no {paths[1]}. Data" in outcome.error


def test_only_a_cluster_that_answers_is_joined(tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        for address in ("local", "", f"127.0.0.1:{silent.getsockname()[1]}"):
            assert main(["sweep", *flags(exp_dir=tmp_path, ray_address=address)]) == 2
            assert "No Ray cluster answers" in capsys.readouterr().err


if __name__ == "__main__":
    lose_a_node_in_mid_trial(Path(sys.argv[1]))
