import numpy as np

from hgail.core.backend import tf
from hgail.core.recurrence import unroll
from tests.toys import in_graph


def cell(weights, memory, x):
    return tf.tanh(memory @ weights + x)


def written_out(cell, weights, memory, inputs):
    return tf.stack([memory := cell(weights, memory, x) for x in tf.unstack(inputs)])


def test_states_and_both_jacobian_products_match_the_loop_written_out():
    rng = np.random.default_rng(0)
    shapes = (3, 3), (3, 3), (2, 3), (5, 2, 3), (5, 2, 3)
    arrays = [rng.standard_normal(shape, np.float32) for shape in shapes]

    def products(run):
        weights, tangent, first, inputs, cotangent = map(tf.constant, arrays)
        states = run(cell, weights, first, inputs)
        pulled = tf.gradients(states, [weights, inputs], cotangent)
        return states, *pulled, tf.gradients(pulled[0], cotangent, tangent)[0]

    found, wanted = in_graph(lambda: (products(unroll), products(written_out)))
    for ours, theirs in zip(found, wanted, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_a_state_in_two_parts_that_stops_early_has_the_same_products():
    rng = np.random.default_rng(0)
    shapes = (3, 3), (3, 3), (2, 3), (5, 2, 3), (3, 2, 3)
    arrays = [rng.standard_normal(shape, np.float32) for shape in shapes]

    def paired(weights, state, x):
        return cell(weights, state[0] + state[1], x), state[0] * state[1] + x

    def products():
        weights, tangent, first, inputs, cotangent = map(tf.constant, arrays)
        ours, state = unroll(paired, weights, (first, first), inputs, 3)[0][:3], (first, first)
        theirs = tf.stack([(state := paired(weights, state, x))[0] for x in tf.unstack(inputs[:3])])
        for states in (ours, theirs):
            pulled = tf.gradients(states, [weights, inputs], cotangent)
            yield states, *pulled, tf.gradients(pulled[0], cotangent, tangent)[0]

    for ours, theirs in zip(*in_graph(lambda: list(products())), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)
