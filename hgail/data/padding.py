"""Conversion of variable-size observations between Gymnasium values and zero-padded arrays.

`hgail.data.spaces` describes the arrays. Their capacity is rounded up so that few distinct shapes
need compiling. Spaces and weights do not depend on the capacity, and no item is ever dropped.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from hgail.data.spaces import (
    LEAST_CAPACITY,
    array_dtype,
    held_as,
    map_entries,
    map_space,
    varies_in_size,
)
from hgail.data.tree import Tree, map_tree, take
from hgail.errors import InputError

MOST_ITEMS = 2**20  # In one sequence, text or graph.
_NESTED = spaces.Dict | spaces.Tuple


def padded(space: Space, observations: Sequence[Any]) -> Tree:
    """Convert N observations from an environment to zero-padded arrays `[N, ...]`."""
    try:
        return _pack(space, observations)
    except (ValueError, TypeError, KeyError, IndexError, AttributeError) as error:
        raise InputError(f"An observation is not one of {space}: {error}.") from error


def unpadded(space: Space, row: Tree) -> Any:
    """Convert one row of the result of `padded` back to an observation."""
    match space:
        case spaces.Dict():
            return {key: unpadded(inner, row[key]) for key, inner in space.items()}
        case spaces.Tuple():
            return tuple(map(unpadded, space, row, strict=True))
        case spaces.Text():
            return unpadded(held_as(space), row).astype(np.uint8).tobytes().decode()
        case spaces.Graph():
            graph = unpadded(held_as(space), row)
            ends = graph["edges"]["ends"].astype(np.int32)
            features = graph["edges"].get("features") if len(ends) else None
            return spaces.GraphInstance(graph["nodes"], features, ends if len(ends) else None)
        case spaces.Sequence():
            inner, present = space.feature_space, np.flatnonzero(row["present"])
            if space.stack:
                return unpadded(inner, take(row["items"], present))
            return tuple(unpadded(inner, take(row["items"], index)) for index in present)
    return row.astype(space.dtype)


def presence(space: Space, values: Tree, valid: Any) -> Tree:
    """For each array in `values`, a mask that is false for padding. Takes NumPy or TensorFlow.

    `valid` is the mask of the leading axes.
    """

    def entry(space: Space, value: Tree) -> Tree:
        if isinstance(space, spaces.Graph):
            return presence(held_as(space), value, valid)
        if not varies_in_size(space):
            return valid
        present = valid[..., None] & (value["present"] > 0)
        inner = held_as(space).feature_space
        return {"items": presence(inner, value["items"], present), "present": present}

    return map_entries(entry, space, values)


def _pack(space: Space, values: Sequence[Any]) -> Tree:
    def entry(space: Space, *column: Any) -> Tree:
        match space:
            case spaces.Text():
                texts = [np.frombuffer(text.encode(), np.uint8) for text in column]
                return _pack_sequences(held_as(space), texts)
            case spaces.Graph():
                return _pack(held_as(space), [_as_sequences(space, graph) for graph in column])
            case spaces.Sequence():
                return _pack_sequences(space, column)
        return _leaf_array(space, column)

    return map_entries(entry, space, *values)


def _pack_sequences(space: spaces.Sequence, sequences: Sequence[Any]) -> Tree:
    """Convert the items of all sequences in one batch, then scatter them to their rows."""
    inner = space.feature_space
    if space.stack and isinstance(inner, _NESTED):
        counts = [_count_stacked(inner, sequence) for sequence in sequences]
        items = map_entries(_concatenate_items, inner, *sequences)
    else:
        counts, items = list(map(len, sequences)), _concatenate_items(inner, *sequences)
    most = max(counts, default=0)
    if most > MOST_ITEMS:
        raise ValueError(f"it has {most:,} items, and at most {MOST_ITEMS:,} are supported")
    present = np.arange(_capacity(most)) < np.array(counts, int)[:, None]

    def scatter(flat: np.ndarray) -> np.ndarray:
        rows = np.zeros((*present.shape, *flat.shape[1:]), flat.dtype)
        rows[present] = flat
        return rows

    return {"items": map_tree(scatter, items), "present": present.astype(np.int32)}


def _capacity(count: int) -> int:
    """The next power of two. Above 256, where padding is costly, 3/4 of it if that is enough."""
    power = max(LEAST_CAPACITY, 1 << (count - 1).bit_length())
    return 3 * power // 4 if 256 < count <= 3 * power // 4 else power


def _concatenate_items(space: Space, *sequences: Any) -> Tree:
    if isinstance(space, _NESTED) or varies_in_size(space):
        return _pack(space, [item for sequence in sequences for item in sequence])
    return np.concatenate([_leaf_array(space, sequence) for sequence in sequences or [()]])


def _leaf_array(space: Any, values: Any) -> np.ndarray:
    """Convert values of a leaf space to one array `[len(values), *space.shape]`."""
    array = np.asarray(values, array_dtype(space))
    if len(array) and array.shape[1:] != space.shape:
        raise ValueError(f"it has the shape {array.shape[1:]} in the place of {space.shape}")
    return array.reshape(len(array), *space.shape)


def _count_stacked(space: Space, sequence: Any) -> int:
    counts: list[int] = []
    map_entries(lambda _, column: counts.append(len(column)), space, sequence)
    if len(set(counts)) > 1:
        raise ValueError(f"its entries have different numbers of items, {counts}")
    return counts[0]


def _as_sequences(space: spaces.Graph, graph: Any) -> dict[str, Any]:
    nodes, features, links = graph
    edges: dict[str, Any] = {"ends": np.asarray(() if links is None else links, np.int64)}
    count = _count_stacked(space.node_space, nodes)
    if edges["ends"].size and not 0 <= edges["ends"].min() <= edges["ends"].max() < count:
        raise ValueError(f"an edge leaves the graph, which has {count} nodes")
    if space.edge_space is not None:
        none = map_space(lambda _: (), space.edge_space)
        edges["features"] = none if features is None else features
    return {"nodes": nodes, "edges": edges}
