import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hgail import Batch
from hgail.sampling.episodes import first_episode_stats, quotas, tally, whole_episodes


def random_batches(seed, length, n):
    """Endless batches, and the list to which each slot's finished episodes' rewards are added."""
    rng, finished = np.random.default_rng(seed), [[] for _ in range(n)]

    def batches():
        under_way = [[] for _ in range(n)]
        while True:
            rewards = rng.integers(-5, 6, (length, n)).astype("f")
            ended, valid = rng.random((length, n)) < 0.3, rng.random((length, n)) < 0.9
            ended &= valid
            steps = np.zeros((length, n), int)
            for t, slot in zip(*np.nonzero(valid), strict=True):
                steps[t, slot] = len(under_way[slot])
                under_way[slot].append(rewards[t, slot])
                if ended[t, slot]:
                    finished[slot].append(under_way[slot])
                    under_way[slot] = []
            yield Batch(
                None,
                None,
                None,
                rewards,
                None,
                ended,
                ended & False,
                valid,
                steps,
                info={"x": rewards},
            )

    return batches(), finished


@given(st.integers(0, 999), st.integers(1, 6), st.integers(1, 4))
def test_totals_across_batches_are_those_of_the_episodes(seed, length, n):
    (batches, finished), so_far, found = (
        random_batches(seed, length, n),
        None,
        [[] for _ in range(n)],
    )
    for _ in range(6):
        so_far, endings = tally(so_far, next(batches))
        for slot, *totals in zip(*endings[:3], endings.info["x"], strict=True):
            found[slot].append(totals)
    assert found == [[[sum(e), len(e), max(e)] for e in episodes] for episodes in finished]


@given(st.integers(0, 999), st.integers(1, 9), st.integers(1, 4))
def test_each_environment_gives_its_first_episodes_however_long_they_are(seed, episodes, n):
    wanted = quotas(episodes, n)
    assert wanted.sum() == episodes
    assert np.ptp(wanted) <= 1
    batches, finished = random_batches(seed, 3, n)
    whole = [episode.rewards.tolist() for _, episode in whole_episodes(batches, wanted)]
    firsts = [episode for slot in range(n) for episode in finished[slot][: wanted[slot]]]
    assert sorted(whole) == sorted(firsts)
    returns = first_episode_stats(random_batches(seed, 3, n)[0], wanted).returns
    assert sorted(returns) == sorted(map(sum, firsts))
