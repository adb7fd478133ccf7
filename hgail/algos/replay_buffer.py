"""A replay buffer of a level's latest transitions. The rewarded ones can be drawn more often.

A buffer is a list of blocks, oldest first. A block is a dict of NumPy arrays `[rows, ...]`, among
them "rewards". No block is ever altered, and adding rows copies only the newest.
"""

import numpy as np

from hgail.data.tree import Tree, concatenate, leaves, take

Replay = list[dict[str, Tree]]

_BLOCKS = 8  # In a full buffer.


def size_of(replay: Replay) -> int:
    return sum(len(block["rewards"]) for block in replay)


def bytes_in_a_row(rows: Tree) -> int:
    return sum(array[:1].nbytes for array in leaves(rows))


def remember(replay: Replay, rows: dict[str, Tree], most: int) -> Replay:
    """`replay` and then `rows`, less the oldest beyond `most`."""
    if replay and size_of(replay[-1:]) * _BLOCKS < most:
        replay = [*replay[:-1], concatenate([replay[-1], rows])]
    else:
        replay = [*replay, rows]
    while size_of(replay[1:]) >= most:
        replay = replay[1:]
    return [take(replay[0], slice(max(0, size_of(replay) - most), None)), *replay[1:]]


def draw(
    replay: Replay, rng: np.random.Generator, shape: tuple[int, int], rewarded_share: float
) -> np.ndarray:
    """Row numbers `[minibatches, size]`. That share of each minibatch is of rows whose reward is
    above the replay's mean, if there are any, and the rest is of any rows."""
    rewards = np.concatenate([block["rewards"] for block in replay])
    numbers = rng.integers(len(rewards), size=shape)
    if len(rewarded := np.flatnonzero(rewards > rewards.mean(dtype=np.float64))):
        favoured = numbers[:, : round(rewarded_share * shape[1])]
        favoured[:] = rng.choice(rewarded, favoured.shape)
    return numbers


def recall(replay: Replay, numbers: np.ndarray) -> dict[str, Tree]:
    """The rows with those numbers, `[*numbers.shape, ...]`. A negative one counts from the end."""
    edges = np.cumsum([0, *(size_of([block]) for block in replay)])
    distinct, places = np.unique(numbers % edges[-1], return_inverse=True)
    shares = np.split(distinct, np.searchsorted(distinct, edges[1:-1]))
    pieces = zip(replay, shares, edges[:-1], strict=True)
    found = concatenate([take(block, share - first) for block, share, first in pieces])
    return take(found, places.reshape(numbers.shape))
