"""Many copies of an environment, stepped together. Each copy is a slot."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from hgail.data.tree import Tree


class Transition(NamedTuple):
    """One step of N slots, in new arrays of the types in `hgail.data.spaces`."""

    next_observations: Tree  # What the step led to, also where it ended an episode.
    rewards: np.ndarray  # [N] float32
    terminated: np.ndarray  # [N] bool
    truncated: np.ndarray  # [N] bool. The horizon is included.
    observations: Tree  # What to act on next: a new episode's first, where one ended.
    info: dict[str, np.ndarray]  # `is_success` and `info_metrics`, [N], NaN if the step gave none.


class VectorEnv(Protocol):
    def reset(self, seeds: Sequence[int]) -> Tree:
        """Start an episode in each slot, from one seed below 2**31 for each."""

    def step(self, actions: Tree) -> Transition:
        """Apply `[N, ...]` actions, which lie inside the action space."""

    def close(self) -> None: ...
