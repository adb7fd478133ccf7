"""Vector environments, which step N copies of an environment together."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from hgail.data.tree import Tree


class Transition(NamedTuple):
    """One step of N environments, in new arrays of the types in `hgail.data.spaces`."""

    next_observations: Tree  # The result of the step, before any automatic reset.
    rewards: np.ndarray  # [N] float32
    terminated: np.ndarray  # [N] bool
    truncated: np.ndarray  # [N] bool, which includes reaching the time limit.
    observations: Tree  # The next inputs of the policy, after any automatic reset.
    info: dict[str, np.ndarray]  # `is_success` and `info_metrics`, each [N], NaN if absent.


class VectorEnv(Protocol):
    def reset(self, seeds: Sequence[int]) -> Tree:
        """Start an episode in each environment, given one seed below 2**31 for each."""

    def step(self, actions: Tree) -> Transition:
        """Apply actions `[N, ...]`, which must lie inside the action space."""

    def close(self) -> None: ...
