"""Episodes, which run across batches: their returns as they end, and whole ones on request."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hgail.core import random
from hgail.core.batch import Batch
from hgail.core.program import to_numpy
from hgail.data.tree import Tree, concatenate, map_tree, take
from hgail.sampling.sampler import Sampler


class Endings(NamedTuple):
    """The E episodes that ended in a batch, in the order in which they did."""

    slots: np.ndarray
    returns: np.ndarray  # Undiscounted, and the environment's own.
    lengths: np.ndarray
    info: dict[str, np.ndarray]  # Each entry's largest value in the episode, or NaN if none came.


def tally(so_far: Tree, batch: Batch) -> tuple[Tree, Endings]:
    """Add a batch to the totals of the episodes under way (None at first). Take those that end."""
    rewards, valid, terminated, truncated, steps, info = to_numpy(
        (batch.rewards, batch.valid, batch.terminated, batch.truncated, batch.steps, batch.info)
    )
    length, n = valid.shape
    so_far, ended = so_far or {"return": np.zeros(n), "info": {}}, terminated | truncated
    # Slot after slot, with the totals so far in front and a spare step behind to carry them on.
    cuts = np.concatenate([np.ones((1, n), bool), np.zeros((1, n), bool), ended]).T.ravel()
    edges = np.flatnonzero(cuts)
    times, slots = np.nonzero(ended & valid)
    finished = np.searchsorted(edges, slots * (length + 2) + times + 1, "right") - 1
    under_way = np.searchsorted(edges, np.arange(1, n + 1) * (length + 2) - 1, "right") - 1

    def totals(
        reduce: np.ufunc, before: np.ndarray, values: np.ndarray, blank: float
    ) -> np.ndarray:
        rows = [before[None], np.where(valid, values, blank), np.full((1, n), blank)]
        return reduce.reduceat(np.concatenate(rows).T.ravel(), edges)

    returns = totals(np.add, so_far["return"], rewards, 0.0)
    largest = {
        name: totals(np.fmax, so_far["info"].get(name, np.full(n, np.nan)), values, np.nan)
        for name, values in (info or {}).items()
    }
    endings = Endings(
        slots, returns[finished], steps[times, slots] + 1, map_tree(lambda x: x[finished], largest)
    )
    return map_tree(lambda x: x[under_way], {"return": returns, "info": largest}), endings


def endless_batches(
    sampler: Sampler, weights: Tree, seed: int, *stream: str | int
) -> Iterator[Batch]:
    """Batches from one policy, on the random stream that `stream` names."""
    state, index = sampler.start(random.stream(seed, *stream)), 0
    while True:
        state, batch = sampler.sample(weights, state, random.make_key(seed, *stream, index))
        index += 1
        yield batch


def quotas(episodes: int, slots: int) -> np.ndarray:
    """How many episodes each slot must give. Taking the first to end would favour short ones."""
    return (episodes + np.arange(slots)[::-1]) // slots


def first_endings(batches: Iterator[Batch], wanted: np.ndarray) -> Endings:
    """The first `wanted[i]` episodes of each slot i."""
    so_far, left, found = None, wanted.copy(), []
    while left.any():
        so_far, endings = tally(so_far, next(batches))
        kept = np.zeros(len(endings.slots), bool)
        for index, slot in enumerate(endings.slots):
            kept[index] = left[slot] > 0
            left[slot] -= kept[index]
        found.append(map_tree(lambda x, kept=kept: x[kept], endings))
    return concatenate(found)


def assemble(under_way: Tree, batch: Batch, rows: Tree) -> tuple[Tree, list[tuple[int, Tree]]]:
    """Cut `rows` `[T, N, ...]` into the episodes of `batch`. Both are in NumPy.

    `under_way` has each slot's pieces from earlier batches, and is None at first. Returns it moved
    on, and the slot and the rows `[steps, ...]` of each episode that ended.
    """
    ended, finished = batch.ended, []
    under_way = list(under_way or [[]] * ended.shape[1])
    for slot in np.flatnonzero(batch.valid.any(0)).tolist():
        times = np.flatnonzero(batch.valid[:, slot])
        for run in np.split(times, np.flatnonzero(ended[times[:-1], slot]) + 1):
            # After a resume, an episode may start though the one before it never ended.
            pieces = under_way[slot] if batch.steps[run[0], slot] else []
            under_way[slot] = [*pieces, take(rows, (run, slot))]
            if ended[run[-1], slot]:
                finished.append((slot, concatenate(under_way[slot])))
                under_way[slot] = []
    return under_way, finished


def whole_episodes(batches: Iterator[Batch], wanted: np.ndarray) -> Iterator[tuple[int, Batch]]:
    """The first `wanted[i]` episodes of each slot i, with i, as NumPy arrays `[steps, ...]`."""
    left, under_way = wanted.copy(), None
    while left.any():
        batch = to_numpy(next(batches))
        needed = batch._replace(valid=batch.valid & (left > 0))
        under_way, finished = assemble(under_way, needed, batch)
        for slot, episode in finished:
            if left[slot]:
                left[slot] -= 1
                yield slot, episode
