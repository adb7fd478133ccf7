"""Turns a "replay" view into n-step transitions, and stores them with their rewards up to date."""

import numpy as np

from hgail.algos.algo import Rescoring, View
from hgail.algos.replay_buffer import Replay, bytes_in_a_row, recall, remember, size_of
from hgail.core.program import to_numpy
from hgail.data.tree import Tree, take

_USUAL_STEPS, _USUAL_BYTES = 100_000, 2**28  # Of a replay buffer.
_STEPS_AT_ONCE, _BYTES_AT_ONCE = 4096, 2**24  # Of the stored steps that are scored in one call.


def transitions(view: View, lookahead: int) -> dict[str, Tree]:
    """The view's decisions as NumPy rows, by environment. Each has the rewards, the discount and
    the outcome of `lookahead` decisions, or of as many as its episode and the batch hold."""
    view = to_numpy(view)
    envs, times = np.nonzero(view.valid.T)
    singles = take((view.rewards, view.discounts, view.continues), (times, envs))
    rewards, discounts, last = _n_step_returns(lookahead, *singles)
    own = {"context": view.context._asdict(), "actions": view.actions, "continues": view.continues}
    return take(own, (times, envs)) | {
        "rewards": rewards,
        "discounts": discounts,
        "next_context": take(view.next_context._asdict(), (times[last], envs[last])),
    }


def store(
    state: Tree,
    rows: dict[str, Tree],
    rescoring: Rescoring | None,
    lookahead: int,
    size: int | None = None,
) -> Tree:
    """Return an algo's `state` with `rows` added to its "replay", which keeps the latest `size`.

    With `rescoring`, the state also keeps the rows' steps, and every row is scored afresh.
    """
    row_bytes, state = bytes_in_a_row(rows), dict(state)
    steps = state.pop("replay_steps", [])
    # Rows that were stored without their steps can't be scored again.
    replay = state["replay"] if bool(steps) == bool(rescoring) else []
    if rescoring is None:
        most = size or min(_USUAL_STEPS, _USUAL_BYTES // row_bytes + 1)
        return state | {"replay": remember(replay, rows, most)}

    duration = rescoring.durations.mean()
    row_bytes += duration * bytes_in_a_row(rescoring.steps)
    most = size or max(1, int(min(_USUAL_STEPS / duration, _USUAL_BYTES / row_bytes)))
    replay = remember(replay, rows | {"durations": rescoring.durations}, most)
    steps = remember(steps, rescoring.steps, int(_column(replay, "durations").sum()))
    return state | {"replay": _rescore(replay, steps, rescoring, lookahead), "replay_steps": steps}


def _rescore(replay: Replay, steps: Replay, rescoring: Rescoring, lookahead: int) -> Replay:
    """Return `replay` with the current rewards. `steps` are those of its rows, in order."""
    total = size_of(steps)
    width = min(_STEPS_AT_ONCE, _BYTES_AT_ONCE // bytes_in_a_row(rescoring.steps) + 1)
    # The last block wraps around, so that all have one shape.
    blocks = (recall(steps, first + np.arange(width)) for first in range(0, total, width))
    step_rewards = np.concatenate([rescoring.step_rewards(block) for block in blocks])[:total]

    durations, continues = _column(replay, "durations"), _column(replay, "continues")
    firsts = durations.cumsum() - durations
    discounted = step_rewards * rescoring.discount ** (np.arange(total) - firsts.repeat(durations))
    singles = np.add.reduceat(discounted, firsts), rescoring.discount**durations, continues
    rewards = _n_step_returns(lookahead, *singles)[0].astype(np.float32)
    shares = np.split(rewards, np.cumsum([size_of([block]) for block in replay[:-1]], dtype=int))
    return [block | {"rewards": share} for block, share in zip(replay, shares, strict=True)]


def _n_step_returns(
    n: int, rewards: np.ndarray, discounts: np.ndarray, continues: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For consecutive decisions `[D]`: each one's return, its discount and its last decision."""
    returns, products, last = rewards, discounts, np.arange(len(rewards))
    for _ in range(n - 1):
        goes_on = continues[last]
        last = last + goes_on
        returns = np.where(goes_on, returns + products * rewards[last], returns)
        products = np.where(goes_on, products * discounts[last], products)
    return returns, products, last


def _column(replay: Replay, name: str) -> np.ndarray:
    return np.concatenate([block[name] for block in replay])
