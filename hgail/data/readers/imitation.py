"""The .npz layout of the `imitation` library: concatenated episodes with final observations."""

import numpy as np

from hgail.data.demonstrations import Demonstrations
from hgail.data.readers.archive import Archive, read_all
from hgail.data.readers.selection import Selection
from hgail.data.rows import as_flags, require_rows
from hgail.errors import InputError


def matches(archive: Archive) -> bool:
    return all(name in archive for name in ("obs", "acts", "indices"))


def read(archive: Archive, selection: Selection) -> Demonstrations:
    # `infos` is pickled, so it is not read.
    observations, actions, splits, rewards, terminal = read_all(
        [archive.optional(name) for name in ("obs", "acts", "indices", "rews", "terminal")]
    )
    edges = np.concatenate([[0], splits, [len(actions)]]).astype(int)
    if (np.diff(edges) <= 0).any():
        raise InputError(f"indices must increase, and stay between 0 and {len(actions):,}.")
    n_episodes = len(edges) - 1
    if len(observations) != len(actions) + n_episodes:
        raise InputError(
            f"obs has {len(observations):,} rows, but {len(actions):,} actions in "
            f"{n_episodes:,} episodes need {len(actions) + n_episodes:,}."
        )
    starts = np.zeros(len(actions), bool)
    starts[edges[:-1]] = True
    terminals = None
    if terminal is not None:
        terminal = as_flags("terminal", terminal)
        require_rows("terminal", terminal, n_episodes, "the list of episodes")
        terminals = np.zeros(len(actions), bool)
        terminals[edges[1:] - 1] = terminal
    finals = edges[1:] + np.arange(n_episodes)
    steps = np.delete(observations, finals, axis=0)
    return Demonstrations(
        steps, actions, starts, rewards, terminals, observations[finals], format="imitation"
    )
