"""From unlabelled demonstrations to skills, through the commands. One run serves every test."""

import dataclasses
import shutil

import imageio.v2 as imageio
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import hgail
from hgail.cli.main import main
from hgail.envs.compiled.goals import GOALS, REACH
from hgail.envs.experts import record
from hgail.policies.stack import ActOptions
from hgail.runs.checkpoints import Checkpoints
from hgail.runs.evaluate import environment_for, play
from hgail.skills.discovery import explained_share
from hgail.suite.timelines import skill_colors
from tests.suite.sweep.test_trials import Demonstrating

ENV, KWARGS = "hgail/Goals-v0", {"extra_actions": True}
TASK = {"env": ENV, "env_kwargs": KWARGS, "n_itr": 0, "quiet": True}


@pytest.fixture(scope="module")
def recorded():
    return record(ENV, 20, 0, KWARGS)


@pytest.fixture(scope="module")
def run(recorded, tmp_path_factory):
    """With one latent value to spare."""
    folder = str(tmp_path_factory.mktemp("runs"))
    return hgail.train(demonstrations=recorded[0], latent_dim=5, exp_dir=folder, **TASK)


def hgail_says(capsys, status, *argv):
    assert main(list(map(str, argv))) == status
    return "".join(capsys.readouterr())


def test_segment_labels_unseen_episodes_and_places_each_switch(run, tmp_path, capsys):
    demos, goals = record(ENV, 20, 1, KWARGS)
    hgail.save_demonstrations(demos, tmp_path / "unseen.npz")
    files = "--out", tmp_path / "a.csv", "--plot", tmp_path / "a.png"
    said = hgail_says(
        capsys, 0, "segment", run, "--expert_filepath", tmp_path / "unseen.npz", *files
    )

    table = pd.read_csv(tmp_path / "a.csv")
    assert " ".join(table) == "episode step latent_0 probability_0 latent_1 probability_1"
    assert (table.episode * 200 + table.step).tolist() == list(range(4000))
    assert table.latent_0.nunique() == 4
    assert explained_share(goals, table.latent_0.to_numpy()) > 0.99
    between_decisions = (np.diff(goals, prepend=0) != 0) & (table.step % 10 != 0)
    assert (table.latent_0.diff() != 0)[between_decisions].mean() > 0.95
    assert "median segment length" in said
    assert "starts agree" in said
    assert Image.open(tmp_path / "a.png").width > 500


def goals_reached(run):
    """The goal at which each fixed latent ends, if it always ends at one."""
    agent, env = hgail.load(run), environment_for(run)
    reached = []
    for skill in range(5):
        episodes = play(agent, env, 6, 0, ActOptions(True, {0: np.int32(skill)}))
        ends = env.task.position(np.array([episode.observations[-1] for episode in episodes]))
        near = np.linalg.norm(ends[:, None] - GOALS, axis=-1) < REACH
        reached += np.flatnonzero(near.all(0)).tolist()
    return reached


def test_each_fixed_latent_reaches_its_own_goal_and_the_spare_one_is_a_copy(run):
    reached = goals_reached(run)
    assert sorted(reached[:4]) == [0, 1, 2, 3]
    assert reached[4] == reached[0]


def test_the_skills_that_were_found_survive_adversarial_training(run, recorded, tmp_path):
    trained = hgail.resume(shutil.copytree(run, tmp_path / "run"), 60, quiet=True)
    assert (trained.progress.MeanKL > 0).sum() > 50
    assert goals_reached(trained)[:4] == goals_reached(run)[:4]
    assert explained_share(recorded[1], hgail.segment(trained).labels[0]) > 0.99


@pytest.mark.parametrize("manner", [None, ActOptions(False)])
def test_free_play_switches_as_often_as_the_demonstrator(run, manner):
    episodes = play(hgail.load(run), environment_for(run), 48, 0, manner)
    skills = np.array([episode.latents[0].value for episode in episodes])
    assert (np.diff(skills) != 0).mean() == pytest.approx(1 / 25, rel=0.25)
    assert (np.bincount(skills.ravel())[:4] > 0.1 * skills.size).all()


def test_a_run_that_starts_from_it_labels_with_its_skills(run, recorded, tmp_path):
    demos, goals = recorded
    later = hgail.train(demonstrations=demos, init_from=str(run), exp_dir=str(tmp_path), **TASK)
    labels = Checkpoints(later.path).read()["labels"][0]["value"][:, 0]
    assert explained_share(goals, labels) > 0.99


def test_plot_shows_every_skill_in_its_colour(run, tmp_path, capsys):
    hgail_says(capsys, 0, "plot", run, "--skills", "--out", tmp_path / "skills.png")
    pixels = np.asarray(Image.open(tmp_path / "skills.png").convert("RGB")).reshape(-1, 3)
    for color in np.rint(255 * skill_colors(4)[:, :3]):
        assert (pixels == color).all(1).sum() > 1000


@pytest.mark.parametrize("name", ["film.gif", "film.mp4"])
def test_render_shows_the_active_skill(run, tmp_path, capsys, name):
    if name.endswith("mp4"):
        pytest.importorskip("imageio_ffmpeg", reason="needs the video extra")
    out = tmp_path / name
    hgail_says(capsys, 0, "render", run, "--out", out, "--latent", 2, "--max_frames", 5)
    frames = imageio.mimread(out)
    assert len(frames) == 5
    np.testing.assert_allclose(frames[-1][-3, 3, :3], 255 * skill_colors(5)[2, :3], atol=12)


@pytest.mark.parametrize(
    ("argv", "cause"),
    [
        (["segment", "--out", "labels.npz"], "ends in .csv"),
        (["segment", "--plot", "a.bmp"], "ends in .png"),
        (["render", "--out", "a.avi"], "ends in .gif or .mp4"),
        (["render", "--out", "a.gif", "--latent", "5"], "from 0 to 4"),
        (["plot", "--skills"], "--out"),
        (["segment", "--out", f"{__file__}/a.csv"], "is not a folder"),
        (["segment", "--plot", f"{__file__}/a.png"], "is not a folder"),
        (["render", "--out", f"{__file__}/a.gif"], "is not a folder"),
    ],
)
def test_mistakes_are_named(run, capsys, argv, cause):
    assert cause in hgail_says(capsys, 2, argv[0], run, *argv[1:])


def test_demonstrations_of_another_task_or_with_no_actions_are_refused(run, recorded):
    demos = recorded[0]
    with pytest.raises(hgail.InputError, match="action"):
        hgail.segment(run, dataclasses.replace(demos, actions=demos.actions[:, :2]))
    with pytest.raises(hgail.InputError, match="no actions"):
        hgail.segment(run, dataclasses.replace(demos, actions=None))


def test_a_flat_run_has_no_skills_and_a_blind_environment_no_film(tmp_path, capsys):
    flat = hgail.train(
        env="tests.toys:Recall", method="trpo", n_itr=0, exp_dir=str(tmp_path), quiet=True
    )
    assert "has no skills" in hgail_says(capsys, 2, "segment", flat)
    assert "run's log" in hgail_says(capsys, 2, "segment", flat, "--out", f"{flat}/progress.csv")
    assert "rgb_array" in hgail_says(capsys, 2, "render", flat, "--out", tmp_path / "a.gif")
    assert not (tmp_path / "a.gif").exists()


def test_segment_labels_the_demonstrations_that_the_environment_supplied(tmp_path):
    run = hgail.train(env=Demonstrating, bc_epochs=0, n_itr=0, exp_dir=str(tmp_path), quiet=True)
    assert hgail.segment(run).demonstrations.n_steps == 4


def test_the_columns_that_a_run_named_do_not_bar_other_formats(tmp_path):
    (tmp_path / "a.csv").write_text("episode,x,action\n" + "0,0,0.5\n" * 4)
    options = {"expert_filepath": str(tmp_path / "a.csv"), "obs_columns": ["x"], "bc_epochs": 0}
    run = hgail.train(env=Demonstrating, n_itr=0, exp_dir=str(tmp_path), quiet=True, **options)
    other = hgail.save_demonstrations(hgail.segment(run).demonstrations, tmp_path / "b.npz")
    assert hgail.segment(run, other).demonstrations.n_steps == 4
