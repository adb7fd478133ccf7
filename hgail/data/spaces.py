"""The array representation of Gymnasium spaces, and their JSON serialisation.

A `Box` is float32, or uint8 if declared so. `Discrete`, `MultiDiscrete` and `MultiBinary` are int32
and keep their `start`. `Tuple` and `Dict` become a tuple and a dict of these.

A `Sequence` becomes `{"items": ..., "present": ...}`. Both have an extra axis whose length is the
capacity, and `present` is 1 for an item and 0 for padding. `Text` and `Graph` are represented by
sequences: see `held_as`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from hgail.data.choices import Pointer, Subset
from hgail.data.skeleton import from_skeleton, to_skeleton
from hgail.data.tree import Tree, leaves
from hgail.errors import InputError

LEAST_CAPACITY = 8
_VARYING = (spaces.Sequence, spaces.Text, spaces.Graph)
_FLAG, _ENDS = spaces.Discrete(2), spaces.MultiDiscrete([2**31 - 1] * 2)


def map_space(function: Callable[..., Any], space: Space, *values: Tree) -> Tree:
    """Apply `function(leaf_space, *leaf_values)` across a nested space."""
    if space.shape is not None:  # Checked first for speed, since this runs at every step.
        return function(space, *values)
    if isinstance(space, spaces.Dict):
        return {k: map_space(function, s, *(v[k] for v in values)) for k, s in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(map_space(function, s, *(v[i] for v in values)) for i, s in enumerate(space))
    if not isinstance(space, _VARYING):
        return function(space, *values)
    if isinstance(space, spaces.Graph):
        return map_space(function, held_as(space), *values)
    return {
        "items": map_space(function, held_as(space).feature_space, *(v["items"] for v in values)),
        "present": function(_FLAG, *(v["present"] for v in values)),
    }


def map_entries(function: Callable[..., Any], space: Space, *values: Tree) -> Tree:
    """Like `map_space`, but treat each `Text`, `Sequence` and `Graph` as a leaf."""
    if isinstance(space, spaces.Dict):
        return {k: map_entries(function, s, *(v[k] for v in values)) for k, s in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(map_entries(function, s, *(v[i] for v in values)) for i, s in enumerate(space))
    return function(space, *values)


def held_as(space: Space) -> Any:
    """Represent a text as a sequence of UTF-8 bytes, and a graph as node and edge sequences."""
    if isinstance(space, spaces.Text):
        return spaces.Sequence(spaces.Discrete(256), stack=True)
    if not isinstance(space, spaces.Graph):
        return space
    features = {} if space.edge_space is None else {"features": space.edge_space}
    parts = {"nodes": space.node_space, "edges": spaces.Dict({"ends": _ENDS, **features})}
    return spaces.Dict({key: spaces.Sequence(part, stack=True) for key, part in parts.items()})


def varies_in_size(space: Space) -> bool:
    """Whether the space is or contains a `Sequence`, a `Text` or a `Graph`."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts = space.values() if isinstance(space, spaces.Dict) else space
        return any(map(varies_in_size, parts))
    return isinstance(space, _VARYING)


def is_discrete(space: Space) -> bool:
    """Whether the space contains no `Box`."""
    return not any(leaves(map_space(lambda leaf: isinstance(leaf, spaces.Box), space)))


def array_dtype(space: Space) -> type[np.generic]:
    """The dtype of the arrays that represent a leaf space's values."""
    if isinstance(space, spaces.Box):
        return np.uint8 if space.dtype == np.uint8 else np.float32
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
        return np.int32
    raise InputError(
        f"The space {space} is not supported. Use Box, Discrete, MultiDiscrete, MultiBinary, "
        "for observations also Text, Sequence or Graph, or a Tuple or Dict of them."
    )


def is_image(space: Space) -> bool:
    """Whether it is a `Box` with two axes of 8 or more, and a channel axis or the dtype uint8."""
    if not isinstance(space, spaces.Box) or len(space.shape) not in (2, 3):
        return False
    return sorted(space.shape)[-2] >= 8 and (len(space.shape) == 3 or space.dtype == np.uint8)


def as_arrays(space: Space, values: Tree) -> Tree:
    """Convert values with any leading axes to the space's array representation."""
    return map_space(lambda leaf, value: np.asarray(value, array_dtype(leaf)), space, values)


def in_own_type(space: Any, array: np.ndarray) -> np.ndarray:
    """Copy a leaf space's values to its declared dtype, clipping any float32 rounding error."""
    if is_rounded(space):
        array = np.minimum(np.maximum(array, space.low), space.high)
    return np.array(array, space.dtype)


def is_rounded(space: Space) -> bool:
    """Whether float32 can round values out of bounds, as it rounds 0.1 up from float64."""
    return isinstance(space, spaces.Box) and space.dtype.kind == "f" and space.dtype != np.float32


def zeros(space: Space, *leading: int) -> Tree:
    """Arrays of zeros shaped `[*leading, *leaf.shape]`, with every sequence empty."""

    def entry(space: Any) -> Tree:
        if space.shape is not None:
            return np.zeros((*leading, *space.shape), array_dtype(space))
        if isinstance(space, spaces.Graph):
            return zeros(held_as(space), *leading)
        parts = {"items": held_as(space).feature_space, "present": _FLAG}
        return {key: zeros(part, *leading, LEAST_CAPACITY) for key, part in parts.items()}

    return map_entries(entry, space)


def space_to_json(space: Space) -> dict[str, Any]:
    """Convert a space to JSON data. Infinite bounds become the strings `inf` and `-inf`."""
    match space:
        case spaces.Dict():
            if all(isinstance(key, str) for key in space):
                return {"type": "Dict", "spaces": {k: space_to_json(s) for k, s in space.items()}}
            # The keys of a JSON object can only be strings.
            keys = [to_skeleton(key, lambda leaf: np.asarray(leaf).item()) for key in space]
            return {
                "type": "Dict",
                "keys": keys,
                "spaces": list(map(space_to_json, space.values())),
            }
        case spaces.Tuple():
            return {"type": "Tuple", "spaces": [space_to_json(s) for s in space]}
        case spaces.Text():
            lengths = {"min_length": space.min_length, "max_length": space.max_length}
            return {"type": "Text", "charset": space.characters, **lengths}
        case spaces.Sequence():
            inner = space_to_json(space.feature_space)
            return {"type": "Sequence", "space": inner, "stack": space.stack}
        case spaces.Graph():
            edges = None if space.edge_space is None else space_to_json(space.edge_space)
            return {"type": "Graph", "nodes": space_to_json(space.node_space), "edges": edges}
        case Pointer():
            return {"type": "Pointer", "n": int(space.n), "over": space.over}
        case Subset():
            return {"type": "Subset", "n": space.n, "k": space.k, "over": space.over}
        case spaces.Discrete():
            return {"type": "Discrete", "n": int(space.n), "start": int(space.start)} | _dtype(
                space
            )
        case spaces.MultiDiscrete():
            sizes, start = space.nvec.tolist(), space.start.tolist()
            return {"type": "MultiDiscrete", "nvec": sizes, "start": start} | _dtype(space)
        case spaces.MultiBinary():
            # Gymnasium holds MultiBinary(4) and MultiBinary([4]) to be different.
            size = {"n": list(space.shape)} if np.shape(space.n) == (1,) else {}
            return {"type": "MultiBinary", "shape": list(space.shape), **size}
        case spaces.Box():
            layout = {"shape": list(space.shape), "dtype": str(space.dtype)}
            return {"type": "Box", "low": _bound(space.low), "high": _bound(space.high), **layout}
    raise InputError(f"The space {space} is not supported.")


def space_from_json(data: dict[str, Any]) -> Space:
    """The inverse of `space_to_json`."""
    dtype = {"dtype": data["dtype"]} if "dtype" in data else {}
    match data["type"]:
        case "Dict" if "keys" in data:
            pairs = zip(data["keys"], data["spaces"], strict=True)
            return spaces.Dict([(from_skeleton(k), space_from_json(s)) for k, s in pairs])
        case "Dict":
            return spaces.Dict([(k, space_from_json(s)) for k, s in data["spaces"].items()])
        case "Tuple":
            return spaces.Tuple([space_from_json(s) for s in data["spaces"]])
        case "Text":
            settings = {name: data[name] for name in ("min_length", "charset")}
            return spaces.Text(data["max_length"], **settings)
        case "Sequence":
            return spaces.Sequence(space_from_json(data["space"]), stack=data["stack"])
        case "Graph":
            edges = data["edges"] and space_from_json(data["edges"])
            return spaces.Graph(space_from_json(data["nodes"]), edges)
        case "Pointer":
            return Pointer(data["n"], data["over"])
        case "Subset":
            return Subset(data["n"], data["k"], data["over"])
        case "Discrete":
            return spaces.Discrete(data["n"], start=data["start"], **dtype)
        case "MultiDiscrete":
            return spaces.MultiDiscrete(data["nvec"], start=data["start"], **dtype)
        case "MultiBinary":
            shape = data["shape"]
            return spaces.MultiBinary(data.get("n", shape[0] if len(shape) == 1 else shape))
        case "Box":
            low, high = (
                np.resize(np.array(data[side], data["dtype"]), data["shape"])
                for side in ("low", "high")
            )
            return spaces.Box(low, high, dtype=data["dtype"])
    raise InputError(f"Unknown kind of space: {data['type']!r}.")


def _dtype(space: Space) -> dict[str, str]:
    """The dtype of an integer space, unless it is the default, which stored runs leave out."""
    return {} if space.dtype == np.int64 else {"dtype": str(space.dtype)}


def _bound(bound: np.ndarray) -> list[Any]:
    """Flatten a bound to a list. A constant bound, such as an image's, becomes one value."""
    flat = bound.ravel()
    values = flat[:1] if np.all(flat == flat[:1]) else flat
    return [value if np.isfinite(value) else str(value) for value in values.tolist()]
