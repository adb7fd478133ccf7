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


def _make_buffers(space: Space) -> "_ArrayBuffers | _ListBuffers":
    return _ListBuffers(space) if varies_in_size(space) else _ArrayBuffers(space)


class _ArrayBuffers:
    """Writes observations of a fixed shape directly into arrays `[N, ...]`."""

    def __init__(self, space: Space) -> None:
        self.write = _make_writer(space)
        self._blank = functools.cache(functools.partial(zeros, space))

    def blank(self, n: int) -> Tree:
        return self.copy(self._blank(n))

    def copy(self, buffer: Tree) -> Tree:
        return buffer.copy() if type(buffer) is np.ndarray else map_tree(np.ndarray.copy, buffer)

    def to_arrays(self, buffer: Tree) -> Tree:
        return buffer


class _ListBuffers:
    """Pads observations of varying size. Capacities only grow, which bounds recompilation."""

    def __init__(self, space: Space) -> None:
        self._space, self._widest = space, zeros(space, 0)
        self.write: Callable[[Tree, int, Any], None] = list.__setitem__

    def blank(self, n: int) -> Tree:
        return [None] * n

    def copy(self, buffer: Tree) -> Tree:
        return list(buffer)

    def to_arrays(self, buffer: Tree) -> Tree:
        arrays, _ = to_one_capacity([padded(self._space, buffer), self._widest])
        self._widest = take(arrays, slice(0))
        return arrays


def _make_writer(space: Space) -> Callable[[Tree, int, Any], None]:
    """Return a function that copies one observation into a row of a batch."""
    if not isinstance(space, spaces.Dict | spaces.Tuple):
        return operator.setitem
    parts = space.items() if isinstance(space, spaces.Dict) else enumerate(space)
    writers = [(key, _make_writer(part)) for key, part in parts]

    def write(batch: Tree, index: int, observation: Any) -> None:
        for key, write_part in writers:
            write_part(batch[key], index, observation[key])

    return write
