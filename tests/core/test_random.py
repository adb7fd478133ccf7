import numpy as np
from scipy import stats

from hgail.core import random
from hgail.core.backend import tf

KEY = random.make_key(0, "test")


def test_draws_follow_their_distributions():
    assert stats.kstest(random.uniform(KEY, [50_000]), "uniform").pvalue > 0.01
    assert stats.kstest(random.normal(KEY, [50_000]), "norm").pvalue > 0.01
    assert stats.chisquare(np.bincount(random.integers(KEY, [50_000], 7))).pvalue > 0.01
    chances = np.float32([0.1, 0.2, 0.7])
    drawn = random.categorical(KEY, tf.math.log(np.tile(chances, (50_000, 1))))
    np.testing.assert_allclose(np.bincount(drawn) / 50_000, chances, atol=0.006)


def test_folded_keys_give_unrelated_draws():
    keys = random.fold(KEY, tf.range(40)).numpy()
    draws = np.stack([random.normal(key, [10_000]) for key in [KEY, *keys]])
    assert np.abs(np.corrcoef(draws) - np.eye(41)).max() < 0.045
    assert abs(np.corrcoef(draws[:, 1:].ravel(), draws[:, :-1].ravel())[0, 1]) < 0.006


def test_no_two_paths_of_folds_meet():
    first = random.fold(KEY, tf.range(100)).numpy()
    second = np.concatenate([random.fold(key, tf.range(100)) for key in first])
    assert len(np.unique(np.concatenate([first, second]), axis=0)) == 10_100
