import resource
import shutil
import signal
from contextlib import suppress
from dataclasses import replace

import gymnasium
import pytest

import hgail
from hgail.cli.main import main
from hgail.core.backend import threads_in_force
from hgail.runs.checkpoints import Checkpoints
from hgail.runs.evaluate import environment_for
from hgail.runs.folder import Run
from tests.runs.tiny_runs import (
    LAYERED,
    TINY,
    assert_same_numbers,
    flags,
    numbers,
    pendulum_demonstrations,
    sabotage,
    start,
    wait_for,
)


@pytest.fixture
def train(tmp_path):
    def train(name="run", **options):
        return hgail.train(
            **TINY | {"exp_dir": tmp_path, "exp_name": name, "quiet": True} | options
        )

    return train


@pytest.fixture
def crashed(train, tmp_path):
    """Trains a run that raises in its fourth iteration, the first time only."""

    def crashed(name="run", **options):
        callback = sabotage(tmp_path, "raise", at=3, once=tmp_path / "once")
        with pytest.raises(ZeroDivisionError):
            train(name, **{"callback": callback, "checkpoint_every": 0} | options)
        return Run(tmp_path / name)

    return crashed


@pytest.fixture
def whole(train, tmp_path):
    return lambda **options: train("whole", callback=sabotage(tmp_path, "nothing"), **options)


@pytest.fixture
def demos(tmp_path):
    hgail.save_demonstrations(pendulum_demonstrations(), tmp_path / "demos.npz")
    return tmp_path / "demos.npz"


def test_a_second_writer_is_refused_and_a_killed_one_leaves_no_lock(tmp_path, whole):
    run, once = tmp_path / "run", tmp_path / "once"
    callback = sabotage(tmp_path, "wait", at=4, once=once)
    place = {"exp_dir": tmp_path, "exp_name": "run", "threads": threads_in_force()}
    with start("train", *flags(callback=callback, **place)) as process:
        try:
            wait_for(lambda: once.exists() or process.poll() is not None)
            with pytest.raises(hgail.InputError, match="Another process is training"):
                hgail.resume(run)
        finally:
            process.kill()
    assert len(numbers(run)) == 4 and Checkpoints(run).iterations == [0]
    assert_same_numbers(hgail.resume(run, quiet=True), whole())


def test_two_levels_with_memory_and_replay_resume_exactly(crashed, whole, demos):
    options = LAYERED | {"expert_filepath": demos}
    assert_same_numbers(hgail.resume(crashed(**options)), whole(**options))


@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGTERM", 1)])
def test_a_signal_ends_the_iteration_and_saves_it(tmp_path, whole, capsys, name, status):
    callback = sabotage(tmp_path, name, at=2)
    before = signal.getsignal(getattr(signal, name))
    assert main(["train", *flags(callback=callback, exp_dir=tmp_path, exp_name="run")]) == status
    run = Run(tmp_path / "run")
    assert f"hgail resume {run}" in capsys.readouterr().err
    assert run.status["state"] == "interrupted" and Checkpoints(run.path).iterations == [0, 3]
    assert signal.getsignal(getattr(signal, name)) == before
    assert main(["resume", str(run)]) == 0
    assert_same_numbers(run, whole())


def test_sigterm_in_the_warm_start_has_it_done_again(train, tmp_path, monkeypatch):
    def terminated(*_):
        with suppress(Exception):  # As a library might.
            signal.raise_signal(signal.SIGTERM)

    with monkeypatch.context() as patch, pytest.raises(hgail.RunError, match="SIGTERM"):
        patch.setattr("hgail.runs.trainer.Trainer._first_state", terminated)
        train()
    run = Run(tmp_path / "run")
    assert run.status["state"] == "interrupted" and not Checkpoints(run.path).iterations
    assert_same_numbers(hgail.resume(run), train("whole"))


def test_a_kill_between_the_last_checkpoint_and_the_status_repeats_nothing(train):
    run = train()
    before = (run.path / "progress.csv").read_bytes()
    run.write_status("running")
    assert hgail.resume(run).status["state"] == "finished"
    assert (run.path / "progress.csv").read_bytes() == before


def test_a_disk_that_fills_during_a_checkpoint_loses_nothing(train, tmp_path, monkeypatch):
    whole, write, limits = (
        train("whole"),
        Checkpoints.write,
        resource.getrlimit(resource.RLIMIT_FSIZE),
    )

    def write_to_a_full_disk(self, state, keep):
        resource.setrlimit(
            resource.RLIMIT_FSIZE, (2000, limits[1]) if state["itr"] == 3 else limits
        )
        try:
            write(self, state, keep)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    with monkeypatch.context() as patch, pytest.raises(OSError, match=r"itr_000003\.npz"):
        patch.setattr(Checkpoints, "write", write_to_a_full_disk)
        train(checkpoint_every=0)
    run = Run(tmp_path / "run")
    assert run.status["state"] == "failed" and len([*run.path.glob("checkpoints/*")]) == 3
    assert_same_numbers(hgail.resume(run), whole)


@pytest.mark.parametrize("tail", [b"3,12", b"1", b"\0" * 50])
def test_a_half_written_row_or_checkpoint_is_dropped(crashed, whole, tail):
    run = crashed()
    with (run.path / "progress.csv").open("ab") as file:
        file.write(tail)
    (run.path / "checkpoints" / ".itr_000009.npz.partial").write_bytes(b"PK")
    assert_same_numbers(hgail.resume(run), whole())
    assert not list(run.path.rglob("*.partial"))


def test_a_log_that_a_spreadsheet_saved_is_kept_or_refused(crashed, whole):
    log = (run := crashed()).path / "progress.csv"
    text = log.read_text()
    log.write_text(text.replace(",", ";"))
    with pytest.raises(hgail.InputError, match="with commas"):
        hgail.resume(run)
    log.write_text(text.strip(), "utf-8-sig", newline="\r\n")
    assert_same_numbers(hgail.resume(run), whole())


def test_a_damaged_checkpoint_gives_way_to_the_one_before(train):
    run = train(checkpoint_every=0)
    last = Checkpoints(run.path).path()
    last.write_bytes(last.read_bytes()[:-100])
    with pytest.warns(UserWarning, match="damaged"):
        hgail.resume(run)
    assert_same_numbers(run, train("whole"))


def test_episodes_restart_in_a_gymnasium_environment_and_all_else_goes_on(crashed):
    run = crashed(vectorize="sync")
    before = numbers(run)
    after = numbers(hgail.resume(run))
    assert after.EnvSteps.tolist() == [32 * (i + 1) for i in range(6)]
    assert after[:3].equals(before) and run.progress.Time.is_monotonic_increasing


def test_a_run_moves_with_its_files_but_changed_demonstrations_are_refused(
    crashed, whole, demos, tmp_path
):
    options = {"expert_filepath": demos}
    expected, run = whole(**options), crashed(**options)
    (moved := tmp_path / "elsewhere").mkdir()
    callback = run.variant["callback"][0].replace(f"{tmp_path}/sabotage", f"{moved}/sabotage")
    for path in (run.path, demos, tmp_path / "sabotage.py"):
        shutil.move(path, moved)
    with pytest.raises(hgail.InputError, match=r"demos\.npz.*--expert_filepath"):
        hgail.resume(moved / "run")
    hgail.save_demonstrations(pendulum_demonstrations(seed=1), demos)
    with pytest.raises(hgail.InputError, match=r"demos\.npz has changed"):
        hgail.resume(moved / "run")
    places = ["--expert_filepath", str(moved / "demos.npz"), "--callback", callback]
    assert main(["resume", str(moved / "run"), *places]) == 0
    assert_same_numbers(moved / "run", expected)


def test_demonstrations_given_as_arrays_stay_with_the_run(crashed):
    run = crashed(demonstrations=pendulum_demonstrations())
    assert len(numbers(hgail.resume(run))) == 6
    hgail.save_demonstrations(
        pendulum_demonstrations(seed=1), run.path / "demonstrations.npz", overwrite=True
    )
    with pytest.raises(hgail.InputError, match="has changed"):
        hgail.resume(run, 8)


def test_named_observations_given_as_arrays_keep_their_order(train):
    demos = pendulum_demonstrations()
    named = {"z": demos.observations[:, :2], "a": demos.observations[:, 2:]}
    run = train(demonstrations=replace(demos, observations=named, obs_keys=("z", "a")), n_itr=1)
    assert run.options.obs_keys == ["z", "a"] and len(numbers(hgail.resume(run, 2))) == 2


def test_mended_code_is_resumed_with_a_warning(crashed, tmp_path):
    run = crashed()
    with (tmp_path / "sabotage.py").open("a") as file:
        file.write("# Mended.\n")
    with pytest.warns(UserWarning, match="source files"):
        assert len(numbers(hgail.resume(run))) == 6


def test_a_newer_format_and_other_settings_are_refused_by_name(crashed):
    run = crashed()
    with pytest.raises(hgail.InputError, match="can't change discount"):
        hgail.resume(run, discount=0.5)
    run.write_variant(run.variant | {"format_version": 99})
    with pytest.raises(hgail.InputError, match="format version 99"):
        hgail.resume(run)


def test_an_extended_run_learns_again_though_its_schedule_had_run_out(train):
    run = train(n_itr=30)
    with pytest.raises(hgail.InputError, match="more than 30"):
        hgail.resume(run, 10)
    steps = numbers(hgail.resume(run, 40)).MeanKL
    assert len(steps) == 40 and run.variant["n_itr"] == 40
    assert steps[29] <= 0.01 / 30 and steps[30:33].mean() > 0.01 / 3


def test_only_an_explicit_extension_takes_a_run_past_its_target(train):
    run = train(target_return=-1e9, n_itr=8)
    assert len(numbers(run)) == 8 and "true reward" in run.status["reason"]
    assert len(numbers(train(target_return=-1e9, n_itr=20, resume_if_exists=True))) == 8
    assert len(numbers(hgail.resume(run, 20))) == 20


def test_resume_if_exists_starts_goes_on_skips_and_extends(crashed, train, whole, tmp_path):
    run = crashed(resume_if_exists=True)
    again = {"callback": run.variant["callback"], "resume_if_exists": True}
    assert_same_numbers(train(**again), whole())
    assert len(numbers(train(**again, n_itr=9))) == 9
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(Run, "write_status")  # A finished run is not even touched.
        assert len(numbers(train(**again))) == 9
    with pytest.raises(hgail.InputError, match="seed is 0, not 1"):
        train(**again, seed=1)
    (tmp_path / "sabotage.py").write_text("from builtins import object as Sabotage")
    with pytest.raises(hgail.InputError, match="source files that it names changed"):
        train(**again)
    with pytest.raises(hgail.InputError, match="never overwrites"):
        train()


def test_an_environment_from_make_env_is_recorded_by_its_parts(train):
    env = hgail.make_env("Pendulum-v1", {"g": 3.0}, [gymnasium.wrappers.FlattenObservation])
    variant = (run := train(env=env, n_itr=2)).variant
    assert (variant["env"], variant["env_kwargs"]) == ("Pendulum-v1", {"g": 3.0})
    assert variant["env_wrapper"][0].endswith(":FlattenObservation")
    assert len(numbers(hgail.resume(run, 3))) == 3
    assert environment_for(run).unwrapped.g == 3.0


def test_an_environment_with_a_nameless_part_must_be_passed_again(train):
    env = hgail.make_env("Pendulum-v1", wrappers=[lambda env: env])
    run = train(env=env, n_itr=2)
    with pytest.raises(hgail.InputError, match="Pass it again"):
        hgail.resume(run, 3)
    assert len(numbers(hgail.resume(run, 3, env=env))) == 3


def test_a_function_that_is_passed_again_is_played_with_the_runs_arguments(train):
    def planet(g=10.0):
        return gymnasium.make("Pendulum-v1", g=g)

    def moon(g=1.6):
        return planet(g)

    run = train(env=planet, env_kwargs={"g": 3.0}, n_itr=0)
    assert environment_for(run, planet).unwrapped.g == 3.0
    assert environment_for(run, moon).unwrapped.g == 1.6
    assert environment_for(run, hgail.make_env(moon), {"g": 5.0}).unwrapped.g == 5.0


def test_the_advice_to_resume_can_be_pasted_into_a_shell(train):
    train("a b", n_itr=0)
    with pytest.raises(hgail.InputError, match=r"hgail resume '.*/a b'$"):
        train("a b")
