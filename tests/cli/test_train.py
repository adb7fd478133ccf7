import json
import subprocess
import sys

import numpy as np
import pytest

import hgail
from hgail.cli.main import main

TINY = "--method trpo --batch_size 64 --n_envs 4 --policy_hidden 8 --baseline_hidden 8"
PENDULUM = "--env Pendulum-v1"
GOOD = {
    "observations": np.zeros((6, 3)),
    "actions": np.zeros((6, 1)),
    "episode_starts": np.arange(6) == 0,
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("good.npz", **GOOD)
    np.savez("nan.npz", **GOOD | {"actions": np.full((6, 1), np.nan)})
    np.savez("unequal.npz", **GOOD | {"actions": np.zeros((5, 1))})
    np.savez("wide.npz", **GOOD | {"observations": np.zeros((6, 11))})
    (tmp_path / "cut.npz").write_bytes((tmp_path / "good.npz").read_bytes()[:400])
    (tmp_path / "empty.npz").touch()
    (tmp_path / "taken" / "notes").mkdir(parents=True)
    return tmp_path


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (f"{PENDULUM} --expert_filepath missing.npz", "missing.npz"),
        (f"{PENDULUM} --expert_filepath cut.npz", "cut.npz"),
        (f"{PENDULUM} --expert_filepath empty.npz", "is empty"),
        (f"{PENDULUM} --expert_filepath nan.npz", "NaN"),
        (f"{PENDULUM} --expert_filepath unequal.npz", "5"),
        (f"{PENDULUM} --expert_filepath wide.npz", "11 observation columns, but Pendulum-v1 has 3"),
        ("--env Pendulm-v1", "Pendulum-v1"),
        ("--expert_filepath good.npz", "Give --env"),
        (f"{PENDULUM} --n_iter 3", "Did you mean --n_itr?"),
        (f"{PENDULUM} --discount 1.5", "--discount must be at least 0 and at most 1"),
        (f"{PENDULUM} --trpo_step_size nan", "finite number"),
        (f"{PENDULUM} --env_kwargs g=5", "JSON object"),
        (f"{PENDULUM} --method gail", "Give --expert_filepath"),
        (f"{PENDULUM} --method gail --latent_dim 2 3", "has 2 values, but there is 1 level"),
        (f"{PENDULUM} --exp_dir . --exp_name taken", "already exists"),
        (f"{PENDULUM} --batch_size 1e10", "at most 5,000,000"),
        ("--env tests.toys:Spot --batch_size 5e6", "can be at most"),
        (f"{PENDULUM} --method trpo --freeze_levels 0", "random weights"),
        (f"{PENDULUM} @missing.args", "missing.args"),
    ],
)
def test_bad_input_exits_with_2_names_the_cause_and_makes_no_run(folder, capsys, flags, cause):
    assert main(["train", *flags.split()]) == 2
    assert cause in capsys.readouterr().err
    assert not (folder / "runs").exists()


def test_help_and_mistakes_never_import_tensorflow(folder):
    script = f"""
import sys
from hgail.cli.main import COMMANDS, main
for words in [[], *([command] for command in COMMANDS)]:
    try:
        main([*words, "--help"])
    except SystemExit as done:
        assert done.code == 0
for flags in ("--n_iter 3", "--method gail", "--expert_filepath wide.npz"):
    assert main(["train", *"{PENDULUM}".split(), *flags.split()]) == 2
for command in ("evaluate", "segment", "export --out x", "resume"):
    assert main([*command.split(), "taken", "--trust_code"]) == 2
assert "tensorflow" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


@pytest.mark.parametrize(
    ("failure", "cause"),
    [
        ("raise", "the physics broke"),
        ("nan", "NaN in its observation"),
        ("inf", "infinite number in its reward"),
    ],
)
def test_an_environment_that_fails_stops_the_run_and_the_checkpoint_stays_good(
    folder, capsys, failure, cause
):
    kwargs = json.dumps({"fails_at": 40, "failure": failure})
    flags = f"train --env tests.toys:Counter --exp_name a --checkpoint_every 0 {TINY}".split()
    assert main([*flags, "--env_kwargs", kwargs]) == 1
    assert cause in capsys.readouterr().err
    run = hgail.Run.open("runs/a")
    assert run.status["state"] == "failed"
    assert len(run.progress) == 2
    with pytest.warns(UserWarning, match="unfinished"):
        assert np.isfinite(hgail.load(run, checkpoint=2).predict([0.5])[0]).all()


def test_train_evaluate_collect_and_plot(folder, capsys):
    kwargs = ["--env_kwargs", '{"ends_at": 9}', "--env-kwargs", '{"ends_at": 5}']
    flags = f"train --env tests.toys:Counter --exp_name a --n_itr 4 --eval_every 2 --profile {TINY}"
    assert main([*flags.split(), *kwargs]) == 0
    printed = capsys.readouterr()
    assert "iteration 4/4, 256 steps, return 5" in printed.err
    assert "\r" not in printed.err

    log = hgail.Run.open("runs/a").progress
    assert log.NumTrajs.tolist() == [12, 12, 12, 12]
    assert log["eval/mean_return"].fillna(0).tolist() == [0, 5, 0, 5]
    assert (log[["time/sampling", "time/baseline", "time/trpo"]].sum(axis=1) < log.ItrTime).all()
    events = json.loads((folder / "runs/a/trace.json").read_text())["traceEvents"]
    assert sum(event["name"] == "trpo" and event["ph"] == "X" for event in events) == 4

    assert main(["evaluate", "runs/a", "--json", "--env_kwargs", '{"ends_at": 7}']) == 0
    wanted = {
        "episodes": 20,
        "mean_return": 7,
        "std_return": 0,
        "mean_length": 7,
        "actions": "deterministic",
        "checkpoint": 4,
        "run_state": "finished",
    }
    assert json.loads(capsys.readouterr().out) == wanted

    assert main(["collect", "runs/a", "--n_traj", "20", "--out", "played.npz"]) == 0
    demos = hgail.load_demonstrations("played.npz")
    assert (demos.n_steps, demos.terminals.sum(), demos.final_observations.min()) == (100, 20, 0.5)
    assert main(["collect", "runs/a", "--out", "played.npz"]) == 2
    assert main(["evaluate", "runs/a", "--env", "Pendulum-v1"]) == 2
    assert main(["plot", "runs/a", "--out", "curve.png"]) == 0
    assert (folder / "curve.png").stat().st_size > 1000
