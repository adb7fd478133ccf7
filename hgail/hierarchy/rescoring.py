"""What a level gives its algo, so that a replay buffer never holds stale rewards."""

from collections.abc import Callable, Mapping

import numpy as np

from hgail.algos.algo import Rescoring
from hgail.core.batch import Batch, Latent
from hgail.core.kernel import kernel
from hgail.core.program import to_numpy
from hgail.data.tree import Tree, take
from hgail.hierarchy.view import step_rewards
from hgail.policies.stack import Stack
from hgail.rewards.handler import Mix
from hgail.rewards.source import Scorer

_step_rewards: Callable = kernel(step_rewards)


def rescoring_for(
    stack: Stack, depth: int, batch: Batch, mix: Mix, discount: float, scorers: Mapping[str, Scorer]
) -> Rescoring | None:
    """None unless some reward in `mix` has a scorer. The others stay as they were first given."""
    current = {name: scorers[name] for name in mix.rewards if name in scorers}
    if not current:
        return None

    def mixed(steps: Batch, rewards: Tree) -> np.ndarray:
        ends = Batch._make([None] * len(steps))
        ends = ends._replace(terminated=steps.terminated, valid=steps.valid)
        terms = mix._replace(rewards=rewards)
        return to_numpy(_step_rewards(ends, terms, discount, stack.spec.horizon))

    def current_rewards(stored: dict[str, Tree]) -> np.ndarray:
        steps = _as_batch(stored)
        rewards = {name: score(steps) for name, score in current.items()}
        return stored["fixed_rewards"] + mixed(steps, rewards)[:, 0]

    batch = to_numpy(batch)
    fixed = mixed(batch, {name: x for name, x in mix.rewards.items() if name not in current})
    index, durations = _steps_of_decisions(stack.decisions(depth, batch), batch)
    steps = take(_as_stored(batch) | {"fixed_rewards": fixed}, index)
    return Rescoring(steps, durations, discount, current_rewards)


def _steps_of_decisions(decided: np.ndarray, batch: Batch) -> tuple[Tree, np.ndarray]:
    """Return the index of the decisions' steps, by environment, and each decision's duration.

    As in the view, steps before an environment's first decision are left out.
    """
    follows = batch.valid & np.roll(batch.valid & ~batch.ended, 1, 0)
    follows[0] = False
    decided, starts = decided.T.ravel(), (decided | ~follows).T.ravel()
    spans = starts.cumsum() - 1
    envs, times = np.divmod(np.flatnonzero(decided[starts][spans]), len(follows))
    return (times, envs), np.bincount(spans)[decided[starts]]


def _as_stored(batch: Batch) -> dict[str, Tree]:
    """A checkpoint keeps no named tuples."""
    stored = {k: v for k, v in batch._asdict().items() if not k.endswith("memories")}
    return stored | {k: [x._asdict() for x in stored[k]] for k in ("latents", "next_latents")}


def _as_batch(stored: dict[str, Tree]) -> Batch:
    """Lay the steps out as one environment's, `[S, 1]`."""
    fields = take({k: v for k, v in stored.items() if k in Batch._fields}, np.s_[:, None])
    latents = {k: tuple(Latent(**x) for x in fields[k]) for k in ("latents", "next_latents")}
    return Batch(**fields | latents)
