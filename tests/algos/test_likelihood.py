import numpy as np
import pytest
from gymnasium import spaces

import hgail
from hgail.algos.likelihood import ascend, log_probs
from hgail.core.adam import init_adam
from hgail.core.normalizer import init_normalizer
from hgail.data.tree import map_tree
from hgail.policies.stack import Stack

SPEC = hgail.EnvSpec(spaces.Discrete(1), spaces.Discrete(3))
POLICY = hgail.Policy(SPEC, hidden=(2,))
EPISODES = hgail.Episodes.of(np.zeros(4, "i"), np.array([0, 0, 1, 2], "i"), [3, 1])
VIEW = hgail.EpisodeView(EPISODES, Stack((POLICY,)), 0, init_normalizer(SPEC), [], None)
UNIFORM = map_tree(np.zeros_like, POLICY.init(np.random.default_rng(0), None))


def test_an_episodes_log_probability_is_the_sum_over_its_steps():
    assert log_probs(VIEW, UNIFORM, EPISODES) == pytest.approx(np.log([1 / 27, 1 / 3]))


def test_the_optimum_gives_each_action_its_weighted_count():
    state = {"policy": UNIFORM, "adam": init_adam(UNIFORM)}
    for _ in range(300):
        state, _ = ascend(VIEW, state, EPISODES, np.array([0.1, 0.7]), 0.05)
    found = np.exp(log_probs(VIEW, state["policy"], EPISODES))
    assert found == pytest.approx([0.2 * 0.2 * 0.1, 0.7], rel=0.01)
