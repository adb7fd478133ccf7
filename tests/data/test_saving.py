from dataclasses import replace

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from hypothesis import given
from hypothesis import strategies as st

from hgail.data.demonstrations import Demonstrations
from hgail.data.loader import load_demonstrations
from hgail.data.saving import save_demonstrations
from hgail.data.spec import EnvSpec
from hgail.data.tree import map_tree, stack
from hgail.errors import InputError

SMALL = Demonstrations([[0.0], [1.0]], [0, 1], [1, 0])

LEAVES = st.builds(
    np.zeros,
    st.sampled_from([(), (1,), (3,), (2, 2, 3)]),
    st.sampled_from([np.float32, np.float64, np.int64, np.uint8, bool]),
)
TREES = st.recursive(
    LEAVES,
    lambda inner: (
        st.tuples(inner, inner)
        | st.dictionaries(st.sampled_from(["a", "0", "é x", "actions"]), inner, min_size=1)
    ),
    max_leaves=3,
)


@st.composite
def demonstrations(draw):
    random = np.random.default_rng(draw(st.integers(0, 99)))
    observation, action = draw(TREES), draw(TREES)
    has_rewards, has_finals = draw(st.booleans()), draw(st.booleans())

    def rows(template, n):
        return map_tree(lambda x: random.uniform(0, 9, (n, *x.shape)).astype(x.dtype), template)

    return Demonstrations.from_episodes(
        {
            "observations": rows(observation, length + has_finals),
            "actions": rows(action, length),
            "rewards": random.normal(size=length) if has_rewards else None,
            "terminal": draw(st.sampled_from([None, True, False])),
        }
        for length in draw(st.lists(st.integers(1, 4), min_size=1, max_size=3))
    )


@pytest.mark.parametrize("name", ["demos.npz", "demos-v0"])
@given(demos=demonstrations())
def test_what_is_saved_is_read_back_exactly(demos, name, tmp_path_factory, assert_same):
    loaded = load_demonstrations(save_demonstrations(demos, tmp_path_factory.mktemp("s") / name))
    assert loaded.arrays().keys() == demos.arrays().keys()
    for field, tree in demos.arrays().items():
        assert_same(getattr(loaded, field), tree)
    assert loaded.digest == demos.digest


@pytest.mark.parametrize("declared", [True, False])
def test_minari_itself_loads_what_is_saved(declared, tmp_path, monkeypatch, assert_same):
    minari = pytest.importorskip("minari")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    parts = Tuple([Discrete(3, start=1), MultiBinary(2), MultiDiscrete([2, 3])])
    space = Dict(image=Box(0, 255, (32, 32, 3), np.uint8), parts=parts, seed=0)
    observations = stack([space.sample() for _ in range(3)])
    episode = {"observations": observations, "actions": [[0.5], [1.0]], "rewards": [1.0, 2.0]}
    demos = Demonstrations.from_episodes([episode | {"terminal": t} for t in (True, False)])
    spec = EnvSpec(space, Box(-np.inf, 1, (1,))) if declared else None
    save_demonstrations(demos, tmp_path / "lab" / "demos-v2", spec)

    dataset = minari.load_dataset("lab/demos-v2")
    assert (dataset.spec.dataset_id, dataset.total_steps) == ("lab/demos-v2", 4)
    assert not declared or dataset.observation_space == space
    assert_same(dataset[1].observations, observations)
    assert dataset[0].terminations.tolist() == dataset[1].truncations.tolist() == [False, True]
    assert load_demonstrations("lab/demos-v2").digest == demos.digest


@pytest.mark.parametrize("name", ["demos.npz", "demos"])
def test_nothing_is_replaced_unless_asked(name, tmp_path):
    path = save_demonstrations(SMALL, tmp_path / name)
    other = replace(SMALL, actions=[1, 1])
    with pytest.raises(InputError, match="already exists"):
        save_demonstrations(other, path)
    assert load_demonstrations(path).digest == SMALL.digest
    save_demonstrations(other, path, overwrite=True)
    assert load_demonstrations(path).digest == other.digest
    assert list(tmp_path.iterdir()) == [path]


def test_a_folder_of_other_things_is_never_replaced(tmp_path):
    with pytest.raises(InputError, match="not a Minari data set"):
        save_demonstrations(SMALL, tmp_path, overwrite=True)


def test_an_unknown_extension_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"ends in \.npz"):
        save_demonstrations(SMALL, tmp_path / "demos.csv")


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    path = save_demonstrations(SMALL, tmp_path / "demos.npz")

    def fill_the_disk(file, **arrays):
        file.write(b"PK")
        raise OSError("No space left on device")

    monkeypatch.setattr(np, "savez", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        save_demonstrations(SMALL, path, overwrite=True)
    assert load_demonstrations(path).digest == SMALL.digest
    assert list(tmp_path.iterdir()) == [path]
