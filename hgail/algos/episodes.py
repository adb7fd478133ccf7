"""Whole episodes, and the view of an algo that learns from them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hgail.data.tree import Tree, concatenate, take
from hgail.policies.stack import Stack


class Episodes(NamedTuple):
    """E episodes end to end, in NumPy. With no arguments, there are none.

    `steps` holds `[S, ...]`: raw "observations", level 0's "actions" as it drew them, and
    "latents", which has the "value", "previous" and "decided" of each latent, lowest first.
    """

    steps: Tree = None
    lengths: np.ndarray = np.zeros(0, np.int64)
    returns: np.ndarray = np.zeros(0)  # Of the level's mix of rewards, undiscounted.
    successes: np.ndarray = np.zeros(0, bool)

    @classmethod
    def of(
        cls, observations: Tree, actions: Tree, lengths: Any, returns: Any = None, latents: Any = ()
    ) -> "Episodes":
        """Successes that no rollout gave, such as demonstrations or the finds of a search."""
        steps = {"observations": observations, "actions": actions, "latents": list(latents)}
        returns = np.ones(len(lengths)) if returns is None else np.asarray(returns, float)
        return cls(steps, np.asarray(lengths, np.int64), returns, np.ones(len(lengths), bool))

    @property
    def firsts(self) -> np.ndarray:
        """[E], the row at which each episode starts."""
        return np.cumsum(self.lengths) - self.lengths

    @property
    def owners(self) -> np.ndarray:
        """[S], the episode of each row."""
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    @property
    def times(self) -> np.ndarray:
        """[S], each row's index in its episode."""
        return np.arange(self.lengths.sum()) - np.repeat(self.firsts, self.lengths)

    def take(self, index: Any) -> "Episodes":
        """The episodes that `index` selects, in its order."""
        taken = Episodes(None, self.lengths[index], self.returns[index], self.successes[index])
        rows = np.repeat(self.firsts[index], taken.lengths) + taken.times
        return taken._replace(steps=take(self.steps, rows))

    def join(self, *others: "Episodes") -> "Episodes":
        parts = [part for part in (self, *others) if len(part.lengths)]
        return concatenate(parts) if parts else self


class EpisodeView(NamedTuple):
    """Takes the place of the `View`, for an algo whose `view` is "episodes"."""

    episodes: Episodes  # Those that ended in this batch, wherever they began.
    stack: Stack
    depth: int
    normalizer: Tree
    states: Sequence[Tree]  # Of every level's algo, as the iteration began. Only to be read.
    key: np.ndarray
    progress: float = 0.0  # Through this level's iterations, from 0 towards 1.
    warming_up: bool = False  # If so, leave the policy as it is.
