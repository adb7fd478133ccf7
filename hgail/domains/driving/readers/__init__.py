"""Recordings of traffic: NGSIM's tables and CommonRoad's scenes, gzipped or not."""

import functools
import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np

from hgail.domains.driving.readers import centerlines, commonroad, ngsim
from hgail.domains.driving.scenes import Scene
from hgail.errors import InputError

_SUFFIXES = (".xml", ".csv", ".txt", ".tsv")


def read_scenes(data: str, roadway: str | None = None, site: str | None = None) -> list[Scene]:
    """The scenes of a file, or of a folder's files in the order of their names.

    `roadway` is a file of lane centre lines, and `site` one `Location` of NGSIM's full export.
    """
    path = Path(data).expanduser()
    files = [path]
    if path.is_dir():
        files = sorted(f for f in path.iterdir() if _kind(f) in _SUFFIXES and f.name[0] != ".")
    elif _kind(path) in (".h5", ".hdf5"):
        raise InputError(
            f"{path} is not a recording of positions. The features in ngsim.h5 can be cloned: "
            "hgail train --method bc --expert_filepath ngsim.h5"
        )
    if not files:
        raise InputError(f"{path} holds no file that ends in {', '.join(_SUFFIXES)}, or with .gz.")
    if roadway:
        _lanes(roadway)  # So that its faults are not put down to a recording.
    scenes = []
    for file in files:
        with _naming(file):
            scenes += _read(file.resolve(), file.stat().st_mtime_ns, roadway, site)
    if not scenes:
        raise InputError(f"{path} has no vehicle that is followed for half a second or more.")
    return scenes


@functools.lru_cache(maxsize=32)  # A run makes its environment more than once.
def _read(file: Path, changed: int, roadway: str | None, site: str | None) -> list[Scene]:
    lanes = _lanes(roadway) if roadway else None
    with _open(file) as stream:
        return commonroad.read(stream) if _kind(file) == ".xml" else ngsim.read(stream, lanes, site)


def _lanes(roadway: str) -> list[np.ndarray]:
    with _naming(Path(roadway)), _open(Path(roadway).expanduser()) as stream:
        return centerlines.read(stream)


def _kind(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _open(path: Path) -> IO[bytes]:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")  # type: ignore[return-value]


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """XML's errors are `SyntaxError`s, and those of tables and text `ValueError`s."""
    try:
        yield
    except (OSError, EOFError, ValueError, SyntaxError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or str(error).strip()
        raise InputError(f"Can't read {path}: {reason}") from error
