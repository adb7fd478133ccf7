"""A file of named arrays, so that each layout has one reader for .npz and HDF5 alike."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from hgail.data.limits import check_size
from hgail.data.readers.selection import listed
from hgail.data.tree import Tree, leaves, map_tree
from hgail.errors import InputError

TUPLE_PREFIX = "_index_"  # Minari's name for the parts of a tuple, which .npz files share.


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
        """The names in a group. An array has none."""

    @abstractmethod
    def stored(self, path: str) -> Stored | None:
        """The array at a path, or None if a group is there."""

    def attribute(self, name: str) -> Any:
        """An attribute of the file as a whole, or None."""
        return None

    def tree(self, path: str) -> Tree:
        """What lies under a path, as nested `Stored` arrays."""
        if path not in self:
            parent = path.rpartition("/")[0]
            raise InputError(f"{path} is missing. Beside it are: {listed(self.children(parent))}.")
        if (array := self.stored(path)) is not None:
            return array
        parts = {name: self.tree(f"{path}/{name}") for name in self.children(path)}
        indices = [f"{TUPLE_PREFIX}{i}" for i in range(len(parts))]
        return tuple(parts[i] for i in indices) if set(indices) == set(parts) else parts

    def optional(self, *paths: str) -> Tree:
        """The first of the paths that exists, or None."""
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
    """Sorted with `demo_2` before `demo_10`."""

    def key(name: str) -> list[Any]:
        return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", name))]

    return sorted(names, key=key)
