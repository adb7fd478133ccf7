import numpy as np

from hgail.core.adam import init_adam, minimize
from hgail.core.backend import tf
from tests.toys import in_graph

START = {"x": np.float32([1, -2])}


def test_two_steps_against_hand_worked_numbers():
    # On x², from 1 at rate 0.1: 0.9, then m̂ = 0.36 / 0.19 and v̂ = 0.007236 / 0.001999.
    weights, _, loss = in_graph(
        lambda: minimize(lambda w, _: w["x"][0] ** 2, START, init_adam(START), 2, 0.1)
    )
    np.testing.assert_allclose(weights["x"], [0.800412, -2], rtol=1e-5)
    np.testing.assert_allclose(loss, (1 + 0.81) / 2, rtol=1e-5)


def test_weights_that_would_be_nan_are_not_kept():
    weights, moments, _ = in_graph(
        lambda: minimize(lambda w, _: tf.sqrt(w["x"][1]), START, init_adam(START), 2, 0.1)
    )
    assert weights["x"].tolist() == [1, -2]
    assert moments["steps"] == 0
