import numpy as np
import pytest

from hgail import LinearBaseline, MLPBaseline, Policy, UniformlyRandomLatentSampler, kernel
from hgail.core.random import make_key
from hgail.policies.context import Context
from tests.toys import SPEC

POLICY = Policy(SPEC, UniformlyRandomLatentSampler(2))


@kernel
def fit_and_predict(baseline, state, context, targets, valid):
    state = baseline.fit(state, context, targets, valid, make_key(0))
    return state, baseline.predict(state, context)


@pytest.mark.parametrize(
    "baseline",
    [
        LinearBaseline(POLICY),
        MLPBaseline(POLICY, hidden=(16,), steps=600, batch_size=64, learning_rate=0.01),
    ],
)
@pytest.mark.parametrize("scale", [1e-3, 1e5])
def test_a_baseline_fits_the_latent_and_its_clock_at_any_scale_and_ignores_padding(baseline, scale):
    rng = np.random.default_rng(0)
    x, clock = rng.uniform(-1, 1, 256).astype("f"), rng.random(256, "f")
    latent, valid = rng.integers(2, size=256), rng.random(256) < 0.8
    values = scale * (50 + x**2 + 2 * latent - 3 * clock)
    context = Context(x[:, None], valid, latent, clock=clock)
    targets = np.where(valid, values, -1e9)
    _, found = fit_and_predict(baseline, baseline.init(rng), context, targets, valid)
    assert np.sqrt(np.mean((found - values) ** 2)) < 0.05 * values.std()
