"""Which demonstrated episodes truly ended, and which were only cut off."""

import numpy as np

from hgail.data.demonstrations import Demonstrations
from hgail.errors import InputError


def true_endings(demos: Demonstrations, horizon: int | None, endings: str = "auto") -> np.ndarray:
    """`[E]` bool. `endings` is "terminal" or "truncated" to say so of all episodes, or "auto".

    Under "auto", an episode that lasts to the time limit was cut off, whatever its flag says:
    many recorders mark both alike. A shorter one ended, unless it is flagged as not terminal.
    """
    if endings in ("terminal", "truncated"):
        return np.full(demos.n_episodes, endings == "terminal")
    if endings != "auto":
        raise InputError(f"endings must be auto, terminal or truncated, not {endings!r}.")
    claimed, unflagged = demos.claimed_endings()
    lengths = demos.lengths
    if horizon is not None:
        return (claimed | unflagged) & (lengths < horizon)
    # The recorder may still have had a limit. It shows as a longest length that recurs.
    longest = lengths == lengths.max()
    cut = longest & (longest.sum() > 1 or demos.n_episodes == 1)
    return claimed | (unflagged & ~cut)
