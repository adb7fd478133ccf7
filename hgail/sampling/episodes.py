"""Tracks episodes across batches, to report their returns or to collect them whole."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hgail.core import random
from hgail.core.batch import Batch
from hgail.core.program import to_numpy
from hgail.data.tree import Tree, concatenate, map_tree, take
from hgail.sampling.sampler import Sampler


class EpisodeStats(NamedTuple):
    """Statistics `[E]` of the episodes that ended in a batch, in the order in which they ended."""

    env_indices: np.ndarray
    returns: np.ndarray  # The undiscounted sums of the environment's rewards.
    lengths: np.ndarray
    info: dict[str, np.ndarray]  # Each entry's maximum over the episode, or NaN if it was absent.
    final_success: np.ndarray  # Whether `is_success` was true at the episode's last step.


def tally(running: Tree, batch: Batch) -> tuple[Tree, EpisodeStats]:
    """Add a batch to the running totals (None at first). Return them and the finished episodes."""
    rewards, valid, terminated, truncated, steps, info = to_numpy(
        (batch.rewards, batch.valid, batch.terminated, batch.truncated, batch.steps, batch.info)
    )
    length, n = valid.shape
    running, ended = running or {"return": np.zeros(n), "info": {}}, terminated | truncated
    # Each environment's steps lie between its running total and a spare step for the next total.
    cuts = np.concatenate([np.ones((1, n), bool), np.zeros((1, n), bool), ended]).T.ravel()
    edges = np.flatnonzero(cuts)
    times, env_indices = np.nonzero(ended & valid)
    finished = np.searchsorted(edges, env_indices * (length + 2) + times + 1, "right") - 1
    unfinished = np.searchsorted(edges, np.arange(1, n + 1) * (length + 2) - 1, "right") - 1

    def totals(reduce: np.ufunc, before: np.ndarray, values: np.ndarray, fill: float) -> np.ndarray:
        rows = [before[None], np.where(valid, values, fill), np.full((1, n), fill)]
        return reduce.reduceat(np.concatenate(rows).T.ravel(), edges)

    returns = totals(np.add, running["return"], rewards, 0.0)
    largest = {
        name: totals(np.fmax, running["info"].get(name, np.full(n, np.nan)), values, np.nan)
        for name, values in (info or {}).items()
    }
    lengths, final_info = steps[times, env_indices] + 1, map_tree(lambda x: x[finished], largest)
    success = (info or {}).get("is_success", np.zeros(valid.shape))[times, env_indices] > 0
    endings = EpisodeStats(env_indices, returns[finished], lengths, final_info, success)
    return map_tree(lambda x: x[unfinished], {"return": returns, "info": largest}), endings


def endless_batches(
    sampler: Sampler, weights: Tree, seed: int, *stream: str | int
) -> Iterator[Batch]:
    """Yield batches from fixed weights, using the random stream that `stream` names."""
    state = sampler.start(random.stream(seed, *stream))
    for index in itertools.count():
        state, batch = sampler.sample(weights, state, random.make_key(seed, *stream, index))
        yield batch


def quotas(episodes: int, n_envs: int) -> np.ndarray:
    """Divide episodes among environments. Taking the first to end would favour short ones."""
    return (episodes + np.arange(n_envs)[::-1]) // n_envs


def first_episode_stats(batches: Iterator[Batch], wanted: np.ndarray) -> EpisodeStats:
    """Return the statistics of the first `wanted[i]` episodes of each environment i."""
    running, remaining, found = None, wanted.copy(), []
    while remaining.any():
        running, endings = tally(running, next(batches))
        kept = np.zeros(len(endings.env_indices), bool)
        for index, env_index in enumerate(endings.env_indices):
            kept[index] = remaining[env_index] > 0
            remaining[env_index] -= kept[index]
        found.append(map_tree(lambda x, kept=kept: x[kept], endings))
    return concatenate(found)


def assemble(unfinished: Tree, batch: Batch, rows: Tree) -> tuple[Tree, list[tuple[int, Tree]]]:
    """Split the NumPy `rows` `[T, N, ...]` into the episodes of the NumPy `batch`.

    `unfinished` holds each environment's rows from earlier batches, and is None at first. It is
    returned updated, with the environment index and rows `[steps, ...]` of each finished episode.
    """
    ended, finished = batch.ended, []
    unfinished = list(unfinished or [[]] * ended.shape[1])
    for env_index in np.flatnonzero(batch.valid.any(0)).tolist():
        times = np.flatnonzero(batch.valid[:, env_index])
        for run in np.split(times, np.flatnonzero(ended[times[:-1], env_index]) + 1):
            # After a resume, an episode may start although the previous one never ended.
            pieces = unfinished[env_index] if batch.steps[run[0], env_index] else []
            unfinished[env_index] = [*pieces, take(rows, (run, env_index))]
            if ended[run[-1], env_index]:
                finished.append((env_index, concatenate(unfinished[env_index])))
                unfinished[env_index] = []
    return unfinished, finished


def whole_episodes(batches: Iterator[Batch], wanted: np.ndarray) -> Iterator[tuple[int, Batch]]:
    """Yield i and the NumPy steps of each of the first `wanted[i]` episodes of environment i."""
    remaining, unfinished = wanted.copy(), None
    while remaining.any():
        batch = to_numpy(next(batches))
        needed = batch._replace(valid=batch.valid & (remaining > 0))
        unfinished, finished = assemble(unfinished, needed, batch)
        for env_index, episode in finished:
            if remaining[env_index]:
                remaining[env_index] -= 1
                yield env_index, episode
