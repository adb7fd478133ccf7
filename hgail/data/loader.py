"""Load demonstrations, detecting each file's format from its content."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from hgail.data.demonstrations import Demonstrations
from hgail.data.limits import check_size
from hgail.data.readers import (
    directed_info,
    flat,
    imitation,
    imitation_arrow,
    minari,
    ngsim,
    padded,
    robomimic,
)
from hgail.data.readers.archive import PICKLE_ADVICE, Archive, NpzArchive
from hgail.data.readers.selection import Selection, listing
from hgail.data.tree import leaves
from hgail.errors import InputError

# The layouts of .npz and HDF5 files, in the order in which they are tried.
LAYOUTS = (robomimic, directed_info, imitation, padded, flat, ngsim)

# The formats that support each format-specific option.
FORMATS_WITH = {
    "split": {"robomimic", "ngsim"},
    "obs_columns": {"csv", "ngsim"},
    "action_columns": {"csv", "ngsim"},
    "reward_column": {"csv"},
    "episode_column": {"csv"},
}

PathName = str | os.PathLike[str]


def load_demonstrations(
    path_or_paths: PathName | Iterable[PathName],
    *,
    obs_keys: Sequence[str] | None = None,
    split: str | None = None,
    obs_columns: Sequence[str] | None = None,
    action_columns: Sequence[str] | None = None,
    reward_column: str | None = None,
    episode_column: str | None = None,
) -> Demonstrations:
    """Load a file, a folder or a local Minari data set by id. Several are concatenated in order.

    obs_keys: the named observations to load, in the order in which to concatenate them.
    split: the name of a robomimic mask, or of a period in ngsim.h5.
    The other arguments name the columns of a CSV file or the features of ngsim.h5.
    """
    given = Selection(obs_keys, split, obs_columns, action_columns, reward_column, episode_column)
    return load_with_defaults(path_or_paths, {}, **vars(given))


def load_with_defaults(
    path_or_paths: PathName | Iterable[PathName], defaults: Mapping[str, Any], **given: Any
) -> Demonstrations:
    """Like `load_demonstrations`, but `defaults` that do not apply to the format are ignored."""
    paths = [path_or_paths] if isinstance(path_or_paths, str | os.PathLike) else path_or_paths
    options = {**defaults, **given}
    for key in ("obs_keys", "obs_columns", "action_columns"):
        options[key] = _as_names(options.get(key))
    selection = Selection(**options)
    parts, n_bytes, n_steps = [], 0, 0
    for path in paths:
        parts.append(_load(os.fspath(path), selection))
        if _as_names(given.get("obs_keys")) and not isinstance(parts[-1].observations, dict):
            raise InputError(
                f"{parts[-1].source}: The observations have no names, "
                "so --obs_keys can't choose any."
            )
        n_bytes += sum(array.nbytes for array in leaves(parts[-1].arrays()))
        n_steps += parts[-1].n_steps
        check_size(n_bytes, n_steps)
    if not parts:
        raise InputError("No file of demonstrations was given.")
    demos = Demonstrations.join(parts)
    for option, formats in FORMATS_WITH.items():
        if given.get(option) and not any(part.format in formats for part in parts):
            raise InputError(
                f"--{option} is for {' and '.join(sorted(formats))} files, "
                f"but the format of {demos.source} is {demos.format}."
            )
    return demos


def _as_names(names: Sequence[str] | None) -> tuple[str, ...] | None:
    return (names,) if isinstance(names, str) else tuple(names) if names else None


def _load(name: str, selection: Selection) -> Demonstrations:
    try:
        path = located(name)
        demos = _read_folder(path, selection) if path.is_dir() else _read_file(path, selection)
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    except PermissionError as error:
        raise InputError(f"{name} can't be read: {error}") from error
    except Exception as error:  # A damaged file can make its library raise nearly anything.
        cause = f"{type(error).__name__}: {str(error).strip()}"
        raise InputError(f"{name} can't be read. Is it cut short or damaged? ({cause})") from error
    return replace(demos, source=name, obs_keys=_as_names(selection.obs_keys))


def located(name: str) -> Path:
    """Resolve a path or a Minari id to an existing file or folder."""
    for path in (Path(name).expanduser(), minari.root() / name):
        if name and (path.is_file() or path.is_dir()):
            return path
    advice = ""
    if "-v" in Path(name).name and not Path(name).suffix:
        advice = f" Nor is it a Minari id in {minari.root()}. To fetch it: minari download {name}"
    raise InputError(f"No such file or folder.{advice}")


def _read_folder(folder: Path, selection: Selection) -> Demonstrations:
    if imitation_arrow.matches(folder):
        return imitation_arrow.read(folder, selection)
    if (data := minari.find(folder)) is None:
        raise InputError(
            "This folder holds no Minari or imitation data set. To read files in it, name them: "
            f"it has {listing(sorted(file.name for file in folder.iterdir()))}."
        )
    if (data / minari.MAIN_FILE).exists():
        return _read_file(data / minari.MAIN_FILE, selection)
    return minari.read_folders(data, selection)


def _read_file(path: Path, selection: Selection) -> Demonstrations:
    with path.open("rb") as stream:
        start = stream.read(1024)
    if not start:
        raise InputError("The file is empty.")
    if start.startswith(b"PK"):
        with ZipFile(path) as file:
            return _read_archive(NpzArchive(file), selection, path)
    if start.startswith(b"\x89HDF") or start[512:].startswith(b"\x89HDF"):
        import h5py

        from hgail.data.readers.hdf5 import Hdf5Archive

        with h5py.File(path, "r") as file:
            return _read_archive(Hdf5Archive(file), selection, path)
    if start.startswith((b"\xff\xff\xff\xff", b"ARROW1", b"PAR1")):
        return imitation_arrow.read(path, selection)
    _refuse_other_binaries(start, path)
    from hgail.data.readers import table

    return table.read(path, selection)


def _read_archive(archive: Archive, selection: Selection, path: Path) -> Demonstrations:
    for layout in LAYOUTS:
        if layout.matches(archive):
            return layout.read(archive, selection)
    if minari.matches(archive):
        return minari.read(archive, selection, path.parent)
    raise InputError(
        f"The file has no known layout. It holds {listing(archive.children())}, "
        "and the plain layout needs observations, actions and episode_starts."
    )


def _refuse_other_binaries(start: bytes, path: Path) -> None:
    # Protocol 0 pickles have no magic number, so they are recognised by their file name.
    named_pickle = path.suffix in (".pkl", ".pickle") and start[:1] in b"(]}c"
    if start.startswith(b"\x80") or named_pickle:
        raise InputError(f"This is a pickle. {PICKLE_ADVICE}")
    if start.startswith(b"\x93NUMPY"):
        raise InputError(
            "This is a single NumPy array, which does not say what its columns are. Save named "
            "ones: numpy.savez('demos.npz', observations=..., actions=..., episode_starts=...)."
        )
    if start.startswith(b"\x1f\x8b"):
        raise InputError("This is compressed with gzip. Unpack it first.")
    if b"\0" in start:
        raise InputError(
            "This is not .npz, HDF5 or Arrow, and it has NUL bytes, so it is not UTF-8 text. "
            "If it is a spreadsheet or UTF-16 text, save it as CSV in UTF-8."
        )
