"""Rewards, discounts and advantages on both levels, against numbers worked by hand."""

import numpy as np
import pytest
from gymnasium import spaces

from hgail import TRPO, CategoricalLatentSampler, EnvSpec, Policy, Reward, part
from hgail.core.backend import tf
from hgail.core.program import to_numpy
from hgail.hierarchy.view import capacity, level_view
from hgail.policies.stack import Stack
from hgail.rewards.handler import Mix
from tests.toys import LINE, SPEC, batch_of, column, iteration_of, latent_of

UPPER = CategoricalLatentSampler(EnvSpec(LINE, spaces.Discrete(2), 10))
STACK = Stack((Policy(SPEC, UPPER), UPPER))


@part
class KnownValues:
    """V = 100 × the observation, plus 1000 × the latent."""

    def predict(self, state, context):
        latent = 0.0 if context.latent is None else tf.cast(context.latent, tf.float32)
        return 100 * context.observations[:, 0] + 1000 * latent


def two_episodes(latents=(0,) * 8, next_latents=(0,) * 8, **fields):
    """Row 0 ends a decision of the batch before. An episode ends at row 3, and one is cut off at
    row 5. Decisions are at rows 1, 3, 4 and 6, and the batch stops inside the last."""
    decided = [0, 1, 0, 1, 1, 0, 1, 0]
    settings = {
        "rewards": column([1, 2, 4, 8, 16, 32, 64, 128]),
        "terminated": column([0, 0, 0, 1, 0, 0, 0, 0], bool),
        "truncated": column([0, 0, 0, 0, 0, 1, 0, 0], bool),
        # The true last observation at the cut, 0.9, is not the next row's 0.6.
        "next_observations": column([0.1, 0.2, 0.3, 0.4, 0.5, 0.9, 0.7, 0.8])[..., None],
        "latents": (latent_of(list(latents), decided),),
        "next_latents": (latent_of(list(next_latents), decided),),
    }
    return batch_of(8, **settings | fields)


def view_of(depth, batch, after_ending=0.0, rows=None):
    mix = Mix({"environment": Reward(batch.rewards, after_ending)}, {"environment": 1.0}, None)
    return level_view(STACK, depth, rows or (4 if depth else 8), batch, mix, 0.5, iteration_of())[0]


def advantages_of(view):
    advantages, returns, _, explained = to_numpy(
        TRPO(None, None, KnownValues(), gae_lambda=0.5).advantages(None, view)
    )
    return advantages[:, 0], returns[:, 0], explained


def test_level_0_bootstraps_at_a_cut_and_at_the_edge_but_not_at_an_ending():
    # δ = r + V' / 2 - V = 6, 2, -1, -22, 1, 27, 39, 98, and A = δ + A' / 4 inside an episode.
    advantages, returns, explained = advantages_of(view_of(0, two_episodes()))
    wanted = np.array([6.09375, 0.375, -6.5, -22, 7.75, 27, 63.5, 98])
    np.testing.assert_allclose(advantages, wanted, atol=1e-4)
    np.testing.assert_allclose(returns, wanted + np.arange(0, 80, 10), atol=1e-4)
    assert explained == pytest.approx(1 - wanted.var() / returns.var(), 1e-4)


def test_an_upper_level_lives_in_a_semi_markov_process():
    view = view_of(1, two_episodes())
    assert view.rewards[:, 0].numpy().tolist() == [2 + 4 / 2, 8, 16 + 32 / 2, 64 + 128 / 2]
    np.testing.assert_allclose(view.discounts[:, 0], [0.25, 0, 0.25, 0.25])
    # δ = 4 + 30/4 - 10, 8 - 30, 32 + 90/4 - 40, 128 + 80/4 - 60, and A₀ = δ₀ + δ₁ / 8.
    np.testing.assert_allclose(advantages_of(view)[0], [-1.25, -22, 14.5, 88], atol=1e-4)


def test_rows_beyond_the_decisions_are_not_valid_and_change_nothing():
    view = view_of(1, two_episodes(), rows=8)
    assert view.valid[:, 0].numpy().tolist() == [True] * 4 + [False] * 4
    np.testing.assert_allclose(
        advantages_of(view)[0], [-1.25, -22, 14.5, 88, 0, 0, 0, 0], atol=1e-4
    )


def test_the_bootstrap_takes_the_latent_that_the_next_step_will_have():
    batch = two_episodes(next_latents=[0, 0, 0, 0, 0, 1, 0, 1])
    np.testing.assert_allclose(advantages_of(view_of(0, batch))[0][[5, 7]], [527, 598], atol=1e-3)


def test_an_ending_pays_the_absorbing_reward_for_ever_and_a_cut_does_not():
    rewards = view_of(0, two_episodes(), after_ending=-3.0).rewards[:, 0].numpy()
    assert rewards.tolist() == [1, 2, 4, 8 - 3 * 0.5 / (1 - 0.5), 16, 32, 64, 128]


def test_an_empty_slot_breaks_a_decision_and_earns_nothing():
    view = view_of(1, two_episodes(valid=column([1, 1, 0, 0, 1, 1, 1, 1], bool)), rows=4)
    assert view.rewards[:, 0].numpy().tolist() == [2, 32, 128, 0]
    assert view.discounts[:, 0].numpy().tolist() == [0.5, 0.25, 0.25, 0]


@pytest.mark.parametrize(("interval", "rows"), [(1, 200), (3, 100), (10, 25), (200, 4)])
def test_an_upper_levels_view_is_the_least_halving_that_holds_its_decisions(interval, rows):
    decided = np.tile(column(np.arange(200) % interval == 0, bool), 50)
    latent = latent_of([0], [0])._replace(decided=decided)
    assert (
        capacity(
            Stack((Policy(SPEC),)), 1, batch_of(200, valid=np.ones_like(decided), latents=(latent,))
        )
        == rows
    )
