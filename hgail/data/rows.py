"""Validation and conversion of user input to arrays with one row per step."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hgail.data.tree import Tree, leaves, named_leaves
from hgail.errors import InputError

_LARGEST = float(np.finfo(np.float32).max)
_PADDED = ("items", "present")
_PADDING_ADVICE = " Texts, sequences and graphs go through hgail.padded(space, observations)."


def as_rows(name: str, values: Any) -> Tree:
    """Convert to finite numeric arrays `[N, ...]`, keeping the nesting of dicts and tuples."""
    tree = _as_tree(name, values)
    arrays = with_paths(name, tree)
    if not arrays:
        raise InputError(f"{name} holds no arrays.")
    first = next(iter(arrays))
    for label, array in arrays.items():
        require_rows(label, array, len(arrays[first]), first)
        _require_finite(label, array)
    return tree


def as_column(name: str, values: Any) -> np.ndarray:
    """Convert to an array `[N]` with one number per row."""
    array = as_rows(name, values)
    if not isinstance(array, np.ndarray) or array.size != len(array):
        raise InputError(f"{name} must hold one number per row, but has {layout(array)}.")
    return array.reshape(-1)


def as_flags(name: str, values: Any) -> np.ndarray:
    """Convert booleans, or zeros and ones, to a boolean array `[N]`."""
    array = as_column(name, values)
    flags = array.astype(bool, copy=False)
    if (wrong := array[array != flags]).size:
        raise InputError(f"{name} must be true or false (1 or 0) in each row, not {wrong[0]}.")
    return flags


def count_rows(tree: Tree) -> int:
    return len(leaves(tree)[0])


def require_rows(name: str, tree: Tree, expected: int, other: str) -> None:
    if (found := count_rows(tree)) != expected:
        raise InputError(
            f"{name} has {found:,} rows, but {other} has {expected:,}. "
            "The arrays must be of equal length."
        )


def with_paths(name: str, tree: Tree) -> dict[str, Any]:
    """The arrays by their full paths, such as `observations/position`."""
    return {f"{name}/{path}".rstrip("/"): leaf for path, leaf in named_leaves(tree).items()}


def layout(tree: Tree) -> str:
    """Describe each array's row shape. Trees with equal descriptions can be concatenated."""
    if tree is None:
        return "none"
    arrays = named_leaves(tree)
    shapes = (f"{path} {_row_shape(path, arrays)}".strip() for path in arrays)
    return f"shape {', '.join(shapes)}"


def _row_shape(path: str, arrays: dict[str, np.ndarray]) -> tuple[int, ...]:
    """The shape of one row, excluding the capacity axes of padded sequences."""
    steps = path.split("/")
    siblings = ("/".join([*steps[:i], "present"]) for i, s in enumerate(steps) if s in _PADDED)
    return arrays[path].shape[1 + sum(sibling in arrays for sibling in siblings) :]


def _as_tree(name: str, values: Any) -> Tree:
    if isinstance(values, list) and values and isinstance(values[0], Mapping):  # A dict per step.
        if any(not isinstance(s, Mapping) or s.keys() != values[0].keys() for s in values):
            raise InputError(f"The steps of {name} do not all have the same keys.")
        values = {key: [step[key] for step in values] for key in values[0]}
    if isinstance(values, Mapping):
        return {key: _as_tree(f"{name}/{key}", part) for key, part in values.items()}
    if isinstance(values, tuple) and not all(map(np.isscalar, values)):
        return tuple(_as_tree(f"{name}/{i}", part) for i, part in enumerate(values))
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(
            f"The rows of {name} differ in shape. "
            "For a list of episodes, use Demonstrations.from_episodes." + _PADDING_ADVICE
        ) from error
    if array.dtype.kind not in "biuf":
        raise InputError(
            f"{name} must hold numbers, but holds values of type {array.dtype}."
            + _PADDING_ADVICE * name.startswith("observations")
        )
    if array.ndim == 0:
        raise InputError(f"{name} is a single value, but must have one row per step.")
    if array.size == 0:
        raise InputError(f"{name} is empty: its shape is {array.shape}.")
    return array


def _require_finite(name: str, array: np.ndarray) -> None:
    # The extremes are NaN if any value is, and finding them makes no copy of the array.
    if array.dtype.kind != "f" or -_LARGEST <= float(array.min()) <= float(array.max()) <= _LARGEST:
        return
    bad = ~(np.abs(array) <= np.float64(_LARGEST))
    where = np.unravel_index(bad.argmax(), array.shape)
    found = "NaN" if np.isnan(array[where]) else array[where]
    raise InputError(
        f"{name} holds {found} in row {where[0]} (counting from 0). "
        "Every value must be a finite number within float32's range: repair or drop that episode."
    )
