import numpy as np

from hgail.hierarchy.episode_view import ended_episodes
from hgail.rewards.handler import Mix
from hgail.rewards.source import Reward
from tests.toys import batch_of, column


def collect(under_way, steps, ends, rewards, **fields):
    batch = batch_of(
        3,
        steps=column(steps, "i"),
        terminated=column(ends, bool),
        rewards=column(rewards),
        **fields,
    )
    mix = Mix({"environment": Reward(batch.rewards, 0.0)}, {"environment": 2.0}, None)
    return ended_episodes(under_way, batch, mix)[:2]


def test_an_episode_is_handed_over_whole_by_the_batch_in_which_it_ends():
    under_way, first = collect(None, [0, 0, 1], [1, 0, 0], [-1, 1, 2])
    _, second = collect(under_way, [2, 0, 1], [1, 0, 0], [4, 0, 0])
    assert (first.lengths.tolist(), first.successes.tolist()) == ([1], [False])
    assert (second.returns.tolist(), second.successes.tolist()) == ([14], [True])
    np.testing.assert_allclose(second.steps["observations"][:, 0], [0.1, 0.2, 0])


def test_an_episode_that_lacks_its_beginning_or_its_end_is_dropped():
    under_way, late = collect(None, [5, 0, 1], [1, 0, 0], [1, 8, 8])
    _, resumed = collect(under_way, [0, 1, 2], [0, 0, 1], [0, 0, 1])
    assert (late.lengths.tolist(), resumed.returns.tolist()) == ([], [2])


def test_the_environment_has_the_last_word_on_success():
    info = {"is_success": column([0, np.nan, 1])}
    _, ended = collect(None, [0, 0, 1], [1, 0, 1], [1, -1, -1], info=info)
    assert ended.successes.tolist() == [False, True]
