import dataclasses

import numpy as np
import pytest

from hgail import Critic, Demonstrations
from hgail.core.backend import tf
from hgail.core.program import to_numpy
from hgail.hierarchy.expert import as_expert
from tests.toys import SPEC, batch_of, column, in_graph, iteration_of

CRITIC = Critic(
    SPEC, hidden=(16,), steps=200, learning_rate=0.01, gradient_penalty=0.1, replay_size=20
)
TIME = np.arange(10) % 5


def expert(action=1.0, ends=False, certain=False):
    """Two episodes of 5 steps, where the limit is 10."""
    demos = Demonstrations(
        column(TIME / 10), np.full((10, 1), action, "f"), TIME == 0, terminals=(TIME == 4) & ends
    )
    return as_expert(demos, SPEC, terminations_are_certain=certain)


def rollout(actions=1.0, ends=False):
    return batch_of(
        10,
        observations=column(TIME / 10)[..., None],
        actions=np.full((10, 1, 1), -7, np.float32),
        applied_actions=column(np.broadcast_to(actions, 10))[..., None],
        steps=column(TIME, np.int32),
        terminated=column((TIME == 4) & ends, bool),
    )


def update(batch, demonstrated, critic=CRITIC, state=None, **circumstances):
    state = state or critic.init(np.random.default_rng(0))
    iteration = iteration_of(expert=demonstrated)._replace(**circumstances)
    return to_numpy(critic.update(state, batch, iteration))


@pytest.mark.parametrize(
    "critic",
    [
        CRITIC,
        dataclasses.replace(
            CRITIC, loss="wasserstein", gradient_penalty=10.0, dropout=0.1, noise=0.05
        ),
    ],
)
def test_steps_like_the_experts_earn_more_and_rewards_are_standardised(critic):
    _, reward, _ = update(rollout([1, -1] * 5), expert(), critic)
    assert reward.steps[::2].min() > reward.steps[1::2].max()
    np.testing.assert_allclose([reward.steps.mean(), reward.steps.std()], [0, 1], atol=1e-3)


def test_both_sides_are_clipped_and_pass_through_one_normaliser():
    units = {"mean": np.float32([3]), "std": np.float32([0.5])}
    normalizer = iteration_of().normalizer | {"observation": units}
    state, _, metrics = update(rollout(1.0), expert(5.0), normalizer=normalizer)
    assert metrics["Loss"] == pytest.approx(2 * np.log(2), abs=0.01)
    np.testing.assert_allclose(state["replay"][0][0][:10, 0], TIME / 10)  # Raw.


def test_the_replay_keeps_the_latest_rows():
    state = None
    for action in (0.1, 0.2, 0.3):
        state, _, _ = update(rollout(action), expert(), state=state)
    np.testing.assert_allclose(state["replay"][0][1][:, 0], [0.3] * 10 + [0.2] * 10)


def test_an_ending_is_bad_if_the_expert_never_ends_and_good_if_it_ends_sooner():
    assert update(rollout(ends=True), expert())[1].after_ending < -1
    late = rollout(ends=True)._replace(steps=tf.constant(column(TIME + 5, np.int32)))
    assert update(late, expert(ends=True))[1].after_ending > 1


def test_the_expert_is_not_the_only_side_that_absorbs_unless_the_user_says_so():
    chance = 2 * np.log(2)
    assert update(rollout(), expert(ends=True))[2]["Loss"] == pytest.approx(chance, abs=0.01)
    assert update(rollout(), expert(ends=True, certain=True))[2]["Loss"] < chance - 0.1


def test_endings_are_counted_before_subsampling():
    demos = Demonstrations(column(TIME), column(TIME), TIME == 0, terminals=TIME == 4)
    kept = as_expert(demos, SPEC, subsample=3)
    assert kept.batch.steps[:, 0].numpy().tolist() == [0, 3, 0, 3]
    assert kept.absorbing_share == 0.5


@pytest.mark.parametrize(
    ("loss", "wanted"), [("logistic", 0.048587 + 0.693147 + 2 * 25), ("wasserstein", -3 + 2 * 16)]
)
def test_losses_against_hand_worked_numbers(loss, wanted):
    """The score is 3x + 4y, the expert's row scores 3 and the policy's 0."""
    critic = Critic(SPEC, loss=loss, hidden=(), batch_size=1, gradient_penalty=2.0)
    weights = {"layers": [], "score": {"w": np.float32([[3], [4]]), "b": np.float32([0])}}
    key = iteration_of().key
    found = in_graph(
        lambda: critic._loss(weights, tf.constant([[1.0, 0.0]]), tf.zeros([1, 2]), key)
    )
    assert found == pytest.approx(wanted)
