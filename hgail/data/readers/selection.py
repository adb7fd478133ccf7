"""The options that select parts of a demonstration file."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from hgail.data.tree import Tree, named_leaves
from hgail.errors import InputError


@dataclass(frozen=True)
class Selection:
    """The keyword arguments of `load_demonstrations`."""

    obs_keys: Sequence[str] | None = None
    split: str | None = None
    obs_columns: Sequence[str] | None = None
    action_columns: Sequence[str] | None = None
    reward_column: str | None = None
    episode_column: str | None = None

    def observations(self, tree: Tree) -> Tree:
        """Keep the observations in `obs_keys`. Nested ones are named by path, as `arm/angle`."""
        if self.obs_keys is None or not isinstance(tree, dict):
            return tree
        available = named_leaves(tree) | tree
        for key in self.obs_keys:
            if key not in available:
                raise InputError(f"There is no observation {key!r}, only {listing(available)}.")
        return {key: available[key] for key in self.obs_keys}


def listing(names: Iterable[str], most: int = 20) -> str:
    """Join names for an error message, abbreviating a long list."""
    items = list(names)
    return ", ".join(items[:most] + ["..."] * (len(items) > most)) or "nothing"
