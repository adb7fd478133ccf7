import numpy as np
import pytest
from gymnasium import spaces

from hgail import padded
from hgail.rewards.fingerprints import Fingerprinter

SPACES = [
    spaces.Box(-1, 1, (40,)),
    spaces.Box(0, 255, (8, 8, 3), np.uint8),
    spaces.MultiDiscrete([1000] * 3, start=[-500] * 3),
    spaces.Text(30, min_length=5),
    spaces.Tuple((spaces.MultiBinary(30), spaces.Sequence(spaces.Box(0, 1, (2,))))),
    spaces.Dict(graph=spaces.Graph(spaces.Box(0, 1, (3,)), spaces.Discrete(4))),
]


def fingerprints(space, observations, keys=None, bins=10):
    chosen = np.ones(len(observations), bool)
    return Fingerprinter(space, keys, bins)(padded(space, observations), chosen).tolist()


@pytest.mark.parametrize("space", SPACES, ids=lambda space: type(space).__name__)
def test_they_tell_observations_apart_whatever_they_are_padded_with(space):
    space.seed(0)
    observations = [space.sample() for _ in range(30)]
    together = fingerprints(space, observations)
    assert len(set(together)) == 30
    assert together == [fingerprints(space, [x])[0] for x in observations]


def test_order_and_length_count():
    tokens = spaces.Sequence(spaces.Discrete(3))
    assert len(set(fingerprints(tokens, [(1, 2), (2, 1), (1, 2, 0), (0,), ()]))) == 5


def test_real_numbers_in_one_cell_are_one_state():
    a, b, c = fingerprints(spaces.Box(0, 100, (1,)), [[26], [49], [51]], bins=4)
    assert a == b != c


def test_only_the_named_entries_count_and_by_default_the_state():
    space = spaces.Dict(state=spaces.Discrete(2), clock=spaces.Discrete(9))
    observations = [{"state": 0, "clock": 0}, {"state": 0, "clock": 1}, {"state": 1, "clock": 1}]
    a, b, c = fingerprints(space, observations)
    assert a == b != c
    a, b, c = fingerprints(space, observations, ["clock"])
    assert a != b == c
