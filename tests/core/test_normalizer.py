import numpy as np
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

from hgail import Demonstrations, EnvSpec
from hgail.core.normalizer import init_normalizer, normalize, update_normalizer

SPACE = spaces.Box(-np.inf, np.inf, (2,))
SPEC = EnvSpec(SPACE, spaces.Box(-4, 4, (2,)))


@given(st.integers(0, 1000))
def test_running_moments_are_those_of_all_valid_rows(seed):
    rng = np.random.default_rng(seed)
    rows = (rng.normal(size=(3, 5, 4, 2)) * [1, 30] + [500, -2]).astype(np.float32)
    valid = rng.random((3, 5, 4)) < 0.7
    normalizer = init_normalizer(SPEC)
    for batch, mask in zip(rows, valid, strict=True):
        normalizer = update_normalizer(
            normalizer, SPACE, np.where(mask[..., None], batch, 1e9), mask
        )
    np.testing.assert_allclose(normalizer["observation"]["mean"], rows[valid].mean(0), atol=1e-3)
    np.testing.assert_allclose(normalizer["observation"]["std"], rows[valid].std(0), rtol=1e-3)


def test_demonstrations_set_the_statistics_and_a_constant_column_stays_finite():
    demos = Demonstrations([[1.0, 7.0], [5.0, 7.0]], [[1.0, -4.0], [1.5, 4.0]], [True, False])
    normalizer = init_normalizer(SPEC, demos)
    seen = normalize(SPACE, normalizer["observation"], np.float32([[5, 8], [1e9, 7]]))
    assert seen.numpy().tolist() == [[1, 1], [10, 0]]
    # The first action uses little of its range, so four deviations are its unit.
    assert normalizer["action"]["std"].tolist() == [1, 4]
    assert normalizer["action"]["mean"].tolist() == [1.25, 0]


def test_values_whose_squares_overflow_have_their_true_moments():
    rows = np.float32([[[1e30, 1]], [[3e30, 3]]])
    normalizer = init_normalizer(SPEC)
    for _ in range(2):
        normalizer = update_normalizer(normalizer, SPACE, rows, np.ones((2, 1), bool))
    np.testing.assert_allclose(normalizer["observation"]["mean"], [2e30, 2], rtol=1e-5)
    np.testing.assert_allclose(normalizer["observation"]["std"], [1e30, 1], rtol=1e-5)
