import itertools

import numpy as np
import pytest

from hgail.core.backend import tf
from hgail.skills.hmm import episode_means, forward_backward
from tests.toys import in_graph


def infer(evidence, moves):
    """For one sequence: evidence [T, K] and moves [T, K, K]."""
    evidence, moves = np.float32(evidence)[:, None], np.float32(moves)
    posterior, terms = in_graph(
        lambda: forward_backward(tf.constant(evidence), tf.matmul, tf.constant(moves))
    )
    return posterior[:, 0], terms.sum()


@pytest.mark.parametrize("seed", range(3))
def test_it_equals_a_sum_over_every_path(seed):
    rng = np.random.default_rng(seed)
    evidence, moves = 2 * rng.normal(size=(5, 3)), rng.dirichlet(np.ones(3), (5, 3))
    expected = np.zeros((5, 3))
    for before, *path in itertools.product(range(3), repeat=6):
        steps = range(5)
        chance = moves[steps, [before, *path[:-1]], path].prod() / 3
        expected[steps, path] += chance * np.exp(evidence[steps, path].sum())

    posterior, log_likelihood = infer(evidence, moves)
    np.testing.assert_allclose(posterior, expected / expected[0].sum(), atol=1e-5)
    assert log_likelihood == pytest.approx(np.log(expected[0].sum()), abs=1e-4)


def test_a_chain_that_cannot_move_survives_overwhelming_evidence_both_ways():
    evidence = np.repeat([[0, -1e4], [-1e4, 0]], [50, 450], axis=0)
    posterior, log_likelihood = infer(evidence, np.tile(np.eye(2), (500, 1, 1)))
    assert np.isfinite(log_likelihood)
    assert (episode_means(posterior, np.arange(500) == 0).argmax(1) == 1).all()
