"""Masks, and the invariances of the structured encoders and heads, on random weights."""

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st

import hgail
from hgail.core.backend import tf
from hgail.core.encoders import encoder_for, flat_encoder
from hgail.core.normalizer import init_normalizer, normalize, update_normalizer
from hgail.core.random import make_key
from hgail.data.tree import leaves, map_tree, take
from hgail.policies.context import Context
from hgail.policies.uniform import UniformPolicy

POINT = spaces.Box(-1, 1, (2,))
POINTS, GRAPH = spaces.Sequence(POINT, stack=True), spaces.Graph(POINT, POINT)
LABELLED = spaces.Sequence(spaces.Dict(label=spaces.Text(5), place=POINT))
few = settings(max_examples=5)
seeds = st.integers(0, 10_000)


def randomized(weights):
    rng = np.random.default_rng(0)
    return map_tree(lambda x: rng.normal(0, 0.3, x.shape).astype("f"), weights)


def distribution(policy, rows, alter=randomized):
    units = init_normalizer(policy.spec)
    weights = alter(policy.init(np.random.default_rng(0), units["action"]))
    rows = map_tree(tf.constant, rows)
    seen = normalize(policy.spec.observation_space, units["observation"], rows)
    n = len(leaves(rows)[0])
    return policy.step(weights, Context(seen, tf.ones([n], tf.bool)))[0]


def chances(space, rows, action_space=None):
    policy = hgail.Policy(hgail.EnvSpec(space, action_space or hgail.Pointer(1000)))
    return np.exp(distribution(policy, rows).log_probs())


def sample(space, size):
    if space is GRAPH:
        return space.sample(num_nodes=size, num_edges=2 * size)
    return "ab" * size if isinstance(space, spaces.Text) else space.sample(mask=(size, None))


@pytest.mark.parametrize("space", [POINTS, GRAPH, LABELLED, spaces.Text(99)])
@few
@given(seed=seeds, size=st.integers(2, 8))
def test_padding_changes_nothing(space, seed, size):
    space.seed(seed)
    small, large = sample(space, size), sample(space, 20)
    alone, widened = hgail.padded(space, [small]), take(hgail.padded(space, [large, small]), [1])
    for encoder in (encoder_for(space), flat_encoder(space)):
        weights = randomized(encoder.init(np.random.default_rng(0)))
        first, second = (encoder(weights, map_tree(tf.constant, x)) for x in (alone, widened))
        np.testing.assert_allclose(first, second, atol=1e-5)
    if not isinstance(space, spaces.Text):
        first, second = chances(space, alone)[0], chances(space, widened)[0]
        np.testing.assert_allclose(first[:size], second[:size], atol=1e-5)
        assert len(second) == 32 and not second[size:].any()


@pytest.mark.parametrize("space", [POINTS, GRAPH, LABELLED])
@few
@given(seed=seeds, order=st.permutations(range(6)))
def test_permuting_candidates_or_nodes_permutes_the_pointer(space, seed, order):
    space.seed(seed)
    value = sample(space, 6)
    if space is GRAPH:
        links = np.argsort(order)[value.edge_links]
        permuted = spaces.GraphInstance(value.nodes[order], value.edges[::-1], links[::-1])
    else:
        permuted = [value[i] for i in order]
    before, after = chances(space, hgail.padded(space, [value, permuted]))[:, :6]
    np.testing.assert_allclose(before[order], after, atol=1e-5)
    assert np.ptp(before) > 1e-3


def test_a_text_has_an_order_and_a_graph_has_edges():
    nodes, edges = np.float32([[1, 0], [0, 1], [1, 1]]), np.zeros((1, 2))
    graphs = [spaces.GraphInstance(nodes, edges, np.array([link])) for link in ([0, 1], [1, 0])]
    for space, values in ((spaces.Text(9), ["aabaaaaa", "aaaaabaa"]), (GRAPH, graphs)):
        encoder, rows = encoder_for(space), map_tree(tf.constant, hgail.padded(space, values))
        first, second = encoder(encoder.init(np.random.default_rng(0)), rows)
        assert np.abs(first - second).max() > 0.01


def test_a_plain_discrete_action_can_tell_candidates_by_their_place():
    rows = hgail.padded(POINTS, [np.eye(2), np.eye(2)[::-1]])
    first, second = chances(POINTS, rows, spaces.Discrete(3))
    assert np.abs(first - second).max() > 1e-3 and first[2] > 0


@pytest.mark.parametrize("mask_space", [spaces.MultiBinary(4), spaces.Box(0, 1, (4,))])
def test_a_mask_binds_sampling_likelihood_entropy_and_kl(mask_space):
    space = spaces.Dict(x=POINT, action_mask=mask_space)
    rows = hgail.padded(space, [{"x": [0.5, 1], "action_mask": [0, 1, 0, 1]}] * 200)
    policy = hgail.Policy(hgail.EnvSpec(space, spaces.Discrete(4)))
    some = distribution(policy, rows)
    even = distribution(policy, rows, lambda weights: map_tree(np.zeros_like, weights))
    p = np.exp(some.log_probs()[0].numpy()[[1, 3]])
    assert set(even.sample(tf.constant(make_key(0))).numpy()) == {1, 3}
    assert p.sum() == pytest.approx(1)
    assert float(some.entropy()[0]) == pytest.approx(-p @ np.log(p), abs=1e-6)
    assert float(some.kl(even)[0]) == pytest.approx(p @ np.log(2 * p), abs=1e-6)


def test_the_random_policy_is_uniform_over_what_is_legal_in_a_nested_action():
    action_space = spaces.Dict(
        push=spaces.Box(2, 4, (1,)), keys=spaces.MultiDiscrete([2, 3]), pair=hgail.Subset(4, 2)
    )
    masks = spaces.Dict(keys=spaces.Tuple(map(spaces.MultiBinary, (2, 3))))
    space = spaces.Dict(x=POINT, action_mask=masks)
    rows = hgail.padded(space, [{"x": [0, 0], "action_mask": {"keys": ([0, 1], [1, 0, 1])}}] * 4000)
    uniform = distribution(UniformPolicy(hgail.EnvSpec(space, action_space)), rows, lambda x: x)
    drawn = map_tree(np.array, uniform.sample(tf.constant(make_key(0))))
    assert np.quantile(drawn["push"], [0, 0.25, 1]) == pytest.approx([2, 2.5, 4], abs=0.05)
    assert set(map(tuple, drawn["keys"])) == {(1, 0), (1, 2)}
    assert drawn["keys"].mean(0) == pytest.approx([1, 1], abs=0.05)
    assert np.bincount(drawn["pair"].ravel()) == pytest.approx([2000] * 4, abs=120)
    assert np.diff(drawn["pair"]).all()


def test_padding_stays_out_of_the_normalizer():
    rows = hgail.padded(POINTS, [np.full((1, 2), 5.0), np.full((1, 2), 7.0)])
    spec, valid = hgail.EnvSpec(POINTS, hgail.Pointer(8)), np.ones((1, 2), bool)
    shown = init_normalizer(spec, hgail.Demonstrations(rows, [0, 0], [1, 1]))
    seen = update_normalizer(init_normalizer(spec), POINTS, take(rows, None), valid)
    for units in (shown["observation"]["items"], seen["observation"]["items"]):
        np.testing.assert_allclose([units["mean"], units["std"]], [[6, 6], [1, 1]])
