import csv

import numpy as np
import pytest
from PIL import Image

import hgail
from hgail.core.program import to_numpy
from hgail.runs.evaluate import environment_for, play
from hgail.suite.timelines import skill_colors
from hgail.suite.video import render

SETTINGS = {
    "env": "hgail/Driving-v0",
    "env_kwargs": {"agents": {"0": 2, "3": 6}, "steps": 10, "prime": 5},
    "memory_size": 4,
    "policy_hidden": [8],
    "latent_dim": 2,
    "scheduler_k": 5,
    "n_envs": 6,
    "batch_size": 60,
    "bc_epochs": 0,
    "start_itr": [0, 100],  # The upper level acts but does not train, which halves the compiling.
    "trpo_schedule": "constant",
    "quiet": True,
}


def column(run, name):
    with (run.path / "progress.csv").open() as file:
        return [float(row[name]) for row in csv.DictReader(file)]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Recurrent and hierarchical, on generated traffic."""
    return hgail.train(**SETTINGS, n_itr=6, exp_dir=str(tmp_path_factory.mktemp("runs")))


def test_the_environment_supplies_demonstrations_so_the_default_method_imitates(run):
    assert run.variant["method"] == "hgail"
    assert len(column(run, "critic/Loss")) == len(column(run, "position_rmse_1s")) == 6


def test_resuming_across_a_step_of_the_curriculum_changes_nothing(run, tmp_path):
    resumed = hgail.resume(hgail.train(**SETTINGS, n_itr=2, exp_dir=str(tmp_path)), 6)
    assert column(resumed, "agents") == [2, 2, 2, 2, 6, 6]  # Episodes under way end as they began.
    assert column(resumed, "position_rmse_1s") == column(run, "position_rmse_1s")


def test_evaluation_is_on_the_held_out_scenes_or_on_all_of_those_given(run, platoon_file):
    def rows(env_kwargs):
        return len(environment_for(run, env_kwargs=env_kwargs).task.traffic.age)

    assert (rows(None), rows({"split": "train"})) == (2 * 21 * 99, 6 * 21 * 99)
    assert rows({"data": platoon_file}) == 216 - 4
    scores = hgail.evaluate(run, 4)
    assert scores["agents"] == 1 and 0 < scores["position_rmse_1s"] < 2


def test_memory_is_primed_on_the_recorded_past(run):
    agent, env = hgail.load(run), environment_for(run)
    episode = play(agent, env, 4, 0, agent.manner(deterministic=True))[0]
    shown, state = env.task.demonstrations().observations, None
    (at,) = np.flatnonzero(np.abs(shown - episode.observations[0]).max(1) < 1e-4)
    for earlier in shown[at - 5 : at]:
        style = int(episode.latents[1].value[0])
        _, state = agent.predict(earlier, state, deterministic=True, style=style)
    assert np.abs(episode.memories[1][0]).max() > 1e-3
    assert episode.memories[1][0] == pytest.approx(
        to_numpy(state.stack)["memories"][1][0], abs=1e-5
    )


def test_a_film_shows_the_vehicle_in_the_colour_of_its_skill(run, tmp_path):
    assert render(run, tmp_path / "road.gif", latent=1, max_frames=3) == 3
    frame = np.asarray(Image.open(tmp_path / "road.gif").convert("RGB"), float)
    assert np.abs(frame[:200, 240] - 255 * skill_colors(2)[1][:3]).max(1).min() < 20
