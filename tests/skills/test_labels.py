import numpy as np
import pytest
from gymnasium import spaces

from hgail import (
    CategoricalLatentSampler,
    ConstantIntervalScheduler,
    EnvSpec,
    UniformlyRandomLatentSampler,
)
from hgail.skills.codes import median_length, nearest_skill, skill_values
from hgail.skills.discovery import Discovery
from hgail.skills.labels import as_latent, has_patterns
from tests.toys import LINE


def chooser(k):
    spec = EnvSpec(LINE, spaces.Discrete(4))
    return CategoricalLatentSampler(spec, scheduler=ConstantIntervalScheduler(k))


def latent_for(sampler, labels, steps):
    latent = as_latent(sampler, Discovery(labels), steps, np.random.default_rng(0))
    return latent.value[:, 0], latent.previous[:, 0], latent.decided[:, 0]


def test_a_switch_is_a_decision_at_whatever_step_it_falls():
    labels, steps = np.repeat([2, 0, 1, 1], [7, 6, 4, 3]), np.r_[:17, :3]
    value, previous, decided = latent_for(chooser(10), labels, steps)
    assert (value == labels).all()
    assert decided[[0, 7, 13, 17]].all()
    assert previous[[0, 7, 13, 17, 18]].tolist() == [-1, 2, 0, -1, 1]


@pytest.mark.parametrize("k", [1, 10])
def test_deciding_every_k_steps_switches_as_often_as_the_demonstrator(k):
    steps = np.arange(50_000)
    value, previous, decided = latent_for(chooser(k), steps // 25 % 4, steps)
    assert (value != previous)[decided].mean() / k == pytest.approx(1 / 25, rel=0.05)


def test_spare_styles_share_the_steps_of_the_style_that_they_copy():
    labels, steps = np.repeat([0, 1, 2], 1000), np.arange(3000) % 1000
    value, _, decided = latent_for(UniformlyRandomLatentSampler(4), labels, steps)
    assert (value % 3 == labels).all()
    assert np.bincount(value) == pytest.approx([500, 1000, 1000, 500], abs=50)
    assert (decided == (steps == 0)).all()


@pytest.mark.parametrize("styled", [False, True])
def test_patterns_are_seen_only_where_episodes_differ(styled):
    turns = np.random.default_rng(0).choice([-1, 1], (40, 1 if styled else 12))
    choices = (np.broadcast_to(turns, (40, 12)).cumsum(1) % 4).ravel()
    starts = np.arange(480) % 12 == 0
    assert has_patterns(np.where(starts, -1, np.roll(choices, 1)), choices, starts) == styled


def test_a_segment_ends_with_its_episode():
    starts = np.isin(np.arange(9), [0, 6])
    assert median_length(np.array([0, 0, 1, 1, 1, 1, 1, 1, 1]), starts) == 3


@pytest.mark.parametrize("dim", [1, 2, 4, 7])
def test_codes_look_like_standard_normal_latents(dim):
    space = spaces.Box(-np.inf, np.inf, (dim,))
    codes = skill_values(space)
    np.testing.assert_allclose(codes.mean(0), 0, atol=1e-6)
    np.testing.assert_allclose(codes.T @ codes / len(codes), np.eye(dim), atol=1e-6)
    assert nearest_skill(space, codes + 0.1).tolist() == list(range(len(codes)))
