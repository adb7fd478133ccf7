import json

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import example, given, settings
from hypothesis import strategies as st

from hgail.data.choices import Pointer, Subset
from hgail.data.spaces import space_from_json, space_to_json
from hgail.data.spec import EnvSpec
from hgail.errors import InputError
from hgail.runs.task import require_same_spaces

INTEGERS = st.sampled_from([np.int8, np.uint8, np.int32, np.int64])
SHAPES = st.lists(st.integers(1, 3), min_size=1, max_size=2)
FEATURES = st.sampled_from([spaces.Box(-1, 1, (2,)), spaces.Discrete(3, dtype=np.int32)])
LEAVES = st.one_of(
    st.builds(spaces.Discrete, st.integers(1, 9), start=st.integers(0, 3), dtype=INTEGERS),
    st.builds(spaces.MultiDiscrete, SHAPES, dtype=INTEGERS),
    st.builds(spaces.MultiBinary, SHAPES | st.integers(1, 4)),
    st.builds(
        spaces.Box,
        st.just(0),
        st.just(1),
        SHAPES.map(tuple),
        INTEGERS | st.sampled_from([bool, np.float16, np.float32, np.float64]),
    ),
    st.builds(
        spaces.Box,
        st.sampled_from([-np.inf, np.array([-np.inf, -0.1])]),
        st.sampled_from([np.inf, np.array([0.1, 1e30])]),
        st.just((2,)),
        st.just(np.float64),
    ),
    st.builds(spaces.MultiDiscrete, st.just([2, 3]), start=st.just([-1, 4])),
    st.builds(spaces.Text, st.integers(1, 9)),
    st.builds(spaces.Text, st.just(5), min_length=st.integers(0, 2), charset=st.just("bé a")),
    st.builds(spaces.Graph, FEATURES, st.none() | FEATURES),
    st.builds(Pointer, st.integers(1, 9), st.sampled_from([None, "a"])),
    st.builds(Subset, st.integers(3, 9), st.integers(1, 3), st.sampled_from([None, "a"])),
)
KEYS = st.sampled_from(["a", "7", 0, 1, np.int64(2), (0, "b")])
SPACES = st.recursive(
    LEAVES,
    lambda inner: st.one_of(
        st.lists(inner, min_size=1, max_size=2).map(spaces.Tuple),
        st.dictionaries(KEYS, inner, min_size=1).map(lambda parts: spaces.Dict([*parts.items()])),
        inner.map(spaces.Sequence),
        FEATURES.map(lambda item: spaces.Sequence(item, stack=True)),
    ),
    max_leaves=4,
)


@settings(max_examples=200, derandomize=True)
@given(SPACES)
@example(spaces.Discrete(3, dtype=np.int32))
@example(spaces.MultiBinary([4]))
@example(spaces.Dict({0: spaces.Discrete(2), 1: spaces.Discrete(3)}))
def test_a_stored_space_equals_the_original(space):
    stored = space_from_json(json.loads(json.dumps(space_to_json(space), allow_nan=False)))
    assert stored == space
    require_same_spaces(EnvSpec(space, space), "It", EnvSpec(stored, stored), "the run")
    longer = spaces.Tuple([stored, spaces.Discrete(2)])
    with pytest.raises(InputError):
        require_same_spaces(EnvSpec(space, space), "It", EnvSpec(stored, longer), "the run")


def test_ordinary_spaces_keep_the_form_that_stored_runs_have():
    space = spaces.Dict(a=spaces.Discrete(2), b=spaces.MultiBinary(4))
    assert space_to_json(space)["spaces"] == {
        "a": {"type": "Discrete", "n": 2, "start": 0},
        "b": {"type": "MultiBinary", "shape": [4]},
    }
