"""Nested dicts, tuples and lists of arrays. Observations, batches and all state have this form."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import optree

Tree: TypeAlias = Any

map_tree = optree.tree_map
leaves = optree.tree_leaves


def take(tree: Tree, index: Any) -> Tree:
    """Index every array along its first axis."""
    return map_tree(lambda leaf: leaf[index], tree)


def stack(trees: Sequence[Tree]) -> Tree:
    """Join trees of one shape along a new first axis."""
    return map_tree(lambda *arrays: np.stack(arrays), *trees)


def concatenate(trees: Sequence[Tree]) -> Tree:
    """Join trees along their first axis."""
    return map_tree(lambda *arrays: np.concatenate(arrays), *trees)


def named_leaves(tree: Tree) -> dict[str, Any]:
    """Each array under its path, such as `levels/0/policy`."""
    accessors, arrays, _ = optree.tree_flatten_with_accessor(tree)
    names = (
        "/".join(str(getattr(step, "field", step.entry)) for step in path) for path in accessors
    )
    return dict(zip(names, arrays, strict=True))
