import numpy as np
import pytest

from hgail.data.demonstrations import Demonstrations
from hgail.errors import InputError

GOOD = {
    "observations": [[0.0], [1.0], [2.0], [3.0], [4.0]],
    "actions": [0, 1, 0, 1, 1],
    "episode_starts": [1, 0, 0, 1, 0],
    "rewards": [1, 2, 3, 4, 6],
}


def test_counts_and_returns():
    demos = Demonstrations(**GOOD)
    assert (demos.n_episodes, demos.n_steps, demos.mean_return) == (2, 5, 8)
    assert demos.lengths.tolist() == [3, 2]
    assert demos.returns.tolist() == [6, 10]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"observations": [[0], [1], [np.nan], [3], [4]]}, "observations holds NaN in row 2"),
        ({"observations": {"a": [0, 1, 2, 3, -np.inf]}}, "observations/a holds -inf in row 4"),
        ({"observations": {"a": [0] * 5, "b": [0] * 4}}, "observations/b has 4 rows"),
        ({"observations": [[0], [1, 2], [2], [3], [4]]}, "differ in shape"),
        ({"observations": []}, "empty"),
        ({"observations": None}, "missing"),
        ({"actions": [0, 1]}, "actions has 2 rows, but observations has 5"),
        ({"actions": list("abcde")}, "must hold numbers"),
        ({"rewards": [1e300] * 5}, "float32"),
        ({"rewards": np.ones((5, 2))}, "one number per row"),
        ({"episode_starts": [0, 0, 1, 0, 1]}, "first row"),
        ({"episode_starts": [0, 3]}, "true or false"),
        ({"terminals": [0, 1, 0, 0, 0]}, "row 1"),
        ({"final_observations": [[9.0]]}, "1 rows"),
        ({"final_observations": np.ones((2, 3))}, r"shape \(3,\)"),
    ],
)
def test_bad_arrays_are_refused_by_name(change, message):
    with pytest.raises(InputError, match=message):
        Demonstrations(**GOOD | change)


def test_following_never_crosses_into_the_next_episode():
    following, known = Demonstrations(**GOOD).following()
    assert following[:, 0].tolist() == [1, 2, 2, 4, 4]
    assert known.tolist() == [True, True, False, True, False]
    following, known = Demonstrations(**GOOD, final_observations=[[7.0], [8.0]]).following()
    assert following[:, 0].tolist() == [1, 2, 7, 4, 8]
    assert known.all()


def test_first_keeps_whole_episodes():
    demos = Demonstrations(**GOOD, final_observations=[[7.0], [8.0]])
    assert demos.first(1).returns.tolist() == [6]
    assert demos.first(1).final_observations.tolist() == [[7]]
    assert demos.first(9).n_steps == 5


def test_the_digest_follows_the_content_alone():
    digest = Demonstrations(**GOOD).digest
    assert Demonstrations(**GOOD, source="elsewhere", format="csv").digest == digest
    assert Demonstrations(**GOOD | {"actions": [0, 1, 0, 1, 0]}).digest != digest
    assert Demonstrations(**GOOD | {"episode_starts": [1, 0, 1, 0, 0]}).digest != digest


def test_episodes_as_a_gymnasium_loop_records_them():
    steps = [{"position": [i, 0.0]} for i in range(5)]
    demos = Demonstrations.from_episodes(
        [
            {"observations": steps[:3], "actions": [0, 1], "terminal": True},
            {"observations": steps[3:], "actions": [1], "terminal": False},
        ]
    )
    assert demos.observations["position"][:, 0].tolist() == [0, 1, 3]
    assert demos.final_observations["position"][:, 0].tolist() == [2, 4]
    assert demos.terminals.tolist() == [False, True, False]
    assert demos.mean_return is None


def test_a_bad_episode_is_named():
    episodes = [{"observations": [1], "actions": [0]}, {"observations": [1], "actions": [0, 0]}]
    with pytest.raises(InputError, match="episode 1: actions has 2 rows"):
        Demonstrations.from_episodes(episodes)
