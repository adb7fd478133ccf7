"""A replay buffer of successful episodes, in groups, so that easy ones can't crowd out the rest."""

import hashlib
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hgail.algos.episodes import Episodes
from hgail.data.masks import at
from hgail.data.tree import Tree, leaves, take
from hgail.errors import require_whole


class Memory(NamedTuple):
    """The state of a buffer: a few flat arrays, however many groups there are. Oldest first."""

    episodes: Episodes = Episodes()
    groups: np.ndarray = np.zeros(0, np.int64)  # [E], the key of each episode's group.
    digests: np.ndarray = np.zeros(0, np.int64)  # [E], equal for two copies of an episode.


@dataclass(frozen=True)
class SuccessReplay:
    """Keeps at most `capacity` episodes in each group: the best, and among equals the latest.

    Episodes share a group if their first observations agree in the entry `group_by`, such as
    "goal" or "page/goal". "" is the whole observation, and None makes one group of all.
    """

    group_by: str | None = None
    capacity: int = 1000

    def __post_init__(self) -> None:
        require_whole("The replay's capacity", self.capacity, 1, 1_000_000)

    def init(self) -> Memory:
        return Memory()

    def keys(self, episodes: Episodes) -> np.ndarray:
        """[E], the key of each episode's group."""
        if self.group_by is None or not len(episodes.lengths):
            return np.zeros(len(episodes.lengths), np.int64)
        entry = at(episodes.steps["observations"], tuple(filter(None, self.group_by.split("/"))))
        return np.array([_digest(take(entry, row)) for row in episodes.firsts], np.int64)

    def holds(self, memory: Memory, episodes: Episodes, keys: Tree = None) -> np.ndarray:
        """[E], whether each episode is in the replay."""
        keys = self.keys(episodes) if keys is None else keys
        return np.isin(_digests(episodes, keys), memory.digests)

    def add(self, memory: Memory, episodes: Episodes, keys: Tree = None) -> Memory:
        """Remember the successes that are new.

        With whole numbers `[E]` of the caller's own as `keys`, steps need only have "actions".
        """
        won = np.flatnonzero(episodes.successes)
        episodes = episodes.take(won)
        keys = self.keys(episodes) if keys is None else np.asarray(keys, np.int64)[won]
        digests = _digests(episodes, keys)
        distinct = np.sort(np.unique(digests, return_index=True)[1])
        new = distinct[~np.isin(digests[distinct], memory.digests)]
        if not len(new):
            return memory
        joined = memory.episodes.join(episodes.take(new))
        groups, digests = np.r_[memory.groups, keys[new]], np.r_[memory.digests, digests[new]]
        kept = _rank_in_group(groups, joined.returns) < self.capacity
        return Memory(joined if kept.all() else joined.take(kept), groups[kept], digests[kept])


def _rank_in_group(groups: np.ndarray, returns: np.ndarray) -> np.ndarray:
    """0 for the best of its group."""
    places = np.arange(len(groups))
    order = np.lexsort((-places, -returns, groups))
    ranks = places - np.searchsorted(groups[order], groups[order])
    return ranks[np.argsort(order)]


def _digests(episodes: Episodes, keys: np.ndarray) -> np.ndarray:
    """An episode is known by its group, its first observation and its actions."""
    digests = []
    for key, first, length in zip(keys, episodes.firsts, episodes.lengths, strict=True):
        start = take(episodes.steps.get("observations"), first)
        actions = take(episodes.steps["actions"], slice(first, first + length))
        digests.append(_digest((key, length, start, actions)))
    return np.array(digests, np.int64)


def _digest(tree: Tree) -> int:
    """Of the values that are not zero and their places, so that padding changes nothing."""
    content = hashlib.blake2b(digest_size=8)
    for array in map(np.atleast_1d, leaves(tree)):
        places = np.nonzero(array)
        content.update(b"".join(x.tobytes() for x in (np.intp(len(places[0])), *places)))
        content.update(array[places].astype(np.result_type(array, np.int64)).tobytes())
    return int.from_bytes(content.digest(), signed=True)
