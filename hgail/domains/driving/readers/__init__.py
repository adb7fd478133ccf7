"""Readers for NGSIM tables and CommonRoad scenes, which may be gzipped."""

import functools
from pathlib import Path

from hgail.data.files import existing, opened, times_of_change
from hgail.domains.driving.readers import commonroad, ngsim
from hgail.domains.driving.scenes import Scene
from hgail.errors import InputError

_SUFFIXES = (".xml", ".csv", ".txt", ".tsv")


def read_scenes(data: str, roadway: str | None = None, site: str | None = None) -> list[Scene]:
    """Read the scenes of a file, or of a folder's files in name order.

    `roadway` is a file of lane centre lines, and `site` is one `Location` of NGSIM's full export.
    """
    if _kind(Path(data)) in (".h5", ".hdf5"):
        raise InputError(
            f"{data} is not a recording of positions. The features in ngsim.h5 can be cloned: "
            "hgail train --method bc --expert_filepath ngsim.h5"
        )
    path = existing(data, "a recording of traffic, or a folder of them")
    files = [path]
    if path.is_dir():
        files = sorted(f for f in path.iterdir() if _kind(f) in _SUFFIXES and f.name[0] != ".")
    if not files:
        raise InputError(f"{path} holds no file that ends in {', '.join(_SUFFIXES)}, or with .gz.")
    lines = existing(roadway, "a file of lane centre lines as roadway") if roadway else None
    scenes = []
    for file in files:
        scenes += _read(file, lines, site, times_of_change(file, lines or file))
    if not scenes:
        raise InputError(f"{path} has no vehicle that is tracked for half a second or more.")
    return scenes


@functools.lru_cache(maxsize=32)  # A run builds its environment more than once.
def _read(
    file: Path, roadway: Path | None, site: str | None, changed: tuple[int, ...]
) -> list[Scene]:
    lanes = None
    if roadway:
        with opened(roadway) as stream:
            lanes = ngsim.read_centerlines(stream)
    with opened(file) as stream:
        return commonroad.read(stream) if _kind(file) == ".xml" else ngsim.read(stream, lanes, site)


def _kind(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix
