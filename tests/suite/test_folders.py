import pytest

from hgail.errors import InputError
from hgail.suite.folders import find_runs
from tests.suite.made_up_runs import groups_in, variant, write_files, write_run


def test_each_run_is_found_once_and_hidden_folders_are_not_runs(tmp_path):
    write_run(tmp_path / "a" / "deep" / "one")
    write_run(tmp_path / "two")
    write_run(tmp_path / ".staging")
    (tmp_path / "z_link").symlink_to(tmp_path / "two")
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    assert [run.folder.name for run in find_runs([tmp_path, tmp_path / "two"])] == ["one", "two"]


def test_a_sweeps_trials_count_as_launched_before_they_have_a_folder(tmp_path):
    write_run(tmp_path / "t0", seed=0)
    (tmp_path / "t1").mkdir()
    trials = [{"name": f"t{seed}", "variant": variant(seed=seed)} for seed in range(3)]
    write_files(tmp_path, sweep_json={"trials": trials})
    (group,) = groups_in(tmp_path)
    assert [run.state for run in group.runs] == ["finished", "running", "not started"]
    assert group.tally == "1/3 seeds finished"


def test_a_running_run_loses_its_unended_line(tmp_path):
    folder = write_run(tmp_path / "run", state="running")
    write_files(folder, progress_csv="Iteration,AverageReturn\n0,-150\n1,-1")
    assert find_runs([folder])[0].values("AverageReturn").tolist() == [-150]


def test_rllabs_runs_group_by_the_arguments_in_params_json(tmp_path):
    for index, (step, seed) in enumerate([(0.1, 1), (0.1, 2), (0.01, 1)]):
        name = f"trpo_2017_03_0{index + 1}_12_30_59_000{index}"
        arguments = {"algo": {"_name": "rllab.algos.trpo.TRPO", "step_size": step}}
        params = {"seed": seed, "exp_name": name, "args_data": name, "json_args": arguments}
        log = "Iteration,AverageReturn\n" + "".join(f"{i},5\n" for i in range(2 + seed))
        write_files(tmp_path / name, params_json=params, progress_csv=log)
    groups = groups_in(tmp_path)
    assert [(group.label(), group.tally) for group in groups] == [
        ("algo.step_size=0.01", "1 seed"),
        ("algo.step_size=0.1", "2 seeds, 1 shorter"),
    ]
    assert [run.seed for run in groups[1].runs] == [1, 2]


def test_garages_experiments_are_told_apart_by_name_when_only_the_seed_is_recorded(tmp_path):
    for seed, name in enumerate(["ppo_pendulum", "ppo_pendulum_1", "trpo_pendulum_seed=2"]):
        write_files(tmp_path / name, variant_json={"seed": seed}, progress_csv="TotalEnvSteps\n1\n")
    write_run(tmp_path / "ours", n_itr=3)
    assert {group.label(): len(group.runs) for group in groups_in(tmp_path)} == {
        "method=hgail": 1,
        "experiment=ppo_pendulum": 2,
        "experiment=trpo_pendulum": 1,
    }


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "Found no runs"),
        ({"variant_json": "{"}, r"variant\.json is not JSON"),
        ({"variant_json": [1]}, "should hold an object"),
        ({"sweep_json": {"trials": [{}]}}, "needs a name"),
        ({"progress_csv": "AverageReturn\n1\nabc\n"}, "AverageReturn.*abc"),
    ],
)
def test_broken_folders_are_refused_with_the_cause(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        find_runs([write_files(tmp_path, **files)])[0].values("AverageReturn")


def test_a_waiting_trial_joins_the_seeds_whose_environment_supplied_their_settings(tmp_path):
    planned, trials = {"demonstrations_hash": None, "batch_size": 2048}, []
    for size in (1, 2):
        taken = {"demonstrations_hash": str(size) * 64, "batch_size": 100 * size}
        write_run(tmp_path / f"{size}_1", seed=1, env_kwargs={"size": size}, defaults=taken)
        for seed in (0, 1):
            plan = variant(seed=seed, env_kwargs={"size": size}, defaults=planned)
            trials.append({"name": f"{size}_{seed}", "variant": plan})
    write_files(tmp_path, sweep_json={"trials": trials})
    assert [(group.label(), group.tally) for group in groups_in(tmp_path)] == [
        ("env_kwargs.size=1", "1/2 seeds finished"),
        ("env_kwargs.size=2", "1/2 seeds finished"),
    ]
