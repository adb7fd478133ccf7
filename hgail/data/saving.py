"""Atomic saving of demonstrations as a plain .npz file or a Minari data set."""

import json
import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from hgail.data.demonstrations import Demonstrations
from hgail.data.files import require_writable
from hgail.data.readers import minari
from hgail.data.readers.archive import TUPLE_PREFIX
from hgail.data.readers.flat import ANNOTATIONS, FORMAT_VERSION
from hgail.data.rows import layout
from hgail.data.space_fit import fit_to_spec, infer_spec, leaf_spaces, nested_space
from hgail.data.spaces import space_to_json, varies_in_size
from hgail.data.spec import EnvSpec
from hgail.data.tree import Tree, concatenate, map_tree, take
from hgail.errors import InputError

MINARI_VERSION = "0.5.3"  # Minari only opens data sets whose version it recognises.


def save_demonstrations(
    demos: Demonstrations,
    path: str | os.PathLike[str],
    spec: EnvSpec | None = None,
    format: str | None = None,
    *,
    overwrite: bool = False,
) -> Path:
    """Write a file that `load_demonstrations` reads back exactly, and return its path.

    format: "npz" or "minari". By default a path that ends in .npz is the first, and one with no
        extension is a Minari folder.
    spec: the spaces that a Minari data set declares. By default they are inferred.
    """
    path = Path(path).expanduser()
    format = check_destination(path, format, overwrite=overwrite)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".saving-", dir=path.parent) as scratch:
        draft = Path(scratch, "draft")
        if format == "npz":
            _write_npz(demos, draft)
        else:
            _write_minari(demos, draft / "data", spec, _dataset_id(path))
        if path.is_dir() or (path.exists() and draft.is_dir()):
            path.rename(Path(scratch, "replaced"))  # A rename cannot overwrite a folder.
        draft.replace(path)
    return path


def check_destination(
    path: str | os.PathLike[str], format: str | None = None, *, overwrite: bool = False
) -> str:
    """Check the destination before starting long work, and return the format to write."""
    path = Path(path).expanduser()
    format = format or {".npz": "npz", "": "minari"}.get(path.suffix.lower())
    if format not in ("npz", "minari"):
        raise InputError(
            f"Can't write demonstrations as {format or path}. Name a file that ends in .npz, "
            "or a folder with no extension for Minari."
        )
    if path.exists() and not overwrite:
        raise InputError(f"{path} already exists. Choose another name, or remove it.")
    if path.is_dir() and not (path / "data" / minari.METADATA_FILE).is_file():
        raise InputError(f"{path} is a folder but not a Minari data set, so it is not replaced.")
    require_writable(path)
    return format


def _by_path(tree: Tree, prefix: str = "") -> dict[str, Any]:
    """The arrays by path, in the form from which `Archive.tree` rebuilds the nesting."""
    if isinstance(tree, tuple):
        tree = {f"{TUPLE_PREFIX}{i}": part for i, part in enumerate(tree)}
    if not isinstance(tree, dict):
        return {prefix.lstrip("/"): tree}
    nested = (_by_path(part, f"{prefix}/{key}") for key, part in tree.items())
    return {path: array for arrays in nested for path, array in arrays.items()}


def _write_npz(demos: Demonstrations, path: Path) -> None:
    with path.open("wb") as file:
        arrays = _by_path(demos.arrays()) | demos.arrays(ANNOTATIONS)
        np.savez(file, format_version=FORMAT_VERSION, **arrays)
        file.flush()
        os.fsync(file.fileno())


def _write_minari(
    demos: Demonstrations, folder: Path, spec: EnvSpec | None, dataset_id: str
) -> None:
    import h5py

    if demos.actions is None:
        raise InputError("Minari needs actions. Save observations alone as .npz.")
    if spec and varies_in_size(spec.observation_space):
        raise InputError("Texts, sequences and graphs are saved only as .npz.")
    demos, spec = _with_spaces(demos, spec)
    folder.mkdir(parents=True)
    with h5py.File(folder / minari.MAIN_FILE, "w", track_order=True) as file:
        for index, episode in enumerate(_minari_episodes(demos)):
            group = file.create_group(f"episode_{index}")
            group.attrs.update(id=index, total_steps=len(episode["rewards"]))
            for name, array in _by_path(episode).items():
                group[name] = array
    placeholders = {
        "rewards": demos.rewards is None,
        "final_observations": demos.final_observations is None,
        "terminals": demos.termination_flags()[1].any(),
    }
    metadata = {
        "dataset_id": dataset_id,
        "minari_version": MINARI_VERSION,
        "data_format": "hdf5",
        "jpeg_encoding": False,
        "total_episodes": demos.n_episodes,
        "total_steps": demos.n_steps,
        "dataset_size": round((folder / minari.MAIN_FILE).stat().st_size / 1e6, 1),
        "observation_space": json.dumps(_minari_space(spec.observation_space)),
        "action_space": json.dumps(_minari_space(spec.action_space)),
        minari.PLACEHOLDERS: [name for name, missing in placeholders.items() if missing],
        minari.ANNOTATIONS: {
            name: np.asarray(value).tolist() for name, value in demos.arrays(ANNOTATIONS).items()
        },
    }
    (folder / minari.METADATA_FILE).write_text(json.dumps(metadata), encoding="utf-8")


def _with_spaces(demos: Demonstrations, spec: EnvSpec | None) -> tuple[Demonstrations, EnvSpec]:
    """Minari needs spaces that match the arrays' shapes. With no spec, derive such spaces."""
    if spec is None:
        inferred = infer_spec(demos)
        return demos, EnvSpec(
            _exact_space(demos.observations, inferred.observation_space),
            _exact_space(demos.actions, inferred.action_space),
        )
    fitted = fit_to_spec(demos, spec)
    alike = layout((demos.observations, demos.actions)) == layout(
        (fitted.observations, fitted.actions)
    )
    return (demos if alike else fitted), spec


def _exact_space(tree: Tree, inferred: Space) -> Space:
    def exact(array: np.ndarray, space: Space) -> Space:
        integers = isinstance(space, spaces.Discrete | spaces.MultiDiscrete)
        if space.shape == array.shape[1:] and (integers or space.dtype == array.dtype):
            return space
        if array.dtype.kind == "f":
            return spaces.Box(-np.inf, np.inf, array.shape[1:], array.dtype.type)
        return spaces.Box(int(array.min()), int(array.max()), array.shape[1:], array.dtype.type)

    return nested_space(lambda space: space, map_tree(exact, tree, leaf_spaces(inferred)))


def _minari_episodes(demos: Demonstrations) -> Iterator[dict[str, Tree]]:
    terminated, unflagged = demos.termination_flags()
    rewards = np.zeros(demos.n_steps) if demos.rewards is None else demos.rewards
    finals = demos.final_observations
    if finals is None:
        finals = take(demos.observations, demos.last_steps)
    for i, (first, length) in enumerate(zip(demos.first_steps, demos.lengths, strict=True)):
        steps = slice(first, first + length)
        last = np.arange(length) == length - 1
        yield {
            "observations": concatenate([take(demos.observations, steps), take(finals, [i])]),
            "actions": take(demos.actions, steps),
            "rewards": rewards[steps],
            "terminations": last & terminated[i],
            "truncations": last & ~terminated[i] & ~unflagged[i],
        }


def _minari_space(space: Space) -> dict[str, Any]:
    match space:
        case spaces.Dict():
            return {"type": "Dict", "subspaces": {k: _minari_space(s) for k, s in space.items()}}
        case spaces.Tuple():
            return {"type": "Tuple", "subspaces": [_minari_space(s) for s in space]}
        case spaces.MultiBinary():
            return {"type": "MultiBinary", "n": np.asarray(space.n).tolist()}
        case spaces.Box():
            return space_to_json(space) | {"low": space.low.tolist(), "high": space.high.tolist()}
    return space_to_json(space) | {"dtype": str(space.dtype)}


def _dataset_id(path: Path) -> str:
    """The id under which Minari would find the folder. An id must end in a version."""
    path, root = path.resolve(), minari.root().resolve()
    name = path.relative_to(root).as_posix() if path.is_relative_to(root) else path.name
    name = re.sub(r"[^-\w/]", "_", name)
    return name if re.search(r".-v\d+$", name) else f"{name}-v0"
