import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hgail.algos.replay_buffer import draw, recall, remember, size_of


def rows(rewards):
    return {"rewards": np.asarray(rewards, np.float32)}


@given(st.lists(st.integers(1, 30), min_size=1, max_size=30), st.integers(1, 100))
def test_it_holds_the_latest_rows_in_order(sizes, most):
    replay, added = [], 0
    for size in sizes:
        replay = remember(replay, rows(range(added, added + size)), most)
        added += size
    latest = np.arange(added)[-most:]
    assert size_of(replay) == len(latest)
    numbers = np.arange(len(latest))[::-1] - 1
    np.testing.assert_array_equal(recall(replay, numbers)["rewards"], latest[numbers])


def test_a_quarter_of_each_minibatch_is_rewarded():
    rewards = np.full(10_000, -1.0)
    rewards[[7, 9000]] = 0.0
    numbers = draw([rows(rewards)], np.random.default_rng(0), (50, 32), 0.25)
    assert set(numbers[:, :8].ravel()) == {7, 9000}
    assert np.isin(numbers[:, 8:], [7, 9000]).mean() < 0.01


def test_equal_rewards_are_drawn_uniformly():
    numbers = draw([rows([0.1] * 4)], np.random.default_rng(0), (1000, 4), 1.0)
    np.testing.assert_allclose(np.bincount(numbers.ravel()) / 4000, 0.25, atol=0.03)


def test_sequences_of_different_capacities_are_recalled_together():
    def text(capacity):
        ones = np.ones((1, capacity), np.int32)
        return rows([0]) | {"text": {"items": ones, "present": ones}}

    replay = remember(remember([], text(8), 2), text(16), 2)
    assert recall(replay, np.array([1, 0]))["text"]["present"].sum(1).tolist() == [16, 8]
