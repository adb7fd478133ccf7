import itertools

import numpy as np
import pytest

from hgail.core.backend import tf
from hgail.core.distributions import IMPOSSIBLE, subsets_of
from hgail.core.random import make_key


def subsets(k, weights, rows=1):
    logits = [np.log(weight) if weight else IMPOSSIBLE for weight in weights]
    return subsets_of(k)(tf.constant([logits] * rows, tf.float32))


def test_draws_come_as_often_as_their_likelihood_says():
    orders = list(itertools.permutations([0, 1, 3], 2))
    chances = np.exp(subsets(2, [1, 2, 0, 3], 6).log_prob(tf.constant(orders)))
    assert chances[orders.index((3, 1))] == pytest.approx(3 / 6 * 2 / 3)
    assert chances.sum() == pytest.approx(1)
    drawn = subsets(2, [1, 2, 0, 3], 20_000).sample(tf.constant(make_key(0))).numpy()
    assert [(drawn == order).all(1).mean() for order in orders] == pytest.approx(chances, abs=0.01)


def test_entropy_and_kl_are_on_average_the_sums_over_every_order():
    weights, others = [1, 2, 0, 12, 1], [5, 1, 0, 1, 1]
    orders = tf.constant(list(itertools.permutations([0, 1, 3, 4], 3)))
    log_p, log_q = (subsets(3, w, 24).log_prob(orders).numpy() for w in (weights, others))
    p, q = subsets(3, weights, 10_000), subsets(3, others, 10_000)
    assert np.mean(p.entropy()) == pytest.approx(-np.exp(log_p) @ log_p, rel=0.01)
    assert np.mean(p.kl(q)) == pytest.approx(np.exp(log_p) @ (log_p - log_q), rel=0.01)
    assert not p.kl(p).numpy().any() and p.mode()[0, :2].numpy().tolist() == [3, 1]


def test_padding_changes_no_entropy():
    plain, wider = subsets(2, [1, 2, 3], 50), subsets(2, [1, 2, 3, 0, 0], 50)
    np.testing.assert_allclose(plain.entropy(), wider.entropy(), rtol=1e-6)


def test_with_too_few_legal_values_all_are_taken_and_the_first_is_repeated():
    few = subsets(3, [1, 0, 3, 0])
    assert few.mode().numpy().tolist() == [[2, 0, 2]]
    with tf.GradientTape() as tape:
        tape.watch(few.logits)
        log_prob = few.log_prob(few.mode())
        total = log_prob + few.entropy() + few.kl(subsets(3, [1, 0, 1, 0]))
    assert float(log_prob[0]) == pytest.approx(np.log(3 / 4))
    assert np.isfinite(tape.gradient(total, few.logits)).all()
