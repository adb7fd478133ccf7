"""Observations of varying size, from Gymnasium's values to zero-padded arrays and back.

`hgail.data.spaces` describes the arrays. Their capacity is a power of two, so few shapes occur and
little is compiled. It is no part of a space or of any weights, and nothing is ever cut off.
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
    """N observations, as an environment gives them, as arrays `[N, ...]`."""
    try:
        return _packed(space, observations)
    except (ValueError, TypeError, KeyError, IndexError, AttributeError) as error:
        raise InputError(f"An observation is not one of {space}: {error}.") from error


def unpadded(space: Space, row: Tree) -> Any:
    """The observation that one row of `padded` holds."""
    match space:
        case spaces.Dict():
            return {key: unpadded(inner, row[key]) for key, inner in space.items()}
        case spaces.Tuple():
            return tuple(map(unpadded, space, row))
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
    """For each array of `values`, where it holds real items and not padding. NumPy or TensorFlow.

    `valid` is the same for the leading axes.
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


def _packed(space: Space, values: Sequence[Any]) -> Tree:
    def entry(space: Space, *column: Any) -> Tree:
        match space:
            case spaces.Text():
                texts = [np.frombuffer(text.encode(), np.uint8) for text in column]
                return _sequences(held_as(space), texts)
            case spaces.Graph():
                return _packed(held_as(space), [_as_sequences(space, graph) for graph in column])
            case spaces.Sequence():
                return _sequences(space, column)
        return _block(space, column)

    return map_entries(entry, space, *values)


def _sequences(space: spaces.Sequence, sequences: Sequence[Any]) -> Tree:
    """The items of all sequences are converted as one list, and then dealt out to their rows."""
    inner = space.feature_space
    if space.stack and isinstance(inner, _NESTED):
        counts = [_count_stacked(inner, sequence) for sequence in sequences]
        items = map_entries(_end_to_end, inner, *sequences)
    else:
        counts, items = list(map(len, sequences)), _end_to_end(inner, *sequences)
    most = max(counts, default=0)
    if most > MOST_ITEMS:
        raise ValueError(f"it has {most:,} items, and at most {MOST_ITEMS:,} are supported")
    present = np.arange(_capacity(most)) < np.array(counts, int)[:, None]

    def dealt(flat: np.ndarray) -> np.ndarray:
        rows = np.zeros((*present.shape, *flat.shape[1:]), flat.dtype)
        rows[present] = flat
        return rows

    return {"items": map_tree(dealt, items), "present": present.astype(np.int32)}


def _capacity(count: int) -> int:
    """A power of two. Where padding costs more than compiling does, also three quarters of one."""
    power = max(LEAST_CAPACITY, 1 << (count - 1).bit_length())
    return 3 * power // 4 if 256 < count <= 3 * power // 4 else power


def _end_to_end(space: Space, *sequences: Any) -> Tree:
    if isinstance(space, _NESTED) or varies_in_size(space):
        return _packed(space, [item for sequence in sequences for item in sequence])
    return np.concatenate([_block(space, sequence) for sequence in sequences or [()]])


def _block(space: Any, values: Any) -> np.ndarray:
    """`[len(values), *space.shape]`."""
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
