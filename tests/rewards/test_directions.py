import numpy as np
import pytest
from gymnasium import spaces

from hgail.core.program import to_numpy
from hgail.rewards.directions import Directions, orthonormalized, spread_codes
from tests.toys import SPEC, batch_of, column, in_graph, iteration_of, latent_of


def test_codes_are_a_polygon_in_the_plane_and_a_simplex_with_room():
    np.testing.assert_allclose(spread_codes(4, 2), [[1, 0], [0, 1], [-1, 0], [0, -1]], atol=1e-6)
    for n in (2, 4, 5):
        codes = spread_codes(n, n - 1)
        np.testing.assert_allclose(codes @ codes.T, (n * np.eye(n) - 1) / (n - 1), atol=1e-6)


def test_orthonormalized_is_the_polar_factor():
    matrix = np.random.default_rng(0).normal(size=(5, 3)).astype("f") * np.float32([1, 0.1, 0.01])
    u, _, vt = np.linalg.svd(matrix, full_matrices=False)
    np.testing.assert_allclose(in_graph(lambda: orthonormalized(matrix)), u @ vt, atol=1e-3)


def paid(changes, skills, valid=(True,) * 4):
    model = Directions(SPEC, spaces.Discrete(2))
    batch = batch_of(
        4,
        observations=np.zeros((4, 1, 1), "f"),
        next_observations=column(changes)[..., None],
        valid=column(valid, bool),
        latents=(latent_of(skills, [True] * 4),),
    )
    state = model.init(np.random.default_rng(0))
    return to_numpy(model.update(state, batch, iteration_of())[1:])


@pytest.mark.parametrize("sign", [1, -1])
def test_each_skill_is_paid_for_going_its_own_way(sign):
    # Skill 0 goes one way on the whole, so its second step is backwards. The root mean square is ½.
    reward, metrics = paid(sign * np.array([0.7, -0.1, -0.5, -0.5]), [0, 0, 1, 1])
    np.testing.assert_allclose(reward.steps[:, 0], [1.4, -0.2, 1, 1], atol=1e-4)
    assert reward.after_ending == pytest.approx(0.8, abs=1e-4)
    assert metrics == pytest.approx({"Progress": 0.4, "Accuracy": 0.75}, abs=1e-4)


def test_padding_and_a_shared_drift_do_not_set_the_direction():
    # All drift up, and skill 0, which has most rows, drifts least: its direction is down.
    reward, _ = paid([0.1, 0.1, 0.15, np.nan], [0, 0, 1, 0], valid=[True, True, True, False])
    np.testing.assert_array_equal(np.sign(reward.steps[:, 0]), [-1, -1, 1, 0])


def test_the_pay_stays_finite_when_one_skill_does_nothing_for_ever():
    reward, _ = paid([0, 0, 0, 0], [1, 1, 1, 1])
    np.testing.assert_array_equal(reward.steps, 0)
