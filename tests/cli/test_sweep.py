import json
import signal
import subprocess
import sys

import pandas as pd
import pytest

import hgail
from hgail.cli.main import main
from hgail.runs.checkpoints import Checkpoints
from hgail.runs.folder import Run
from tests.runs.tiny_runs import (
    TINY,
    assert_same_numbers,
    flags,
    numbers,
    sabotage,
    start,
    wait_for,
)


def command(folder, *words, **options):
    return ["sweep", *words, *flags(exp_dir=folder, exp_name="s", **{"threads": 1} | options)]


def alone(folder, **options):
    return hgail.train(**TINY | {"exp_dir": folder / "alone", "quiet": True} | options)


def test_failures_spare_the_others_and_the_same_command_finishes_the_sweep(tmp_path, capsys):
    callbacks = [
        sabotage(tmp_path, act, once=tmp_path / act, only_seed=seed)
        for seed, act in enumerate(["raise", "SIGKILL"])
    ]
    words = ["--grid", "trpo_step_size=0.001,0.1", "--workers", "1", "--rank_by", "MeanKL"]
    first = command(tmp_path, *words, callback=callbacks, checkpoint_every=0, seeds=[0, 1])
    assert main(first) == 1
    out, err = capsys.readouterr()
    small = [Run(tmp_path / "s" / f"trpo_step_size=0.001,seed={seed}") for seed in (0, 1)]
    assert "2 of the trials failed" in err and "ZeroDivisionError" in err and "signal 9" in err
    assert "0/2" in out and "2/2" in out and "true reward" not in out
    assert [run.status["state"] for run in small] == ["failed", "failed"]
    assert "sabotage.py" in (small[0].path / "error.txt").read_text()

    done = tmp_path / "s" / "trpo_step_size=0.1,seed=0" / "progress.csv"
    stamp = done.stat().st_mtime_ns
    assert main([*first, "2"]) == 0
    assert "2 finished, 2 to resume, 2 new" in capsys.readouterr().err
    assert done.stat().st_mtime_ns == stamp
    for seed, run in enumerate(small):
        assert_same_numbers(
            run, alone(tmp_path, seed=seed, trpo_step_size=0.001, callback=callbacks)
        )
    summary = pd.read_csv(tmp_path / "s" / "summary.csv")
    assert summary.trpo_step_size.tolist() == [0.1, 0.001] and summary.finished.tolist() == [3, 3]
    lasts = [numbers(tmp_path / "s" / name).MeanKL.iloc[-1] for name in summary.trials[0].split()]
    assert summary.MeanKL[0] == pytest.approx(sum(lasts) / 3)

    # With nothing left to train, ranking again loads no TensorFlow.
    program = "import sys; sys.modules['tensorflow'] = None; from hgail.cli.main import main; "
    program += "sys.exit(main())"
    again = [*first, "2", "--rank_by", "AverageReturn", "--minimize"]
    table = subprocess.check_output([sys.executable, "-c", program, *again], text=True)
    assert "true reward chose" in table
    assert pd.read_csv(tmp_path / "s" / "summary.csv").AverageReturn.is_monotonic_increasing


def test_a_mistake_in_the_last_setting_is_found_before_any_trial_starts(tmp_path, capsys):
    assert main(command(tmp_path, "--grid", "latent_dim=2,[2,3]")) == 2
    assert "With latent_dim=2-3" in capsys.readouterr().err
    assert main(command(tmp_path, "--grid", "algo=trpo,nowhere:Algo", "--workers", "1")) == 2
    assert "nowhere" in capsys.readouterr().err and not (tmp_path / "s").exists()


def test_a_dry_run_lists_what_trial_index_trains(tmp_path, capsys):
    words = command(tmp_path, "--grid", "discount=0.5,0.9", seeds=[3, 4])
    assert main([*words, "--dry_run"]) == 0 and not (tmp_path / "s").exists()
    index, state, name = capsys.readouterr().out.splitlines()[2].split()
    assert (index, state, name) == ("2", "new", "discount=0.9,seed=3")
    assert [main([*words, "--trial_index", i]) for i in "224"] == [0, 0, 2]
    assert_same_numbers(tmp_path / "s" / name, alone(tmp_path, discount=0.9, seed=3))
    assert len(json.loads((tmp_path / "s" / "sweep.json").read_text())["trials"]) == 4
    assert len(list((tmp_path / "s").glob("*/variant.json"))) == 1


def test_ctrl_c_saves_the_trial_and_a_kill_leaves_no_worker(tmp_path):
    words = command(tmp_path, n_itr=10**6, checkpoint_every=1000, seeds=[0, 1], workers=1)
    run = Run(tmp_path / "s" / "seed=0")

    def stopped_by(number, rows):
        log = run.path / "progress.csv"
        with start(
            *words, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
        ) as sweep:
            try:
                wait_for(lambda: log.exists() and log.read_bytes().count(b"\n") > rows)
            finally:
                sweep.send_signal(number)
            sweep.communicate(timeout=60)  # The worker holds the same pipe, so this outlasts it.
        return sweep.returncode

    assert stopped_by(signal.SIGINT, 3) == 130
    saved = Checkpoints(run.path).iterations[-1]
    assert saved == len(numbers(run)) and run.status["state"] == "interrupted"
    assert stopped_by(signal.SIGKILL, saved + 3) == -signal.SIGKILL
    assert len(numbers(hgail.resume(run, saved + 2))) == saved + 2
    assert not (tmp_path / "s" / "seed=1").exists()


def test_a_search_goes_on_where_it_stopped(tmp_path):
    pytest.importorskip("optuna", reason="--search needs the sweep extra")
    words = command(tmp_path, "--search", "trpo_step_size=1e-4:0.1:log", seeds=[0, 1], workers=1)
    assert main([*words, "--n_trials", "2"]) == 0
    before = {path: path.stat().st_mtime_ns for path in (tmp_path / "s").glob("*/progress.csv")}
    Run(next(iter(before)).parent).write_status("running")
    before.pop(next(iter(before)))
    assert main([*words, "--n_trials", "4"]) == 0
    summary = pd.read_csv(tmp_path / "s" / "summary.csv")
    assert summary.finished.tolist() == [2] * 4 and summary.trpo_step_size.between(1e-4, 0.1).all()
    assert len(before) == 3 and before == {path: path.stat().st_mtime_ns for path in before}
