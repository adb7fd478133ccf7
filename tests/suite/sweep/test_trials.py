import shutil

import numpy as np
import pytest

import hgail
from hgail.options.resolution import resolve
from hgail.runs.trainer import Trainer
from hgail.runs.variant import settings_of
from hgail.suite.sweep.dispatch import _verify_outcome
from hgail.suite.sweep.jobs import Outcome
from hgail.suite.sweep.request import sweep_of, sweep_of_arguments
from hgail.suite.sweep.sweep import allocate_cores
from hgail.suite.sweep.trials import Planner, identity
from tests.runs.tiny_runs import TINY, pendulum_demonstrations
from tests.structured_toys import Neighbours
from tests.toys import Counter


@pytest.fixture
def launch(tmp_path):
    """Plans a sweep in one and the same folder, and gives its trials' names."""

    def launch(*grid, **options):
        sweep = sweep_of(None, {"grid": grid}, TINY | {"exp_dir": str(tmp_path)} | options)
        planner = Planner(sweep)
        planner.record(trials := planner.plan(sweep.points))
        return [trial.name for trial in trials]

    return launch


def test_a_trial_is_found_again_however_it_is_spelled(launch):
    assert launch("discount=0.9,0.99,9e-1") == ["discount=0.9,seed=0", "discount=0.99,seed=0"]
    assert launch(checkpoint_every=1, threads=2) == ["discount=0.99,seed=0"]
    assert launch("policy_hidden=8,[8,8]") == ["discount=0.99,seed=0", "policy_hidden=8-8,seed=0"]
    assert launch("discount=0.9", n_itr=7)[0].startswith("discount=0.9,seed=0-")
    assert len(set(launch("threads=1,2"))) == 2


def test_a_name_is_short_and_stays_in_the_folder(launch):
    names = launch(f"env_kwargs.x=../../a,{'é' * 300}a,{'é' * 300}b,$(A),$(a)")
    assert len({name.lower() for name in names}) == 5
    assert all(len(name.encode()) < 128 and not {*"/$("} & {*name} for name in names)


def test_demonstrations_count_by_content_and_not_by_place(launch, tmp_path):
    paths = [tmp_path / name for name in ("a.npz", "b.npz")]
    hgail.save_demonstrations(pendulum_demonstrations(), paths[0])
    shutil.copy(*paths)
    first = launch(expert_filepath=paths[:1])
    assert launch(expert_filepath=paths[1:]) == first
    hgail.save_demonstrations(pendulum_demonstrations(1), paths[0], overwrite=True)
    assert launch(expert_filepath=paths[:1]) != first


@pytest.mark.parametrize("reference", ["{}/my_envs/maze.py:make", "my_envs.maze:Maze-v0"])
def test_source_files_count_with_what_they_import(launch, tmp_path, monkeypatch, reference):
    monkeypatch.syspath_prepend(tmp_path)
    (package := tmp_path / "my_envs").mkdir()
    by_file = "{}" in reference
    (package / "maze.py").write_text(
        "import numpy\n" + ("" if by_file else "from . ") + "import walls"
    )
    names = []
    for file, text in [("walls", "1"), ("unused", "1"), ("walls", "2"), ("walls", "1")]:
        (package / f"{file}.py").write_text(text)
        names += launch(env=reference.format(tmp_path))
    assert names[0] == names[1] == names[3] != names[2]


def test_the_starting_checkpoint_counts_and_so_does_a_change_made_by_hand(launch, tmp_path):
    (name,) = launch()
    run = hgail.train(**TINY, exp_dir=tmp_path / "Pendulum-v1-sweep", exp_name=name, quiet=True)
    assert launch() == [name]
    tuned = launch(init_from=str(run))
    hgail.resume(run, 8, quiet=True)
    assert launch() != [name] and launch(init_from=str(run)) != tuned


@pytest.mark.parametrize(
    ("workers", "threads", "trials", "expected"),
    [(None, 0, 99, (8, 1)), (None, 3, 99, (2, 3)), (2, 0, 99, (2, 4)), (2, 0, 1, (1, 4))],
)
def test_workers_and_threads_share_eight_cores(workers, threads, trials, expected):
    assert allocate_cores(8, trials, workers, threads) == expected


def test_a_trial_is_known_without_later_options_or_its_environments_own_demonstrations():
    planned = settings_of(resolve(TINY), None, None)
    stored = {name: value for name, value in planned.items() if name != "policy"}
    assert identity(stored | {"demonstrations_hash": "abc"}) == identity(planned)
    assert identity(planned | {"policy": ["my:Policy"]}) != identity(planned)


def test_an_interval_that_the_warm_start_chooses_is_not_taken_for_a_typed_one():
    left_open, typed = (
        settings_of(resolve(TINY | {"method": "hgail"} | given), None, None)
        for given in ({}, {"scheduler_k": 10})
    )
    assert identity(left_open | {"scheduler_k": [1]}) == identity(left_open) != identity(typed)


class Demonstrating(Counter):
    def demonstrations(self):
        return hgail.Demonstrations(np.zeros((4, 1)), np.zeros((4, 1)), np.arange(4) == 0)


def test_an_environments_own_demonstrations_set_the_method_as_they_do_in_training(tmp_path):
    options = {"env": Demonstrating, "bc_epochs": 0, "n_itr": 0, "exp_dir": tmp_path, "quiet": True}
    sweep = sweep_of_arguments(None, options)
    (trial,) = Planner(sweep).plan(sweep.points)
    trained = hgail.train(**options).variant
    assert trained["method"] == "hgail" and identity(trial.variant) == identity(trained)


def test_a_trial_whose_graphs_lowered_its_batch_is_still_the_one_planned(tmp_path, monkeypatch):
    monkeypatch.setattr(Trainer, "train", lambda trainer, run, skills: run)
    options = {"env": Neighbours, "env_kwargs": {"nodes": 700}, "method": "trpo"}
    sweep = sweep_of_arguments(None, options | {"exp_dir": tmp_path})
    (trial,) = Planner(sweep).plan(sweep.points)
    Planner(sweep).record([trial])
    assert (
        hgail.train(**trial.arguments(0) | {"threads": None}).variant["batch_size"]
        < trial.variant["batch_size"]
    )
    assert _verify_outcome(trial, Outcome()).error is None
    assert [again.name for again in Planner(sweep).plan(sweep.points)] == [trial.name]
