"""64 bits for an observation of any space, equal for two that count as the same state."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from hgail.core.normalizer import action_statistics
from hgail.data.spaces import held_as
from hgail.data.tree import Tree, take
from hgail.errors import InputError, require_whole

STATE = "state"  # The entry of a `Dict` that is counted alone, unless others are named.
_MOST_AXES = 8  # Of a grid. On more, no cell would be visited twice.


class Fingerprinter:
    """Whole numbers, tokens and images of bytes must match exactly. Real numbers must share a cell
    of a grid that cuts each range into `bins`, where an unbounded one counts as -1 to 1 and the
    grid goes on beyond it. Of a `Dict`, only the entries `keys` count.
    """

    def __init__(self, space: Space, keys: Sequence[str] | None, bins: int) -> None:
        require_whole("bins", bins, 1, 1_000_000)
        entries = dict(space) if isinstance(space, spaces.Dict) else {}
        keys = [keys] if isinstance(keys, str) else keys
        keys = keys or ([STATE] if STATE in entries else [])
        if not set(keys) <= set(entries):
            raise InputError(
                f"The bonus is to count {list(keys)}, but the observation's entries are "
                f"{list(entries)}. Give keys among those, or none."
            )
        self.space = spaces.Dict({key: entries[key] for key in keys}) if keys else space
        self.bins = bins

    def __call__(self, observations: Tree, chosen: np.ndarray) -> np.ndarray:
        """uint64 [B], for the B observations where `chosen` is true."""
        return self._of(self.space, take(observations, chosen))

    def _of(self, space: Any, values: Tree) -> np.ndarray:
        match held_as(space):
            case spaces.Dict() as entries:
                return joined([self._of(entries[key], values[key]) for key in sorted(entries)])
            case spaces.Tuple():
                return joined(list(map(self._of, space, values, strict=True)))
            case spaces.Sequence() as sequence:
                present = values["present"] > 0
                items = np.zeros(present.shape, np.uint64)
                items[present] = self._of(sequence.feature_space, take(values["items"], present))
                return _in_order(items, present)
        rows = values.reshape(len(values), math.prod(space.shape))
        return _in_order(self._cells(space, rows) if space.dtype.kind == "f" else rows)

    def _cells(self, space: spaces.Box, rows: np.ndarray) -> np.ndarray:
        units = action_statistics(space)
        rows = (rows - units["mean"].ravel()) / units["std"].ravel()
        if rows.shape[1] > _MOST_AXES:
            rows = rows @ _projection(rows.shape[1])
        return np.floor((rows + 1) * self.bins / 2)


def joined(parts: Sequence[np.ndarray]) -> np.ndarray:
    """One fingerprint for each row of several arrays of whole numbers, all [B]."""
    return _in_order(np.stack([part.astype(np.uint64) for part in parts], 1))


def _in_order(numbers: np.ndarray, present: np.ndarray | bool = True) -> np.ndarray:
    """[B, K] to [B]. What is not `present` leaves no trace, so padding changes nothing."""
    places = _mix(np.arange(1, numbers.shape[1] + 1, dtype=np.uint64))
    return _mix(numbers.astype(np.int64).view(np.uint64) + places).sum(1, where=present)


def _mix(x: np.ndarray) -> np.ndarray:
    """A bijection of uint64 in which each bit moves all others (SplitMix64's constants)."""
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9
    x = (x ^ (x >> 27)) * 0x94D049BB133111EB
    return x ^ (x >> 31)


@functools.cache
def _projection(size: int) -> np.ndarray:
    """Random directions, the same in every run, along which a vector keeps its scale."""
    return np.random.default_rng(0).standard_normal((size, _MOST_AXES)) / math.sqrt(size)
