"""The same episodes, written in each layout as its makers do, must be read as the same arrays."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hgail.data.loader import load_demonstrations
from hgail.errors import InputError


class Recording:
    def __init__(self, lengths):
        random = np.random.default_rng(0)
        self.lengths = np.array(lengths)
        # Odd eighths are exact in text and in float32, and never zero like padding.
        self.seen = [random.integers(-400, 400, (n + 1, 3)) / 4 + 1 / 8 for n in lengths]
        self.acted = [random.integers(-400, 400, (n, 2)) / 4 + 1 / 8 for n in lengths]
        self.observations = np.concatenate([seen[:-1] for seen in self.seen])
        self.following = np.concatenate([seen[1:] for seen in self.seen])
        self.actions = np.concatenate(self.acted)
        self.starts = np.concatenate([np.arange(n) == 0 for n in lengths])
        self.ends = np.roll(self.starts, -1)
        self.steps = {"observations": self.observations, "actions": self.actions}

    def padded(self, rows):
        result = np.zeros((len(self.lengths), self.lengths.max() + 1, rows.shape[1]))
        result[np.arange(result.shape[1]) < self.lengths[:, None]] = rows
        return result

    def groups(self, observations, actions):
        arrays = {observations.format(i): seen[:-1] for i, seen in enumerate(self.seen)}
        return arrays | {actions.format(i): acted for i, acted in enumerate(self.acted)}

    def padded_steps(self):
        return {name: self.padded(rows) for name, rows in self.steps.items()}

    def ngsim(self):
        """Each row holds the action that led to it."""
        tracks = np.zeros((len(self.lengths), self.lengths.max() + 2, 5))
        for track, seen, acted in zip(tracks, self.seen, self.acted, strict=True):
            track[: len(seen), [0, 2, 3]], track[1 : len(seen), [1, 4]] = seen, acted
        return {"1": tracks}


FEATURES = ["a", "accel", "b", "c", "turn_rate_global"]
LAYOUTS = {
    "stable-baselines": lambda r: {
        "obs": r.observations,
        "actions": r.actions,
        "episode_starts": r.starts,
        "episode_returns": r.lengths,
    },
    "imitation": lambda r: {
        "obs": np.concatenate(r.seen),
        "acts": r.actions,
        "indices": r.lengths.cumsum()[:-1],
    },
    "d4rl": lambda r: (
        r.steps
        | {
            "terminals": r.ends & (r.actions[:, 0] > 0),
            "timeouts": r.ends & (r.actions[:, 0] < 0),
        }
    ),
    "d4rl without timeouts": lambda r: (
        r.steps | {"terminals": np.zeros_like(r.ends), "next_observations": r.following}
    ),
    "d3rlpy": lambda r: r.steps | {"episode_terminals": r.ends.astype("f4")},
    "sisl-hgail": lambda r: r.steps | {"timesteps": r.lengths},
    "padded": Recording.padded_steps,
    "padded with timesteps": lambda r: r.padded_steps() | {"timesteps": r.lengths},
    "robomimic": lambda r: r.groups("data/demo_{}/obs", "data/demo_{}/actions"),
    "directed-info-gail": lambda r: r.groups("expert_traj/{}/state", "expert_traj/{}/action"),
    "ngsim": Recording.ngsim,
}
# More than ten episodes, at times, so that names sort differently as text and as numbers.
RECORDINGS = st.builds(
    lambda lengths, repeats: Recording(lengths * repeats),
    st.lists(st.integers(1, 5), min_size=1, max_size=4),
    st.sampled_from([1, 6]),
)


def assert_read(path, recording, format):
    demos = load_demonstrations(path)
    assert demos.format == format
    np.testing.assert_array_equal(demos.lengths, recording.lengths)
    np.testing.assert_array_equal(demos.observations, recording.observations)
    np.testing.assert_array_equal(demos.actions, recording.actions)
    if demos.final_observations is not None:
        np.testing.assert_array_equal(demos.following()[0], recording.following)
    return demos


@pytest.mark.parametrize("layout", LAYOUTS)
@settings(max_examples=10)
@given(recording=RECORDINGS)
def test_archives(layout, recording, tmp_path_factory, write_hdf5):
    path = tmp_path_factory.mktemp("layout") / "demos"
    write_hdf5(path, LAYOUTS[layout](recording), feature_names=FEATURES)
    assert_read(path, recording, layout.split()[0])


@given(recording=RECORDINGS, style=st.sampled_from([",.", ";,", "\t.", " ."]), seed=st.integers(0))
def test_csv(recording, style, seed, tmp_path_factory):
    names = ["obs_0", "obs_1", "obs_2", "action_0", "action_1"]
    table = pd.DataFrame(np.hstack([recording.observations, recording.actions]), columns=names)
    table["episode"] = recording.starts.cumsum()
    table = table[np.random.default_rng(seed).permutation(table.columns)]
    path = tmp_path_factory.mktemp("csv") / "demos"
    table.to_csv(path, sep=style[0], decimal=style[1], index=False, float_format="%.4f")
    assert_read(path, recording, "csv")


@settings(max_examples=10)
@given(recording=RECORDINGS)
def test_arrow(recording, tmp_path_factory):
    arrow = pytest.importorskip("pyarrow")
    columns = {"obs": recording.seen, "acts": recording.acted}
    table = arrow.table({name: [x.tolist() for x in parts] for name, parts in columns.items()})
    folder = tmp_path_factory.mktemp("arrow")
    for name, shard in ("b", table[:1]), ("a", table[1:]):
        with arrow.ipc.new_stream(str(folder / name), table.schema) as stream:
            stream.write(shard)
    (folder / "state.json").write_text('{"_data_files": [{"filename": "b"}, {"filename": "a"}]}')
    assert assert_read(folder, recording, "imitation-arrow").final_observations is not None


def test_d4rl_tells_endings_from_time_limits_and_an_unfinished_tail(tmp_path, write_hdf5):
    flags = {"terminals": [0, 1, 0, 0, 0], "timeouts": [0, 0, 0, 1, 0]}
    demos = load_demonstrations(write_hdf5(tmp_path / "a", {"observations": np.eye(5), **flags}))
    assert demos.lengths.tolist() == [2, 2, 1]
    assert demos.terminals[demos.last_steps].tolist() == [True, False, False]


def test_images_with_flags_are_steps_and_not_padded_episodes(tmp_path):
    images = np.ones((4, 4, 4), np.uint8)
    np.savez(tmp_path / "a.npz", observations=images, actions=np.eye(4), terminals=[0, 1, 0, 1])
    assert load_demonstrations(tmp_path / "a.npz").observations.shape == (4, 4, 4)


def test_timesteps_decide_over_zeros_and_are_checked(tmp_path, write_hdf5):
    arrays = {"observations": np.zeros((2, 3, 1)), "actions": np.zeros((2, 3, 1))}
    demos = load_demonstrations(write_hdf5(tmp_path / "a", arrays | {"timesteps": [3, 1]}))
    assert demos.lengths.tolist() == [3, 1]
    with pytest.raises(InputError, match="timesteps holds 4"):
        load_demonstrations(write_hdf5(tmp_path / "a", arrays | {"timesteps": [3, 4]}))


def test_robomimic_splits_and_keys(tmp_path, write_hdf5, monkeypatch):
    arrays = {"mask/valid": np.array([b"demo_1"])}
    for i in range(2):
        arrays[f"data/demo_{i}/actions"] = np.full((2, 1), i + 0.5)
        arrays[f"data/demo_{i}/obs/actions"] = np.zeros((2, 1))
        arrays[f"data/demo_{i}/obs/image"] = np.zeros((2, 64, 64, 3), np.uint8)
    path = write_hdf5(tmp_path / "a", arrays)
    demos = load_demonstrations(path, split="valid")
    assert demos.actions.tolist() == [[1.5], [1.5]]
    assert demos.observations["image"].dtype == np.uint8
    with pytest.raises(InputError, match=r"no split 'test'.*valid"):
        load_demonstrations(path, split="test")
    with pytest.raises(InputError, match="no observation 'depth', only actions, image"):
        load_demonstrations(path, obs_keys=["depth"])

    monkeypatch.setenv("HGAIL_MAX_DEMO_GB", "1e-5")  # Room for all but the images.
    assert list(load_demonstrations(path, obs_keys=["actions"]).observations) == ["actions"]
    with pytest.raises(InputError, match="limit"):
        load_demonstrations(path)


def test_ngsim_periods_and_features(tmp_path, write_hdf5):
    first = np.zeros((2, 3, 5))  # Its second vehicle is all padding.
    first[0, :2] = [1, 2, 3, 4, 5]
    path = write_hdf5(tmp_path / "a", {"1": first, "2": np.ones((1, 4, 5))}, feature_names=FEATURES)
    assert load_demonstrations(path).lengths.tolist() == [1, 3]
    chosen = load_demonstrations(path, split="1", obs_columns=["c", "a"])
    assert chosen.observations.tolist() == [[4, 1]]
    with pytest.raises(InputError, match="no feature 'jerk'"):
        load_demonstrations(path, action_columns=["jerk"])


def test_padded_arrays_go_by_the_same_names_as_flat_ones(tmp_path):
    steps = np.ones((2, 3, 1))
    np.savez(tmp_path / "a.npz", observations=steps, acts=2 * steps, rews=steps[..., 0])
    demos = load_demonstrations(tmp_path / "a.npz")
    assert (demos.actions.tolist(), demos.mean_return) == ([[2]] * 6, 3)


@pytest.mark.parametrize("name", ["episode_starts", "dones", "truncations"])
def test_a_vector_environments_steps_do_not_pass_for_padded_episodes(tmp_path, name):
    arrays = {"observations": np.ones((4, 2, 3)), "actions": np.ones((4, 2, 1))}
    np.savez(tmp_path / "a.npz", **arrays, **{name: [[0, 0], [1, 1], [0, 0], [0, 0]]})
    with pytest.raises(InputError, match=r"\[steps, environments"):
        load_demonstrations(tmp_path / "a.npz")
