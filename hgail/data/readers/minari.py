"""Minari's data sets, stored as HDF5, Arrow or Parquet, read without the `minari` package."""

import json
import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hgail.data.demonstrations import Demonstrations
from hgail.data.limits import check_size
from hgail.data.readers.archive import Archive, Stored, in_natural_order, read_all
from hgail.data.readers.arrow import read_tables, to_numpy
from hgail.data.readers.selection import Selection, listing
from hgail.data.tree import Tree, leaves, take
from hgail.errors import InputError

MAIN_FILE = "main_data.hdf5"
METADATA_FILE = "metadata.json"
# Minari requires rewards and final observations. This key lists those that hgail had to fill in.
PLACEHOLDERS = "hgail_placeholders"
ANNOTATIONS = "hgail_annotations"  # What Minari has no place for, such as the names of columns.
FIELDS = ["observations", "actions", "rewards", "terminations", "truncations"]


def root() -> Path:
    """The folder in which Minari stores data sets by id."""
    return Path(os.environ.get("MINARI_DATASETS_PATH", "~/.minari/datasets")).expanduser()


def find(folder: Path) -> Path | None:
    """The `data` folder of the one data set at or below `folder`."""
    for pattern in ("", *("*/" * depth + "data/" for depth in range(5))):
        files = (folder.glob(pattern + name) for name in (MAIN_FILE, METADATA_FILE))
        found = sorted({file.parent for matches in files for file in matches})
        if len(found) > 1:
            names = listing(str(data.parent) for data in found)
            raise InputError(f"There are several Minari data sets here. Name one of: {names}.")
        if found:
            return found[0]
    return None


def matches(archive: Archive) -> bool:
    return any(
        name.startswith("episode_") and archive.children(name) for name in archive.children()
    )


def read(archive: Archive, selection: Selection, folder: Path) -> Demonstrations:
    """Read a data set stored as HDF5, whose metadata is in `folder`."""
    metadata = _metadata(folder)
    episodes = []
    for name in in_natural_order(n for n in archive.children() if n.startswith("episode_")):
        episode = {field: archive.tree(f"{name}/{field}") for field in FIELDS}
        episodes.append(_decode_episode(episode, metadata, _stored_leaf, selection))
    return _join_episodes(read_all(episodes), metadata)


def read_folders(folder: Path, selection: Selection) -> Demonstrations:
    """Read a data set stored as Arrow or Parquet, with one numbered folder per episode."""
    metadata = _metadata(folder)
    if metadata.get("data_format") not in ("arrow", "parquet"):
        raise InputError(f"{folder / MAIN_FILE} is missing.")
    return _join_episodes(list(_table_episodes(folder, metadata, selection)), metadata)


def _table_episodes(
    folder: Path, metadata: dict[str, Any], selection: Selection
) -> Iterator[dict[str, Tree]]:
    total = 0
    for index in range(metadata["total_episodes"]):
        (table,) = read_tables((folder / str(index)).glob("part-0.*"), FIELDS)
        columns = {name: to_numpy(name, table[name].combine_chunks()) for name in FIELDS}
        episode = _decode_episode(columns, metadata, _table_leaf, selection)
        total += sum(array.nbytes for array in leaves(episode))
        check_size(total)
        # The other columns are padded to the length of the observations.
        yield take(episode, slice(-1)) | {"observations": episode["observations"]}


def _metadata(folder: Path) -> dict[str, Any]:
    file = folder / METADATA_FILE
    metadata = json.loads(file.read_bytes()) if file.is_file() else {}
    spaces = ("observation_space", "action_space")
    return metadata | {key: json.loads(metadata.get(key, "{}")) for key in spaces}


def _decode_episode(
    episode: dict[str, Tree], metadata: dict[str, Any], leaf: Callable, selection: Selection
) -> dict[str, Tree]:
    observations = _map_shapes(leaf, episode["observations"], metadata["observation_space"])
    actions = _map_shapes(leaf, episode["actions"], metadata["action_space"])
    return episode | {"observations": selection.observations(observations), "actions": actions}


def _map_shapes(leaf: Callable, tree: Tree, space: dict[str, Any]) -> Tree:
    """Apply `leaf(array, shape)` to each array whose space, in Minari's JSON, has a shape."""
    match space.get("type"):
        case "Dict":
            return {key: _map_shapes(leaf, tree[key], space["subspaces"][key]) for key in tree}
        case "Tuple":
            parts = tree.values() if isinstance(tree, dict) else tree
            return tuple(map(partial(_map_shapes, leaf), parts, space["subspaces"], strict=True))
        case "Box":
            return leaf(tree, tuple(space["shape"]))
        case "MultiDiscrete":
            return leaf(tree, np.shape(space["nvec"]))
        case "MultiBinary":
            return leaf(tree, tuple(np.atleast_1d(space["n"])))
    return tree


def _stored_leaf(array: Stored, shape: tuple[int, ...]) -> Stored:
    if len(array.shape) > 2 or len(shape) < 2:
        return array
    return Stored((array.shape[0], *shape), 1, lambda: _decode_images(array.read(), shape))


def _table_leaf(array: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return (
        _decode_images(array, shape) if array.dtype == object else array.reshape(len(array), *shape)
    )


def _decode_images(frames: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Decode one JPEG per row to a uint8 array `[T, *shape]`."""
    from imageio.v3 import imread

    check_size(len(frames) * int(np.prod(shape)))
    return np.stack([imread(bytes(frame), plugin="pillow").reshape(shape) for frame in frames])


def _join_episodes(episodes: list[dict[str, Tree]], metadata: dict[str, Any]) -> Demonstrations:
    placeholders = metadata.get(PLACEHOLDERS, [])
    for episode in episodes:
        terminated = episode.pop("terminations")[-1:].any()
        truncated = episode.pop("truncations")[-1:].any()
        # An episode with neither flag was truncated by the recorder, unless hgail saved it without
        # flags.
        unflagged = "terminals" in placeholders and not (terminated or truncated)
        episode["terminal"] = None if unflagged else terminated
        if "rewards" in placeholders:
            del episode["rewards"]
        if "final_observations" in placeholders:
            episode["observations"] = take(episode["observations"], slice(-1))
    saved = metadata.get(ANNOTATIONS, {})
    fields: dict[str, Any] = {
        name: tuple(saved[name]) for name in ("obs_columns", "action_columns") if name in saved
    }
    if len(unmarked := saved.get("unmarked_truncations", ())) == len(episodes):
        fields["unmarked_truncations"] = np.array(unmarked, bool)  # Unless Minari has added some.
    return replace(Demonstrations.from_episodes(episodes, format="minari"), **fields)
