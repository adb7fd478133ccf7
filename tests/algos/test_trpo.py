import dataclasses

import numpy as np
import pytest

from hgail import TRPO, LinearBaseline, Policy
from hgail.algos.trpo import share_of_usual
from hgail.core.normalizer import init_normalizer
from hgail.core.program import to_numpy, to_tensors
from hgail.data.tree import leaves, map_tree
from hgail.policies.context import Context, Examples
from hgail.policies.heads import out_of_bounds_penalty
from tests.toys import SPEC

POLICY = Policy(SPEC, hidden=(8,))
ALGO = TRPO(None, POLICY, LinearBaseline(POLICY))
RNG = np.random.default_rng(0)
WEIGHTS = POLICY.init(RNG, init_normalizer(SPEC)["action"])
OBSERVATIONS, ACTIONS = RNG.standard_normal((2, 16, 4, 1), np.float32)
VALID = RNG.random((16, 4)) < 0.8
ADVANTAGES = (OBSERVATIONS * ACTIONS)[..., 0]


def step(algo=ALGO, observations=OBSERVATIONS, actions=ACTIONS, advantages=ADVANTAGES, kl=0.01):
    examples = Examples(Context(observations, np.zeros((16, 4), bool)), actions, VALID)
    return to_numpy(algo.step(WEIGHTS, examples, advantages, None, kl))


def distribution(weights):
    return POLICY.replay(*to_tensors((weights, Context(OBSERVATIONS, VALID))))


def is_unchanged(weights):
    return all(map(np.array_equal, leaves(weights), leaves(WEIGHTS), strict=True))


def test_a_step_favours_the_advantaged_actions_and_logs_its_true_kl_and_entropy():
    weights, metrics = step()
    old, new = distribution(WEIGHTS), distribution(weights)
    assert np.corrcoef(new.mean[:, 0], OBSERVATIONS.ravel())[0, 1] > 0.95
    assert 0.005 < metrics["MeanKL"] <= 0.01
    assert metrics["MeanKL"] == pytest.approx(old.kl(new).numpy()[VALID.ravel()].mean(), 1e-3)
    assert metrics["Entropy"] == pytest.approx(1.418939 - 0.5)


@pytest.mark.parametrize("memory_size", [0, 2])
def test_a_batch_repeated_until_it_takes_several_blocks_gives_the_same_step(memory_size):
    policy = Policy(SPEC, hidden=(8,), memory_size=memory_size)
    algo = dataclasses.replace(ALGO, policy=policy, fisher_stride=1, cg_iterations=2)
    weights = policy.init(np.random.default_rng(1), init_normalizer(SPEC)["action"])
    memory = np.zeros((16, 4, memory_size), np.float32) if memory_size else None
    context = Context(OBSERVATIONS, np.zeros((16, 4), bool), memory=memory)
    batch = Examples(context, ACTIONS, VALID), ADVANTAGES
    repeated = map_tree(lambda x: np.concatenate([x] * 601, 1), batch)
    once, many = (to_numpy(algo.step(weights, *one, None, 0.01)) for one in (batch, repeated))
    assert once[1]["MeanKL"] > 0.005
    for ours, theirs in zip(leaves(many), leaves(once), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


@pytest.mark.parametrize(("rows", "taken"), [(100, 100), (600, 300), (5000, 1000), (10**6, 50_000)])
def test_the_fisher_product_takes_a_fifth_of_the_rows_within_bounds(rows, taken):
    examples = Examples(None, None, np.ones((1, rows), bool))
    assert ALGO._subsample(examples).valid.size == taken


@pytest.mark.parametrize(
    ("variance", "usual", "wanted"),
    [
        (4, 0, (1, 0.4)),
        (20, 10, (1, 11)),
        (1, 11, (0.1, 10)),
        (0, 10, (0, 9)),
        (0, 0, (1, 0)),
        (np.inf, 10, (1, 10)),
    ],
)
def test_only_smaller_advantages_than_usual_shrink_the_step(variance, usual, wanted):
    assert share_of_usual(variance, usual) == pytest.approx(wanted)


def test_padding_changes_nothing():
    def junk(array):
        return np.where(VALID.reshape(array.shape), array, 9.0).astype(np.float32)

    padded, _ = step(ALGO, junk(OBSERVATIONS), junk(ACTIONS), junk(ADVANTAGES))
    for ours, theirs in zip(leaves(padded), leaves(step()[0]), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-6)


@pytest.mark.parametrize(
    ("settings", "flag"),
    [
        ({"advantages": ADVANTAGES * np.nan}, "NotFinite"),
        ({"observations": OBSERVATIONS * np.nan}, "NotFinite"),
        ({"advantages": ADVANTAGES * 0}, "CurvatureNotPositive"),
        ({"algo": dataclasses.replace(ALGO, cg_damping=-1e3)}, "CurvatureNotPositive"),
        ({"kl": 1e12}, "LineSearchFailed"),
    ],
)
def test_a_bad_step_keeps_the_old_weights_and_says_why(settings, flag):
    weights, metrics = step(**settings)
    assert is_unchanged(weights)
    assert metrics["MeanKL"] == 0
    flags = ("NotFinite", "CurvatureNotPositive", "LineSearchFailed")
    assert [name for name in flags if metrics[name]] == [flag]


def test_a_mean_outside_the_action_space_is_drawn_back_though_no_action_is_better():
    head = WEIGHTS["head"] | {"mean": WEIGHTS["head"]["mean"] | {"b": np.float32([3.0])}}
    far = WEIGHTS | {"head": head}
    assert out_of_bounds_penalty(SPEC.action_space, distribution(far)).numpy() == pytest.approx(
        4, abs=0.2
    )
    examples = Examples(Context(OBSERVATIONS, np.zeros((16, 4), bool)), ACTIONS, VALID)
    weights, _ = to_numpy(ALGO.step(far, examples, 0 * ADVANTAGES, None, 0.01))
    assert distribution(weights).mean.numpy().mean() < 2.95
