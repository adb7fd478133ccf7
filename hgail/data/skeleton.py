"""JSON serialisation of nested containers, so that no stored file needs pickle."""

from collections.abc import Callable
from typing import Any

from hgail.data.tree import Tree


def to_skeleton(tree: Tree, store: Callable[[Any], Any] = lambda leaf: leaf) -> Any:
    """Convert `tree` to JSON data, replacing each leaf with `store(leaf)`."""
    if isinstance(tree, dict):
        return {"dict": [[to_skeleton(k), to_skeleton(v, store)] for k, v in tree.items()]}
    if isinstance(tree, tuple) and hasattr(tree, "_asdict"):
        fields = {name: to_skeleton(value, store) for name, value in tree._asdict().items()}
        return {"record": f"{type(tree).__module__}:{type(tree).__name__}", "fields": fields}
    if isinstance(tree, tuple | list):
        kind = "tuple" if isinstance(tree, tuple) else "list"
        return {kind: [to_skeleton(value, store) for value in tree]}
    return None if tree is None else {"leaf": store(tree)}


def from_skeleton(
    data: Any,
    record: Callable[[str, dict[str, Any]], Any] = lambda _, fields: fields,
    fetch: Callable[[Any], Any] = lambda leaf: leaf,
) -> Tree:
    """The inverse of `to_skeleton`. A named tuple becomes `record(reference, fields)`."""

    def read(node: Any) -> Tree:
        match node:
            case {"dict": items}:
                return {from_skeleton(key): read(value) for key, value in items}
            case {"record": reference, "fields": fields}:
                return record(reference, {name: read(value) for name, value in fields.items()})
            case {"tuple": values}:
                return tuple(map(read, values))
            case {"list": values}:
                return list(map(read, values))
            case {"leaf": leaf}:
                return fetch(leaf)
        return None

    return read(data)
