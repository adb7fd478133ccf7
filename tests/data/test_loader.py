import pickle
import zipfile

import h5py
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from hypothesis import given
from hypothesis import strategies as st

from hgail.data.loader import load_demonstrations
from hgail.data.space_fit import fit_to_spec, infer_spec
from hgail.data.spec import EnvSpec
from hgail.errors import InputError

PLAIN = {"observations": np.eye(3), "actions": [0, 1, 0], "episode_starts": [1, 0, 1]}


@pytest.mark.parametrize(
    ("name", "episodes", "steps", "mean_return", "horizon", "endings"),
    [
        ("imitation-rollouts/cartpole.npz", 57, 26_964, 473.05, 500, 42),
        ("imitation-rollouts/pendulum.npz", 56, 11_200, -189.40, 200, 0),
        ("sb2-expert/expert_cartpole.npz", 100, 49_527, 495.27, 500, 1),
        ("cs285-mujoco/hopper.npz", 2, 2_000, 3717.51, 1000, 0),
        ("cs285-mujoco/halfcheetah.npz", 2, 2_000, 4034.80, 1000, 0),
        ("minari-door-human", 25, 6_729, 802.81, 200, 0),
        ("flat-hdf5/pendulum.h5", 500, 99_500, -180.48, 200, 0),
        ("imitation-arrow/final.npz", 20, 3_715, 185.75, 500, 20),
        ("robot-reach/dataset.hdf5", 50, 2_325, None, 500, 0),
        ("four-rooms/expert_traj.h5", 300, 15_000, None, None, 0),
        ("opposite-circles/expert_traj.h5", 100, 11_900, None, None, 0),
        ("mountaincar-human/demos.npz", 20, 2_254, None, 200, 20),
    ],
)
def test_public_files(data, name, episodes, steps, mean_return, horizon, endings):
    if "arrow" in name:
        pytest.importorskip("pyarrow")
    demos = load_demonstrations(data / name)
    assert (demos.n_episodes, demos.n_steps) == (episodes, steps)
    assert demos.mean_return == pytest.approx(mean_return, abs=0.005)
    spec = infer_spec(demos)
    fitted = fit_to_spec(demos, EnvSpec(spec.observation_space, spec.action_space, horizon))
    assert fitted.terminals.sum() == endings


def test_four_rooms_has_positions_and_no_goal_labels(data):
    demos = load_demonstrations(data / "four-rooms/expert_traj.h5")
    assert infer_spec(demos) == EnvSpec(Box(-np.inf, np.inf, (2,)), Discrete(4))
    following, known = demos.following()
    moves = np.array([[0, 1], [0, -1], [-1, 0], [1, 0]])[demos.actions]
    np.testing.assert_array_equal((following - demos.observations)[known], moves[known])


def test_the_content_chooses_the_reader(tmp_path, write_hdf5):
    assert load_demonstrations(write_hdf5(tmp_path / "a.npz", PLAIN)).format == "hdf5"


def test_files_are_joined_and_keep_their_own_flags(tmp_path, write_hdf5):
    np.savez(tmp_path / "a.npz", **PLAIN, rewards=[1, 1, 1], terminals=[0, 1, 0])
    demos = load_demonstrations([tmp_path / "a.npz", write_hdf5(tmp_path / "b.h5", PLAIN)])
    assert (demos.format, demos.lengths.tolist(), demos.rewards) == ("npz+hdf5", [2, 1, 2, 1], None)
    fitted = fit_to_spec(demos, EnvSpec(Box(0, 1, (3,)), Discrete(2), horizon=9))
    assert fitted.terminals[fitted.last_steps].tolist() == [True, False, True, True]


def test_files_that_differ_are_both_named(tmp_path):
    np.savez(tmp_path / "a.npz", **PLAIN)
    np.savez(tmp_path / "b.npz", **PLAIN | {"observations": np.ones((3, 2))})
    with pytest.raises(InputError, match=r"a.npz has shape \(3,\), but .*b.npz has shape \(2,\)"):
        load_demonstrations([tmp_path / "a.npz", tmp_path / "b.npz"])


class Trap:
    """Creates a file if it is ever unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_nothing_is_unpickled(tmp_path):
    trap = Trap(tmp_path / "ran")
    (tmp_path / "new.dat").write_bytes(pickle.dumps(trap))
    (tmp_path / "old.pkl").write_bytes(pickle.dumps(trap, protocol=0))
    np.savez(tmp_path / "objects.npz", **PLAIN | {"actions": [trap] * 3})
    for name in ("new.dat", "old.pkl", "objects.npz"):
        with pytest.raises(InputError, match=r"pickle.*numpy\.savez"):
            load_demonstrations(tmp_path / name)
    np.savez(tmp_path / "unused.npz", **PLAIN, infos=[trap] * 3)
    assert load_demonstrations(tmp_path / "unused.npz").n_steps == 3
    assert not trap.path.exists()


@pytest.mark.parametrize(
    ("arrays", "options", "message"),
    [
        ({"x": [1]}, {}, "no known layout. It holds x"),
        ({"observations": [1], "actions": [1]}, {}, "where the episodes start"),
        (PLAIN | {"format_version": 2}, {}, "Upgrade"),
        (PLAIN | {"actions": [0, np.nan, 0]}, {}, "a.npz: actions holds NaN"),
        (PLAIN, {"split": "train"}, "--split is for"),
        (PLAIN, {"obs_keys": ["a"]}, "no names"),
    ],
)
def test_bad_contents_are_refused(arrays, options, message, tmp_path):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(InputError, match=message):
        load_demonstrations(tmp_path / "a.npz", **options)


def test_missing_and_empty_files(tmp_path):
    (tmp_path / "empty").touch()
    for name, message in ("none.npz", "No such"), ("empty", "is empty"), ("", "name them"):
        with pytest.raises(InputError, match=message):
            load_demonstrations(tmp_path / name)


def test_a_small_file_that_declares_huge_arrays_is_refused(tmp_path, write_hdf5):
    with h5py.File(write_hdf5(tmp_path / "a.h5", {"terminals": [1]}), "a") as file:
        file.create_dataset("observations", (10**7, 10**5), "f4", chunks=(1, 100))
    np.savez(tmp_path / "a.npz", terminals=[1])
    with zipfile.ZipFile(tmp_path / "a.npz", "a") as file, file.open("obs.npy", "w") as member:
        header = {"descr": "<f4", "fortran_order": False, "shape": (10**7, 10**5)}
        np.lib.format.write_array_header_1_0(member, header)
    for name in ("a.h5", "a.npz"):
        with pytest.raises(InputError, match=r"4,000\.0 GB, and the limit is 4 GB"):
            load_demonstrations(tmp_path / name)


@pytest.fixture(scope="module")
def whole_files(tmp_path_factory, write_hdf5):
    folder = tmp_path_factory.mktemp("whole")
    np.savez(folder / "a.npz", **PLAIN)
    return [folder / "a.npz", write_hdf5(folder / "a.h5", PLAIN)]


@given(share=st.floats(0, 0.999))
def test_a_file_cut_anywhere_is_refused(whole_files, share):
    for path in whole_files:
        content = path.read_bytes()
        path.with_name("cut").write_bytes(content[: int(share * len(content))])
        with pytest.raises(InputError, match="cut"):
            load_demonstrations(path.with_name("cut"))
