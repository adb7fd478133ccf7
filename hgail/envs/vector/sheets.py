"""Where the slots' observations are written, one by one, to become arrays `[N, ...]`."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from hgail.data.padding import padded
from hgail.data.spaces import varies_in_size, zeros
from hgail.data.tree import Tree, map_tree, take, to_one_capacity


def sheets_for(space: Space) -> "ArraySheets | ListSheets":
    return ListSheets(space) if varies_in_size(space) else ArraySheets(space)


class ArraySheets:
    """Writes observations of a fixed shape directly into arrays `[N, ...]`."""

    def __init__(self, space: Space) -> None:
        self.write = _writer(space)
        self._blank = functools.cache(functools.partial(zeros, space))

    def blank(self, n: int) -> Tree:
        return self.copy(self._blank(n))

    def copy(self, sheet: Tree) -> Tree:
        return sheet.copy() if type(sheet) is np.ndarray else map_tree(np.ndarray.copy, sheet)

    def finished(self, sheet: Tree) -> Tree:
        return sheet


class ListSheets:
    """Pads observations of varying size. Capacities only grow, which bounds recompilation."""

    def __init__(self, space: Space) -> None:
        self._space, self._widest = space, zeros(space, 0)
        self.write: Callable[[Tree, int, Any], None] = list.__setitem__

    def blank(self, n: int) -> Tree:
        return [None] * n

    def copy(self, sheet: Tree) -> Tree:
        return list(sheet)

    def finished(self, sheet: Tree) -> Tree:
        arrays, _ = to_one_capacity([padded(self._space, sheet), self._widest])
        self._widest = take(arrays, slice(0))
        return arrays


def _writer(space: Space) -> Callable[[Tree, int, Any], None]:
    """Return a function that copies one observation into a row of a batch."""
    if not isinstance(space, spaces.Dict | spaces.Tuple):
        return operator.setitem
    parts = space.items() if isinstance(space, spaces.Dict) else enumerate(space)
    writers = [(key, _writer(part)) for key, part in parts]

    def write(batch: Tree, slot: int, observation: Any) -> None:
        for key, write_part in writers:
            write_part(batch[key], slot, observation[key])

    return write
