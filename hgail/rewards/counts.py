"""Bonuses for reaching states that are new, in the episode or in the run (Yuan et al., 2018)."""

from collections.abc import Sequence

import numpy as np

from hgail.core.batch import Batch, Iteration
from hgail.core.kernel import part
from hgail.data.spec import EnvSpec
from hgail.data.tree import Tree
from hgail.errors import InputError
from hgail.rewards.fingerprints import Fingerprinter, joined


@part
class _Bonus:
    """`keys` and `bins` say which observations are one state: see `Fingerprinter`."""

    spec: EnvSpec
    keys: Sequence[str] | None = None
    bins: int = 10

    def __post_init__(self) -> None:
        self._fingerprints = Fingerprinter(self.spec.observation_space, self.keys, self.bins)


@part
class EpisodicBonus(_Bonus):
    """A reward of 1 for a step into a state that its episode has not been in."""

    def init(self, rng: np.random.Generator) -> Tree:
        """The states of the episodes under way, and the environment index of each."""
        return {"states": np.zeros(0, np.uint64), "slots": np.zeros(0, np.int64)}

    def update(
        self, seen: Tree, batch: Batch, iteration: Iteration
    ) -> tuple[Tree, np.ndarray, dict[str, float]]:
        n, starts = batch.valid.shape[1], batch.valid & (batch.steps == 0)
        episodes = np.cumsum(starts, 0) * n + np.arange(n)  # One under way has its environment's..
        first_states = self._fingerprints(batch.observations, starts)
        reached = self._fingerprints(batch.next_observations, batch.valid)
        states = np.concatenate([seen["states"], first_states, reached])
        owners = np.concatenate([seen["slots"], episodes[starts], episodes[batch.valid]])

        is_new = earlier_visits(joined([states, owners])) == 0
        rewards = np.zeros(batch.valid.shape, np.float32)
        rewards[batch.valid] = is_new[len(states) - len(reached) :]
        kept = is_new & np.isin(owners, episodes[-1])
        return {"states": states[kept], "slots": owners[kept] % n}, rewards, {}


@part
class CumulativeBonus(_Bonus):
    """A reward of n^-power for the run's nth step into a state."""

    power: float = 1 / 3

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.power > 0:
            raise InputError(f"power is {self.power!r}, but must be above 0.")

    def init(self, rng: np.random.Generator) -> Tree:
        """The states so far, sorted, and the visits to each."""
        return {"states": np.zeros(0, np.uint64), "visits": np.zeros(0, np.int64)}

    def update(
        self, table: Tree, batch: Batch, iteration: Iteration
    ) -> tuple[Tree, np.ndarray, dict[str, float]]:
        reached = self._fingerprints(batch.next_observations, batch.valid)
        distinct = np.unique(reached)
        left, right = (np.searchsorted(table["states"], distinct, s) for s in ("left", "right"))
        states = np.insert(table["states"], left[left == right], distinct[left == right])
        visits = np.insert(table["visits"], left[left == right], 0)

        places = np.searchsorted(states, reached)
        rewards = np.zeros(batch.valid.shape, np.float32)
        rewards[batch.valid] = (1.0 + visits[places] + earlier_visits(reached)) ** -self.power
        np.add.at(visits, places, 1)
        return {"states": states, "visits": visits}, rewards, {"states": len(states)}


def earlier_visits(states: np.ndarray) -> np.ndarray:
    """For each of `states` [B], how many before it are equal to it."""
    order = np.argsort(states, kind="stable")
    visits = np.empty(len(states), np.int64)
    visits[order] = np.arange(len(states)) - np.searchsorted(states[order], states[order])
    return visits
