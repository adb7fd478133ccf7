import itertools

import numpy as np
from gymnasium import spaces
from scipy.special import softmax

import hgail
from hgail.core.normalizer import init_normalizer
from hgail.policies.stack import Stack
from hgail.skills import posteriors
from hgail.skills.labels import DemonstratedSteps

SPEC = hgail.EnvSpec(spaces.Box(-1, 1, (1,)), spaces.Discrete(2))
SKILLS, STYLES, K = 3, 2, 4


def linear_stack(rng):
    """Two levels under a style. With no hidden layer, each policy is a softmax of one matrix."""
    upper = hgail.CategoricalLatentSampler(
        hgail.EnvSpec(SPEC.observation_space, spaces.Discrete(SKILLS)),
        latent_sampler=hgail.UniformlyRandomLatentSampler(STYLES),
        hidden=(),
        scheduler=hgail.ConstantIntervalScheduler(K),
    )
    stack = Stack((hgail.Policy(SPEC, latent_sampler=upper, hidden=()), upper))
    policies = [policy.init(rng, None) for policy in stack.policies]
    for policy in policies:
        policy["head"]["w"] = 2 * rng.standard_normal(policy["head"]["w"].shape, np.float32)
    return stack, {"normalizer": init_normalizer(SPEC), "policies": policies}


def by_enumeration(weights, observations, actions):
    lower, upper = (policy["head"]["w"] for policy in weights["policies"])
    steps = range(len(actions))
    skills, styles = np.zeros((len(actions), SKILLS)), np.zeros((len(actions), STYLES))
    for style, path in itertools.product(range(STYLES), np.ndindex(*[SKILLS] * len(actions))):
        chance = 1.0
        for x, action, before, skill in zip(observations, actions, (-1, *path), path, strict=False):
            inputs = np.r_[x, np.arange(STYLES) == style, np.arange(SKILLS) == before]
            drawn = 0.999 * softmax(inputs @ upper)[skill] + 0.001 / SKILLS
            chance *= drawn if before < 0 else (1 - 1 / K) * (skill == before) + drawn / K
            chance *= softmax(np.r_[x, np.arange(SKILLS) == skill] @ lower)[action]
        skills[steps, path] += chance
        styles[:, style] += chance
    return skills / skills[0].sum(), styles / styles[0].sum()


def test_the_posterior_equals_a_sum_over_every_path_in_each_episode(monkeypatch):
    monkeypatch.setattr(posteriors, "_FLOATS_IN_A_BLOCK", 7 * 128)  # Two blocks, one padded.
    rng = np.random.default_rng(0)
    stack, weights = linear_stack(rng)
    shown = DemonstratedSteps(
        rng.uniform(-1, 1, (11, 1)).astype("f"), rng.integers(2, size=11), np.r_[:4, :3, :4]
    )
    found = posteriors.latent_posteriors(stack, weights, shown)
    for rows in np.split(np.arange(11), [4, 7]):
        expected = by_enumeration(weights, shown.observations[rows], shown.actions[rows])
        for posterior, exact in zip(found, expected, strict=True):
            np.testing.assert_allclose(posterior[rows], exact, atol=1e-4)
