"""Action spaces that select one candidate, or k candidates, from the observation."""

from typing import Any

import numpy as np
from gymnasium import spaces

from hgail.errors import InputError


class Pointer(spaces.Discrete):
    """The index of one of at most `n` candidates: the items of a `Sequence` or a `Graph`'s nodes.

    `over` is the path of the candidates in the observation, such as "links" or "page/links". It is
    optional if the observation has only one such entry.
    """

    def __init__(self, n: int, over: str | None = None, seed: Any = None) -> None:
        super().__init__(n, seed=seed)
        self.over = over

    def __repr__(self) -> str:
        return f"Pointer({self.n}, over={self.over!r})"


class Subset(spaces.MultiDiscrete):
    """The indices of `k` distinct candidates among at most `n`, in the order they were sampled.

    `over` is as for `Pointer`. If the observation has no candidates, the values are 0 to `n` - 1.
    If fewer than `k` are legal, all are selected and the first is repeated in the remaining places.
    """

    def __init__(self, n: int, k: int, over: str | None = None, seed: Any = None) -> None:
        if not 1 <= k <= n:
            raise InputError(f"A Subset of {n} candidates takes a k from 1 to {n}, not {k}.")
        super().__init__([n] * k, seed=seed)
        self.n, self.k, self.over = int(n), int(k), over

    def sample(self, mask: Any = None, probability: Any = None) -> np.ndarray:
        """Sample a subset uniformly. `mask` has one entry per candidate."""
        if probability is not None:
            raise InputError("Subset.sample takes a mask, but no probabilities.")
        legal = np.arange(self.n) if mask is None else np.flatnonzero(mask)
        drawn = self.np_random.choice(legal, min(self.k, len(legal)), replace=False)
        return np.pad(drawn, (0, self.k - len(drawn)), constant_values=drawn[0])

    def __repr__(self) -> str:
        return f"Subset({self.n}, {self.k}, over={self.over!r})"
