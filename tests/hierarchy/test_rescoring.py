"""A replay buffer holds the rewards of the current sources."""

import numpy as np
import pytest
from gymnasium import spaces

import hgail
from hgail.algos.transitions import store, transitions
from hgail.core.program import to_numpy
from hgail.data.tree import concatenate, map_tree
from hgail.hierarchy.rescoring import rescoring_for
from hgail.hierarchy.view import raw_view
from hgail.rewards.directions import Directions
from hgail.rewards.handler import Mix
from hgail.rewards.source import Reward, scorers_of
from hgail.runs.checkpoints import Checkpoints
from tests.hierarchy.test_view import STACK, UPPER, two_episodes
from tests.rewards.test_discriminator import expert
from tests.runs.tiny_runs import assert_same_numbers, numbers, sabotage
from tests.toys import SMALL, SPEC, column, iteration_of


@pytest.mark.parametrize("depth", [0, 1])
def test_stored_rows_get_the_returns_that_a_fresh_view_would_have(depth):
    """With decisions of several steps, a termination, a truncation, a gap and a clipped reward."""
    gap = two_episodes(valid=column([1, 1, 1, 1, 0, 0, 1, 1], bool))
    batch = map_tree(lambda *x: np.concatenate(x, 1), *to_numpy((two_episodes(), gap)))

    def seen(scale):
        def score(steps):
            return Reward(scale * steps.observations[..., 0], after_ending=scale / 2)

        rewards = {"environment": Reward(batch.rewards, 1.0), "learned": score(batch)}
        mix = Mix(rewards, {"environment": 0.5, "learned": 2.0}, 40.0)
        view, _ = raw_view(STACK, depth, 8, batch, mix, 0.5, iteration_of())
        return transitions(view, 2), rescoring_for(
            STACK, depth, batch, mix, 0.5, {"learned": score}
        )

    state = {"replay": []}
    for scale in (1.0, -7.0, 70.0):
        rows, rescoring = seen(scale)
        state = store(state, rows, rescoring, 2, size=17)
    stored = concatenate(state["replay"])["rewards"]
    np.testing.assert_allclose(stored, np.tile(rows["rewards"], 3)[-17:], rtol=1e-5)


@pytest.mark.parametrize(
    "source",
    [
        hgail.Discriminator(SPEC, sees="states", hidden=(4,), gradient_penalty=None),
        hgail.RecognitionModel(SPEC, UPPER, hidden=(4,)),
        Directions(SPEC, spaces.Discrete(2)),
    ],
    ids=lambda source: type(source).__name__,
)
def test_a_source_scores_a_few_steps_as_it_did_in_their_batch(source):
    batch, iteration = two_episodes((0, 1, 1, 1, 0, 0, 1, 1)), iteration_of(expert=expert())
    state, reward, _ = source.update(source.init(np.random.default_rng(0)), batch, iteration)
    again = source.rescore(state, map_tree(lambda x: x[3:6], batch), iteration)
    np.testing.assert_allclose(again.steps, reward.steps[3:6], rtol=1e-4, atol=1e-5)
    assert float(again.after_ending) == pytest.approx(float(reward.after_ending), rel=1e-4)


def test_a_subclass_that_changes_the_reward_is_not_scored_as_its_parent():
    class Shifted(hgail.Discriminator):
        def update(self, state, batch, iteration): ...

    class Renamed(hgail.Discriminator): ...

    assert [bool(scorers_of("x", cls(SPEC), None, None)) for cls in (Shifted, Renamed)] == [0, 1]


class Clock:
    """Rewards every step with the number of updates so far."""

    def init(self, rng):
        return 0

    def update(self, count, batch, iteration):
        return count + 1, self.rescore(count + 1, batch, iteration), {}

    def rescore(self, count, batch, iteration):
        return np.full(batch.valid.shape, count)


DQN = SMALL | {"env": "CartPole-v1", "algo": "dqn", "dqn_steps": 2, "dqn_lookahead": 1, "n_itr": 4}


def stored_rewards(run):
    return concatenate(Checkpoints(run.path).read()["levels"][0]["algo"]["replay"])["rewards"]


def test_a_users_source_scores_the_whole_buffer_and_the_run_resumes_exactly(tmp_path):
    def train(name, act):
        settings = {"callback": sabotage(tmp_path, act, once=tmp_path / f"{name}.once")}
        settings |= {"method": "dqn", "reward_source": Clock, "dqn_replay": 150}
        return hgail.train(exp_dir=tmp_path, exp_name=name, **DQN | settings)

    assert stored_rewards(train("whole", "nothing")).tolist() == [1 + 4] * 150
    with pytest.raises(KeyboardInterrupt):
        train("cut", "SIGINT")
    assert_same_numbers(hgail.resume(tmp_path / "cut"), tmp_path / "whole")


def test_gail_keeps_no_reward_of_an_old_discriminator_even_from_an_older_checkpoint(tmp_path):
    rng = np.random.default_rng(0)
    demos = hgail.Demonstrations(rng.normal(0, 0.1, (20, 4)), np.ones(20, int), np.arange(20) == 0)
    settings = {"method": "gail", "bc_epochs": 0, "critic_hidden": [4], "n_itr": 2}
    run = hgail.train(exp_dir=tmp_path, demonstrations=demos, **DQN | settings)
    before = stored_rewards(run)
    hgail.resume(run, n_itr=3)
    assert (stored_rewards(run)[: len(before)] != before).all()

    state = Checkpoints(run.path).read()
    algo = state["levels"][0]["algo"]
    del algo["replay_steps"], state["sources"]["critic"]["statistics"]
    for block in algo["replay"]:
        del block["durations"]
    Checkpoints(run.path).write(state, 1)
    hgail.resume(run, n_itr=4)
    assert numbers(run)["ReplayRows"].tolist() == [64, 128, 192, 64]
