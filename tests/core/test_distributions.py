import numpy as np
import pytest

from hgail.core.backend import tf
from hgail.core.distributions import IMPOSSIBLE, Categorical, Gaussian, Product
from hgail.core.random import make_key


def gaussian(mean, std):
    return Gaussian(tf.constant([mean]), tf.math.log([std]))


def categorical(*chances):
    return Categorical(tf.math.log([chances]) + 3.0)


def test_gaussian_against_hand_worked_numbers():
    p, q = gaussian([0.0, 1.0], [1.0, 2.0]), gaussian([1.0, 1.0], [2.0, 2.0])
    # -(1/2 + 1/2) - log 2 - log 2π
    assert p.log_prob([[1.0, 3.0]]).numpy()[0] == pytest.approx(-3.531024)
    assert p.entropy().numpy()[0] == pytest.approx(1 + 1.837877 + 0.693147)
    # log 2 + (1 + 1) / 8 - 1/2
    assert p.kl(q).numpy()[0] == pytest.approx(0.443147, 1e-5)


def test_categorical_against_hand_worked_numbers():
    p, q = categorical(0.5, 0.25, 0.25), categorical(0.25, 0.25, 0.5)
    assert p.log_prob([1]).numpy()[0] == pytest.approx(-1.386294)
    assert p.entropy().numpy()[0] == pytest.approx(1.5 * 0.693147)
    assert p.kl(q).numpy()[0] == pytest.approx(0.25 * 0.693147, 1e-5)


def test_an_impossible_choice_is_never_drawn_and_adds_nothing():
    p = Categorical(tf.tile([[0.0, IMPOSSIBLE, 0.0]], [5000, 1]))
    q = Categorical(tf.tile([[np.log(3.0).item(), IMPOSSIBLE, 0.0]], [5000, 1]))
    assert set(p.sample(make_key(0)).numpy()) == {0, 2}
    assert p.entropy().numpy()[0] == pytest.approx(0.693147)
    assert p.kl(q).numpy()[0] == pytest.approx(0.5 * np.log(2 / 3) + 0.5 * np.log(2), 1e-5)


def test_a_product_adds_its_factors():
    both = Product({"a": categorical(0.5, 0.5), "b": (gaussian([0.0], [1.0]),)})
    assert both.log_prob({"a": [0], "b": ([[0.0]],)}).numpy()[0] == pytest.approx(
        -0.693147 - 0.918939
    )
    assert both.entropy().numpy()[0] == pytest.approx(0.693147 + 1.418939)
