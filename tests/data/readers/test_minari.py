import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete, Tuple

from hgail.data.demonstrations import Demonstrations
from hgail.data.loader import load_demonstrations
from hgail.data.saving import save_demonstrations
from hgail.data.tree import concatenate, stack, take
from hgail.errors import InputError


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("storage", ["hdf5", "arrow", "parquet"])
def test_a_data_set_is_read_as_minari_reads_it(storage, tmp_path, monkeypatch, assert_same):
    minari = pytest.importorskip("minari")
    pytest.importorskip("pyarrow")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    parts = Tuple([Discrete(3), Box(-1, 1, (2, 2)), MultiDiscrete([2, 3])])
    space = Dict(image=Box(0, 255, (32, 32, 3), np.uint8), parts=parts, seed=0)
    episodes = [
        minari.data_collector.EpisodeBuffer(
            observations=stack([space.sample() for _ in range(3)]),
            actions=np.array([1, 0]),
            rewards=[1.0, 2.0],
            terminations=[False, ended],
            truncations=[False, not ended],
        )
        for ended in (True, False)
    ]
    dataset = minari.create_dataset_from_buffers(
        "lab/a-v0", episodes, observation_space=space, action_space=Discrete(2), data_format=storage
    )
    seen = [episode.observations for episode in dataset]

    demos = load_demonstrations("lab/a-v0")
    assert_same(demos.observations, concatenate([take(rows, slice(2)) for rows in seen]))
    assert_same(demos.final_observations, stack([take(rows, 2) for rows in seen]))
    assert demos.terminals.tolist() == [False, True, False, False]
    assert demos.returns.tolist() == [3, 3]
    assert list(load_demonstrations(tmp_path, obs_keys=["image"]).observations) == ["image"]


def test_a_folder_of_several_data_sets_lists_them(tmp_path):
    for name in ("a-v0", "b-v0"):
        save_demonstrations(Demonstrations([0.5], [0], [1]), tmp_path / name)
    with pytest.raises(InputError, match=r"a-v0, .*b-v0"):
        load_demonstrations(tmp_path)


def test_an_id_that_is_not_here_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    with pytest.raises(InputError, match="minari download lab/a-v0"):
        load_demonstrations("lab/a-v0")
