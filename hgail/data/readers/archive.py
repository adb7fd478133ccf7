"""A common interface to .npz and HDF5 files, so that each layout needs only one reader."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy

from hgail.data.limits import check_size
from hgail.data.readers.selection import listing
from hgail.data.tree import Tree, leaves, map_tree
from hgail.errors import InputError

TUPLE_PREFIX = "_index_"  # Minari's prefix for the elements of a tuple, also used in .npz.
PICKLE_ADVICE = (
    "hgail never unpickles, because a pickle can run any code. If you trust the file, load it in "
    "Python, join its episodes end to end, and save plain arrays: numpy.savez('demos.npz', "
    "observations=..., actions=..., episode_starts=...)."
)


@dataclass(frozen=True, slots=True)
class Stored:
    """An array that has not been read yet."""

    shape: tuple[int, ...]
    itemsize: int
    read: Callable[[], np.ndarray]


class Archive(ABC):
    """Arrays in nested groups, named by paths such as `data/demo_0/actions`."""

    kind: str

    @abstractmethod
    def __contains__(self, path: str) -> bool: ...

    @abstractmethod
    def children(self, path: str = "") -> list[str]:
        """The names of a group's members, or an empty list for an array."""

    @abstractmethod
    def stored(self, path: str) -> Stored | None:
        """The array at a path, or None if the path names a group."""

    def attribute(self, name: str, path: str = "/") -> Any:
        """An attribute of a group, by default of the whole file, or None."""
        return None

    def tree(self, path: str) -> Tree:
        """The contents of a path, as nested `Stored` arrays."""
        if path not in self:
            parent = path.rpartition("/")[0]
            raise InputError(f"{path} is missing. Its group has: {listing(self.children(parent))}.")
        if (array := self.stored(path)) is not None:
            return array
        parts = {name: self.tree(f"{path}/{name}") for name in self.children(path)}
        indices = [f"{TUPLE_PREFIX}{i}" for i in range(len(parts))]
        return tuple(parts[i] for i in indices) if set(indices) == set(parts) else parts

    def optional(self, *paths: str) -> Tree:
        """The contents of the first path that exists, or None."""
        return next((self.tree(path) for path in paths if path in self), None)


def read_all(tree: Tree) -> Tree:
    """Read nested `Stored` arrays, after checking that together they are within the limits."""
    arrays = leaves(tree)
    check_size(
        sum(math.prod(array.shape) * array.itemsize for array in arrays),
        max((array.shape[0] for array in arrays if array.shape), default=0),
    )
    return map_tree(lambda array: array.read(), tree)


def in_natural_order(names: Iterable[str]) -> list[str]:
    """Sort names so that `demo_2` comes before `demo_10`."""

    def key(name: str) -> list[Any]:
        return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", name))]

    return sorted(names, key=key)


class NpzArchive(Archive):
    """NumPy's .npz format. Nothing in it is ever unpickled."""

    kind = "npz"

    def __init__(self, file: ZipFile) -> None:
        self._file = file
        names = file.namelist()
        if any(name.endswith(".pkl") for name in names):  # PyTorch's format.
            raise InputError(f"This is an archive of pickles. {PICKLE_ADVICE}")
        self._paths = [name.removesuffix(".npy") for name in names if name.endswith(".npy")]
        if not self._paths:
            raise InputError(
                "This is a zip archive with no NumPy arrays in it. Unpack it, or if it is a "
                "spreadsheet, save it as CSV."
            )

    def __contains__(self, path: str) -> bool:
        return path in self._paths or bool(self.children(path))

    def children(self, path: str = "") -> list[str]:
        prefix = f"{path}/" if path else ""
        below = (name.removeprefix(prefix) for name in self._paths if name.startswith(prefix))
        return list(dict.fromkeys(name.partition("/")[0] for name in below))

    def stored(self, path: str) -> Stored | None:
        if path not in self._paths:
            return None
        with self._file.open(f"{path}.npy") as member:
            is_old = npy.read_magic(member) == (1, 0)
            read_header = npy.read_array_header_1_0 if is_old else npy.read_array_header_2_0
            shape, _, dtype = read_header(member)
        return Stored(shape, dtype.itemsize, partial(self._read, path, dtype))

    def _read(self, path: str, dtype: np.dtype) -> np.ndarray:
        if dtype.hasobject:
            raise InputError(f"{path} holds pickled Python objects. {PICKLE_ADVICE}")
        with self._file.open(f"{path}.npy") as member:
            return npy.read_array(member, allow_pickle=False)
