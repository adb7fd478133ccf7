import json
import subprocess
import sys

import numpy as np
import pytest

from hgail.cli.main import main


@pytest.fixture
def demos(tmp_path):
    """Two episodes in Pendulum's shapes. One action in four is beyond its torque of 2."""
    path = tmp_path / "demos.npz"
    np.savez(
        path,
        observations=[[1, 0, 0.5], [1, 0, -8], [0, 0, 1], [-1, 0, 2]],
        actions=[0.0, 2.0, -1.0, 3.0],
        episode_starts=[1, 0, 0, 1],
        rewards=[1, 2, 3, 4],
        terminals=[0, 0, 1, 0],
    )
    return str(path)


def report(capsys, *words, status=0):
    assert main(["inspect", *words, "--json"]) == status
    return json.loads(capsys.readouterr().out)


def test_counts_shapes_and_ranges(demos, capsys):
    found = report(capsys, demos, demos)
    assert [found[key] for key in ("format", "episodes", "steps", "mean_return")] == [
        "npz",
        4,
        8,
        5,
    ]
    assert found["endings"] == {"terminal": 2, "truncated": 2, "unflagged": 0}
    observations = found["arrays"]["observations"]
    assert (observations["low"], observations["constant_columns"]) == ([-1, 0, -8], [1])


def test_reading_flags_reach_the_reader(tmp_path, capsys):
    (tmp_path / "a.csv").write_text("run,x,y\n1,0,1\n2,0,1\n")
    found = report(capsys, str(tmp_path / "a.csv"), "--episode-column", "run", "--obs_columns", "y")
    assert (found["episodes"], found["mean_return"]) == (2, None)
    assert found["arrays"]["observations"]["min"] == 1


def test_ranges_and_endings_are_judged_by_the_environment(demos, capsys):
    fit = report(capsys, demos, "--env", "Pendulum-v1", "--env_kwargs", '{"g": 9}')["fit"]
    assert (fit["fits"], fit["out_of_range"], fit["true_endings"]) == (True, {"actions": 0.25}, 1)
    fit = report(capsys, demos, "--env", "Pendulum-v1", "--max_path_length", "3")["fit"]
    assert fit["true_endings"] == 0


def test_a_misfit_is_reported_with_status_2(demos, capsys):
    fit = report(capsys, demos, "--env", "CartPole-v1", status=2)["fit"]
    assert "demos.npz has 3 observation columns, but CartPole-v1 has 4" in fit["problem"]


def test_a_missing_file_gives_status_2(tmp_path, capsys):
    assert main(["inspect", str(tmp_path / "none.npz"), "--json"]) == 2
    printed = capsys.readouterr()
    assert not printed.out
    assert "none.npz: No such file" in printed.err


def test_text_needs_no_heavy_import(demos):
    script = (
        "import sys; from hgail.cli.main import main; main(sys.argv[1:]);"
        "assert not {'tensorflow', 'h5py', 'pandas', 'pyarrow'} & set(sys.modules)"
    )
    command = [sys.executable, "-c", script, "inspect", demos, "--env", "Pendulum-v1"]
    assert b"25% of actions" in subprocess.check_output(command)


LOUD = """
import ctypes, os, gymnasium

def make():
    print("from Python")
    ctypes.CDLL(None).printf(b"from C")
    os.system("echo from a child")
    return gymnasium.make("Pendulum-v1")
"""


def test_nothing_that_an_environment_prints_mixes_with_the_json(demos, tmp_path):
    (tmp_path / "loud.py").write_text(LOUD)
    flags = [demos, "--env", f"{tmp_path}/loud.py:make", "--json"]
    done = subprocess.run([sys.executable, "-m", "hgail", "inspect", *flags], capture_output=True)
    assert json.loads(done.stdout)["steps"] == 4
    assert b"from C" in done.stderr
