import numpy as np
import pytest
from gymnasium import spaces

from hgail import CategoricalLatentSampler, EnvSpec, RecognitionModel, UniformlyRandomLatentSampler
from hgail.core.program import to_numpy
from tests.toys import LINE, SPEC, batch_of, column, iteration_of, latent_of

UPPER_SPEC = EnvSpec(LINE, spaces.Discrete(2))
SKILLS, STYLES = [0, 0, 0, 1] * 2, [0, 0, 1, 2] * 2


def update(spec, sampler, depth, **fields):
    model = RecognitionModel(spec, sampler, depth, hidden=(16,), steps=1500, learning_rate=0.01)
    batch = batch_of(8, observations=np.zeros((8, 1, 1), "f"), **fields)
    return to_numpy(model.update(model.init(np.random.default_rng(0)), batch, iteration_of()))[1:]


def test_a_skill_that_shows_earns_minus_the_log_of_its_use_and_an_ending_earns_the_mean():
    latents = latent_of(SKILLS, [1] * 8), latent_of(STYLES, [1] * 8)
    actions = column(SKILLS)[..., None]
    reward, metrics = update(
        SPEC, CategoricalLatentSampler(UPPER_SPEC), 0, latents=latents, applied_actions=actions
    )
    wanted = -np.log([0.75, 0.75, 0.75, 0.25] * 2)
    np.testing.assert_allclose(reward.steps[:, 0], wanted, atol=0.01)
    assert reward.after_ending == pytest.approx(wanted.mean(), abs=0.01)
    assert metrics["Accuracy"] == 1


def test_an_upper_level_is_paid_at_its_decisions_for_showing_the_latent_that_it_was_given():
    latents = latent_of(SKILLS, [1, 0, 0, 1] * 2), latent_of(STYLES, [1] * 8)
    reward, _ = update(UPPER_SPEC, UniformlyRandomLatentSampler(4), 1, latents=latents)
    np.testing.assert_allclose(reward.steps[:, 0], np.log([4, 1, 1, 4] * 2), atol=0.01)


def test_a_gaussian_latent_that_does_not_show_earns_nothing():
    values = np.float32([1, -1] * 4).reshape(8, 1, 1)
    latent = latent_of(SKILLS, [1] * 8)._replace(value=values, previous=values)
    reward, _ = update(SPEC, UniformlyRandomLatentSampler(1, kind="gaussian"), 0, latents=(latent,))
    np.testing.assert_allclose(reward.steps, 0, atol=0.1)
