import itertools

import numpy as np
import pytest

from hgail.core.backend import tf
from hgail.skills.hmm import episode_means, forward_backward
from tests.toys import in_graph


def infer(log_probs, transitions):
    """For one sequence: log_probs [T, K] and transitions [T, K, K]."""
    log_probs, transitions = np.float32(log_probs)[:, None], np.float32(transitions)
    posterior, terms = in_graph(
        lambda: forward_backward(tf.constant(log_probs), tf.matmul, tf.constant(transitions))
    )
    return posterior[:, 0], terms.sum()


@pytest.mark.parametrize("seed", range(3))
def test_it_equals_a_sum_over_every_path(seed):
    rng = np.random.default_rng(seed)
    log_probs, transitions = 2 * rng.normal(size=(5, 3)), rng.dirichlet(np.ones(3), (5, 3))
    expected = np.zeros((5, 3))
    for before, *path in itertools.product(range(3), repeat=6):
        steps = range(5)
        chance = transitions[steps, [before, *path[:-1]], path].prod() / 3
        expected[steps, path] += chance * np.exp(log_probs[steps, path].sum())

    posterior, log_likelihood = infer(log_probs, transitions)
    np.testing.assert_allclose(posterior, expected / expected[0].sum(), atol=1e-5)
    assert log_likelihood == pytest.approx(np.log(expected[0].sum()), abs=1e-4)


def test_a_chain_that_cannot_move_survives_extreme_likelihoods_both_ways():
    log_probs = np.repeat([[0, -1e4], [-1e4, 0]], [50, 450], axis=0)
    posterior, log_likelihood = infer(log_probs, np.tile(np.eye(2), (500, 1, 1)))
    assert np.isfinite(log_likelihood)
    assert (episode_means(posterior, np.arange(500) == 0).argmax(1) == 1).all()
