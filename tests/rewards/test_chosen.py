import numpy as np
from gymnasium import spaces

import hgail
from hgail.core.backend import tf
from hgail.core.tensors import join_rows
from hgail.data.masks import choices_of
from hgail.data.tree import map_tree
from hgail.rewards.chosen import ActionEncoder

NUMBERS = spaces.Sequence(spaces.Box(-1, 1, ()), stack=True)


def test_the_critic_sees_which_candidates_were_chosen_and_not_where_they_stood():
    spec = hgail.EnvSpec(NUMBERS, hgail.Subset(99, 2))
    encoder = ActionEncoder(spec.action_space, choices_of(spec))
    few, many = ([[0.1, 0.5, 0.9]] * 2, [[0.9, *[0.0] * 20, 0.1]])
    rows = join_rows(*(map_tree(tf.constant, hgail.padded(NUMBERS, x)) for x in (few, many)))
    actions = tf.constant([[0, 2], [0, 1], [0, 21]])
    first, other, same = encoder(encoder.init(np.random.default_rng(0)), rows, actions)
    assert len(first) == encoder.size and np.abs(first - other).max() > 0.01
    np.testing.assert_allclose(first, same, atol=1e-6)
