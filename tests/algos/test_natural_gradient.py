import numpy as np
import pytest
from gymnasium import spaces

from hgail import EnvSpec, Policy
from hgail.algos.natural_gradient import conjugate_gradient, fisher_product, line_search
from hgail.core.backend import tf
from hgail.core.normalizer import init_normalizer
from hgail.core.tensors import masked_mean, ravel
from hgail.data.tree import map_tree
from hgail.policies.context import Context
from tests.toys import LINE, in_graph


@pytest.mark.parametrize(
    ("actions", "memory"),
    [(spaces.Box(-2, 2, (2,)), 0), (spaces.MultiDiscrete([2, 3]), 0), (spaces.Discrete(3), 2)],
)
def test_the_fisher_product_matches_the_explicit_hessian_of_the_kl(actions, memory):
    rng, spec = np.random.default_rng(0), EnvSpec(LINE, actions)
    policy = Policy(spec, hidden=(2,), memory_size=memory)
    start, unravel = ravel(policy.init(rng, init_normalizer(spec)["action"]))
    start = start.numpy() + 0.4 * rng.standard_normal(start.shape, np.float32)
    valid = np.array([True] * 5 + [False])
    context = Context(
        rng.standard_normal((3, 2, 1), np.float32),
        np.array([[True, False], [False, False], [False, True]]),
        memory=np.full((3, 2, memory), 0.3, np.float32) if memory else None,
    )

    def stepwise(vector):
        """The distributions by `step` alone, through which TensorFlow takes any derivative."""
        state, found = context.memory[0] if memory else None, []
        for observations, starts in zip(context.observations, context.starts, strict=True):
            state = tf.where(starts[:, None], 0.3, state) if memory else None
            distribution, state = policy.step(
                unravel(vector), Context(observations, starts, memory=state)
            )
            found.append(distribution)
        return map_tree(lambda *parts: tf.concat(parts, 0), *found)

    def both():
        at, valid_rows = tf.constant(start), tf.constant(valid)
        kl = masked_mean(map_tree(tf.stop_gradient, stepwise(at)).kl(stepwise(at)), valid_rows)
        replay = lambda vector: policy.replay(unravel(vector), map_tree(tf.constant, context))  # noqa: E731
        product = fisher_product(replay, at, valid_rows)
        return tf.hessians(kl, at)[0], [product(tf.constant(v)) for v in vectors]

    vectors = rng.standard_normal((2, len(start)), np.float32)
    hessian, products = in_graph(both)
    assert np.abs(hessian).max() > 0.1
    np.testing.assert_allclose(products, vectors @ hessian, atol=2e-4, rtol=1e-3)


def test_conjugate_gradient_solves_a_system_and_stays_put_on_negative_curvature():
    matrix = tf.constant([[4.0, 1.0], [1.0, 3.0]])

    def solve(a):
        return conjugate_gradient(lambda v: tf.linalg.matvec(a, v), tf.constant([1.0, 2.0]), 10)

    np.testing.assert_allclose(solve(matrix), [1 / 11, 7 / 11], rtol=1e-5)
    assert solve(-matrix).numpy().tolist() == [0, 0]


def test_the_line_search_takes_the_largest_fraction_that_gains_within_the_bound():
    found = in_graph(lambda: line_search(lambda f: (f, f**2), 0.0, 0.5, 10))
    np.testing.assert_allclose(found, [0.64, 0.64, 0.4096], rtol=1e-5)
    assert in_graph(lambda: line_search(lambda f: (-f, f * 0), 0.0, 0.5, 10)) == (0, 0, 0)
