import json

import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import data_equivalence
from hypothesis import given
from hypothesis import strategies as st

import hgail
from hgail.data import padding
from hgail.data.padding import padded, unpadded
from hgail.data.space_fit import fit_to_spec, infer_spec
from hgail.data.spaces import space_from_json, space_to_json
from hgail.data.tree import concatenate, take

POINT = spaces.Box(-1, 1, (2,))
POINTS = spaces.Sequence(POINT, stack=True)
SPACES = [
    spaces.Text(20, min_length=0, charset="ab é漢"),
    POINTS,
    spaces.Sequence(spaces.Discrete(5, start=1)),
    spaces.Sequence(spaces.Dict(label=spaces.Text(12), place=POINT)),
    spaces.Sequence(spaces.Dict(kind=spaces.Discrete(3), place=POINT), stack=True),
    spaces.Graph(POINT, spaces.Discrete(3)),
    spaces.Graph(spaces.Discrete(3), None),
    spaces.Tuple([spaces.Discrete(2), spaces.Dict(points=POINTS)]),
]


@given(st.sampled_from(SPACES), st.integers(0, 1000))
def test_padding_and_joining_lose_nothing(space, seed):
    space.seed(seed)
    values = [space.sample() for _ in range(4)]
    rows = concatenate([padded(space, values[:1]), padded(space, values[1:])])
    for index, value in enumerate(values):
        assert data_equivalence(unpadded(space, take(rows, index)), value, exact=True)


@pytest.mark.parametrize("space", [*SPACES, hgail.Pointer(3, "a"), hgail.Subset(5, 2)])
def test_a_space_survives_json(space):
    again = space_from_json(json.loads(json.dumps(space_to_json(space))))
    assert again == space and repr(again) == repr(space)


@pytest.mark.parametrize(
    ("count", "capacity"), [(0, 8), (8, 8), (9, 16), (129, 256), (257, 384), (1000, 1024)]
)
def test_the_capacity_is_the_next_of_a_few_sizes(count, capacity):
    rows = padded(POINTS, [np.ones((count, 2))])
    assert rows["items"].shape == (1, capacity, 2) and rows["present"].sum() == count


def test_what_does_not_fit_its_space_is_refused_and_never_cut(monkeypatch):
    with pytest.raises(hgail.InputError, match=r"shape \(3,\) in the place of \(2,\)"):
        padded(POINTS, [np.ones((4, 3))])
    with pytest.raises(hgail.InputError, match="an edge leaves the graph"):
        padded(SPACES[6], [spaces.GraphInstance(np.zeros(2), None, np.array([[0, 2]]))])
    monkeypatch.setattr(padding, "MOST_ITEMS", 10)
    with pytest.raises(hgail.InputError, match="11 items"):
        padded(POINTS, [np.ones((11, 2))])


def test_episodes_of_different_capacities_are_joined_saved_and_fitted(tmp_path):
    space, words = SPACES[2], [(1, 2), (5,) * 20]
    episodes = [{"observations": padded(space, [w, w]), "actions": [len(w) - 1]} for w in words]
    hgail.save_demonstrations(hgail.Demonstrations.from_episodes(episodes), tmp_path / "d.npz")
    demos = hgail.load_demonstrations(tmp_path / "d.npz")
    fitted = fit_to_spec(demos, hgail.EnvSpec(space, hgail.Pointer(20)))
    assert [unpadded(space, take(fitted.following()[0], i)) for i in range(2)] == words
    with pytest.raises(hgail.InputError, match="--env"):
        infer_spec(demos)
    with pytest.raises(hgail.InputError, match="whole numbers"):
        fit_to_spec(demos, hgail.EnvSpec(spaces.Sequence(spaces.Discrete(3)), hgail.Pointer(20)))
