"""How the values of a Gymnasium space are held as arrays, and how a space is stored.

A `Box` is float32, or uint8 if it is declared so. `Discrete`, `MultiDiscrete` and `MultiBinary`
are int32 and keep their `start`. `Tuple` and `Dict` are a tuple and a dict of those.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from hgail.data.tree import Tree
from hgail.errors import InputError


def map_space(function: Callable[..., Any], space: Space, *values: Tree) -> Tree:
    """Apply `function(leaf_space, *leaf_values)` across a nested space."""
    if isinstance(space, spaces.Dict):
        return {k: map_space(function, s, *(v[k] for v in values)) for k, s in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(map_space(function, s, *(v[i] for v in values)) for i, s in enumerate(space))
    return function(space, *values)


def array_dtype(space: Space) -> type[np.generic]:
    """The type in which a leaf space's values are held."""
    if isinstance(space, spaces.Box):
        return np.uint8 if space.dtype == np.uint8 else np.float32
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
        return np.int32
    raise InputError(
        f"The space {space} is not supported. Use Box, Discrete, MultiDiscrete, MultiBinary, "
        "or a Tuple or Dict of them."
    )


def is_image(space: Space) -> bool:
    """A `Box` with two axes of 8 or more: with a third for channels, or else of bytes."""
    if not isinstance(space, spaces.Box) or len(space.shape) not in (2, 3):
        return False
    return sorted(space.shape)[-2] >= 8 and (len(space.shape) == 3 or space.dtype == np.uint8)


def as_arrays(space: Space, values: Tree) -> Tree:
    """Values with any leading axes, as arrays of the types above."""
    return map_space(lambda leaf, value: np.asarray(value, array_dtype(leaf)), space, values)


def zeros(space: Space, *leading: int) -> Tree:
    """Arrays of zeros shaped `[*leading, *leaf.shape]`."""
    return map_space(lambda leaf: np.zeros((*leading, *leaf.shape), array_dtype(leaf)), space)


def space_to_json(space: Space) -> dict[str, Any]:
    """A space as plain data. Infinite bounds become the strings `inf` and `-inf`."""
    match space:
        case spaces.Dict():
            return {"type": "Dict", "spaces": {k: space_to_json(s) for k, s in space.items()}}
        case spaces.Tuple():
            return {"type": "Tuple", "spaces": [space_to_json(s) for s in space]}
        case spaces.Discrete():
            return {"type": "Discrete", "n": int(space.n), "start": int(space.start)}
        case spaces.MultiDiscrete():
            sizes, start = space.nvec.tolist(), space.start.tolist()
            return {"type": "MultiDiscrete", "nvec": sizes, "start": start}
        case spaces.MultiBinary():
            return {"type": "MultiBinary", "shape": list(space.shape)}
        case spaces.Box():
            layout = {"shape": list(space.shape), "dtype": str(space.dtype)}
            return {"type": "Box", "low": _bound(space.low), "high": _bound(space.high), **layout}
    raise InputError(f"The space {space} is not supported.")


def space_from_json(data: dict[str, Any]) -> Space:
    """The inverse of `space_to_json`."""
    match data["type"]:
        case "Dict":
            return spaces.Dict([(k, space_from_json(s)) for k, s in data["spaces"].items()])
        case "Tuple":
            return spaces.Tuple([space_from_json(s) for s in data["spaces"]])
        case "Discrete":
            return spaces.Discrete(data["n"], start=data["start"])
        case "MultiDiscrete":
            return spaces.MultiDiscrete(data["nvec"], start=data["start"])
        case "MultiBinary":
            shape = data["shape"]
            return spaces.MultiBinary(shape[0] if len(shape) == 1 else shape)
        case "Box":
            low, high = (
                np.resize(np.array(data[side], data["dtype"]), data["shape"])
                for side in ("low", "high")
            )
            return spaces.Box(low, high, dtype=data["dtype"])
    raise InputError(f"Unknown kind of space: {data['type']!r}.")


def _bound(bound: np.ndarray) -> list[Any]:
    """A flat list, of one value if all are equal, so that an image's bounds stay short."""
    flat = bound.ravel()
    values = flat[:1] if np.all(flat == flat[:1]) else flat
    return [value if np.isfinite(value) else str(value) for value in values.tolist()]
