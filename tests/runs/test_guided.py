"""A guide, whole episodes and the replay of successes, through the one loop."""

import numpy as np
import pytest

import hgail
from hgail.data.tree import stack
from hgail.runs.checkpoints import Checkpoints
from tests.guided_toys import LENGTH, Lock, right_digit

HINTS = "tests.guided_toys:Hints"
# A batch of 15 steps ends in the middle of an episode.
GUIDED = {"env": Lock, "method": "guided", "n_envs": 16, "batch_size": 240, "quiet": True}
GUIDED |= {"policy_hidden": [32], "latent_dim": 2, "baseline": "linear", "vectorize": "sync"}
GUIDED |= {"algo": ['replay{"group_by": "lock", "steps": 20, "learning_rate": 0.01}', "replay"]}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    return hgail.train(**GUIDED, policy=["auto", HINTS], n_itr=12, exp_dir=folder)


def test_level_0_learns_what_the_guide_led_it_to_and_then_acts_alone(run):
    assert hgail.evaluate(run, 16)["mean_return"] == 1
    _, state = hgail.load(run).predict(Lock().reset(seed=0)[0])
    assert state.latents == []


def test_without_a_guide_nothing_is_found(tmp_path):
    alone = GUIDED | {"method": "trpo", "algo": "replay"}
    log = hgail.train(**alone, n_itr=12, exp_dir=tmp_path).progress
    assert log["replay/episodes"].max() == 0


def test_the_replay_holds_each_code_once_and_outlives_a_resume(run):
    hgail.resume(run, 14)
    memory = Checkpoints(run.path).read()["levels"][0]["algo"]["replay"]
    steps = memory["episodes"]["steps"]
    assert memory["episodes"]["lengths"].tolist() == [LENGTH] * 2
    assert len(set(memory["groups"])) == 2
    seen = steps["observations"]
    np.testing.assert_array_equal(steps["actions"], right_digit(seen["lock"], seen["place"]))
    assert (seen["action_mask"].sum(1) == 11).all()  # The environment's own.


def test_a_guide_that_stays_binds_the_predictions(tmp_path):
    staying = HINTS + '{"explores_only": false}'
    agent = hgail.load(hgail.train(**GUIDED, policy=["auto", staying], n_itr=0, exp_dir=tmp_path))
    first = Lock().reset(seed=0)[0]
    right = right_digit(first["lock"], 0)
    hinted, free = (
        set(agent.predict(stack([first] * 300), deterministic=False, latent=z)[0]) for z in (0, 1)
    )
    assert hinted == {right, right + 1}
    assert free == set(np.flatnonzero(first["action_mask"]))  # It left nothing, and is ignored.


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"policy": "auto"}, "Level 1 of --method guided needs a subclass of Guide"),
        ({"policy": HINTS}, "is a Guide: it can be level 1"),
        ({"env": "CartPole-v1"}, "narrows the action_mask, but the environment gives none"),
        ({"algo": 'replay{"group_by": "door"}'}, "one of the observation's .*'lock'"),
        ({"algo": 'replay{"capacity": 0}'}, "capacity is 0"),
    ],
)
def test_parts_that_do_not_meet_are_refused(tmp_path, changes, message):
    with pytest.raises(hgail.InputError, match=message):
        hgail.train(**GUIDED | {"policy": ["auto", HINTS]} | changes, exp_dir=tmp_path)
    assert not list(tmp_path.iterdir())
