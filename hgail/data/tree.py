"""Nested dicts, tuples and lists of arrays. Observations, batches and all state have this form."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
import optree

type Tree = Any

map_tree = optree.tree_map
leaves = optree.tree_leaves


def take(tree: Tree, index: Any) -> Tree:
    """Index every array along its first axis."""
    return map_tree(lambda leaf: leaf[index], tree)


def stack(trees: Sequence[Tree]) -> Tree:
    """Join trees of one shape along a new first axis."""
    return _join_trees(np.stack, trees)


def concatenate(trees: Sequence[Tree]) -> Tree:
    """Join trees along their first axis."""
    return _join_trees(np.concatenate, trees)


def to_one_capacity(trees: Sequence[Tree], pad: Any = np.pad) -> list[Tree]:
    """Pad each sequence in trees of arrays `[N, ...]` to its largest capacity in any tree."""

    def is_sequence(node: Tree) -> bool:
        return isinstance(node, dict) and node.keys() == {"items", "present"}

    def widen(array: Any, *others: Any) -> Any:
        gaps = (np.max([x.shape for x in others], 0) - np.array(array.shape)).tolist()[1:]
        return pad(array, [(0, 0), *((0, gap) for gap in gaps)]) if any(gaps) else array

    def entry(*nodes: Tree) -> Tree:
        return map_tree(widen, *nodes) if is_sequence(nodes[0]) else nodes[0]

    if not any(map(is_sequence, leaves(trees[0], is_sequence))):
        return list(trees)
    widest = reduce(lambda a, b: map_tree(entry, a, a, b, is_leaf=is_sequence), trees)
    return [map_tree(entry, tree, widest, is_leaf=is_sequence) for tree in trees]


def _join_trees(join: Any, trees: Sequence[Tree]) -> Tree:
    try:
        return map_tree(lambda *arrays: join(arrays), *trees)
    except ValueError:  # Capacities differ. Checking in advance would slow down fixed shapes.
        return map_tree(lambda *arrays: join(arrays), *to_one_capacity(trees))


def named_leaves(tree: Tree) -> dict[str, Any]:
    """The arrays by their paths, such as `levels/0/policy`."""
    accessors, arrays, _ = optree.tree_flatten_with_accessor(tree)
    names = (
        "/".join(str(getattr(step, "field", step.entry)) for step in path) for path in accessors
    )
    return dict(zip(names, arrays, strict=True))
