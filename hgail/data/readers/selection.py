"""Which parts of a file the user asked for."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

from hgail.data.tree import Tree, named_leaves
from hgail.errors import InputError


@dataclass(frozen=True)
class Selection:
    """The keyword arguments of `load_demonstrations`."""

    obs_keys: tuple[str, ...] | None = None
    split: str | None = None
    obs_columns: tuple[str, ...] | None = None
    action_columns: tuple[str, ...] | None = None
    reward_column: str | None = None
    episode_column: str | None = None

    def observations(self, tree: Tree) -> Tree:
        """Only the observations in `obs_keys`. A nested one is named by its path, `arm/angle`."""
        if self.obs_keys is None or not isinstance(tree, dict):
            return tree
        available = named_leaves(tree) | tree
        for key in self.obs_keys:
            if key not in available:
                raise InputError(f"There is no observation {key!r}, only {listed(available)}.")
        return {key: available[key] for key in self.obs_keys}


def listed(names: Iterable[str], most: int = 20) -> str:
    """Names for a message, cut short if there are many."""
    shown = list(islice(names, most + 1))
    return ", ".join(shown[:most] + ["..."] * (len(shown) > most)) or "nothing"
