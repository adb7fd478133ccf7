"""The likelihood of whole episodes under one level's policy, and steps up a weighted sum of it."""

from typing import NamedTuple

import numpy as np

from hgail.algos.episodes import Episodes, EpisodeView
from hgail.core.adam import minimize
from hgail.core.backend import Tensor, tf
from hgail.core.batch import Batch, Latent
from hgail.core.kernel import kernel
from hgail.core.program import to_numpy
from hgail.core.tensors import as_rows
from hgail.data.tree import Tree, map_tree
from hgail.policies.stack import Stack

_LEAST_ROWS = 64


class Decisions(NamedTuple):
    """A level's decisions in R rows. R is a power of two, so that little is compiled."""

    batch: Batch  # [R, 1]. The rows that fill it up repeat the first, and are not valid.
    owners: np.ndarray  # [R], the episode of each row.


def decisions_in(episodes: Episodes, stack: Stack, depth: int) -> Decisions:
    steps = episodes.steps
    decided = steps["latents"][depth - 1]["decided"] if depth else np.ones_like(episodes.times)
    rows = np.flatnonzero(decided)
    size = max(_LEAST_ROWS, 1 << (len(rows) - 1).bit_length())
    valid, rows = np.arange(size) < len(rows), np.pad(rows, (0, size - len(rows)))
    taken, times = map_tree(lambda x: x[rows, None], (steps, episodes.times.astype(np.int32)))
    sizes = [policy.memory_size for policy in stack.policies]
    batch = Batch._make([None] * len(Batch._fields))._replace(
        observations=taken["observations"],
        actions=taken["actions"],
        valid=valid[:, None],
        steps=times,
        latents=tuple(Latent(**latent, clock=None) for latent in taken["latents"]),
        memories=tuple(np.zeros((size, 1, n), np.float32) if n else None for n in sizes),
    )
    return Decisions(batch, episodes.owners[rows])


def log_probs(view: EpisodeView, weights: Tree, episodes: Episodes) -> np.ndarray:
    """[E]: log π(episode), the sum over the decisions of the view's level, under `weights`."""
    batch, owners = decisions_in(episodes, view.stack, view.depth)
    rows = to_numpy(_log_probs(view.stack, view.depth, view.normalizer, weights, batch))
    return np.bincount(owners, rows, len(episodes.lengths))


def ascend(
    view: EpisodeView, state: Tree, episodes: Episodes, weights: np.ndarray, rate: float
) -> tuple[Tree, Tensor]:
    """One step of Adam up Σ weights[e] log π(episode e). A weight may be negative.

    `state` has the "policy" and its "adam". Returns it moved, and minus that sum.
    """
    batch, owners = decisions_in(episodes, view.stack, view.depth)
    moving = {name: state[name] for name in ("policy", "adam")}
    factors = np.asarray(weights, np.float32)[owners]
    moved, loss = _ascend(
        view.stack, view.depth, view.normalizer, moving, batch, factors, float(rate)
    )
    return state | moved, loss


@kernel
def _log_probs(stack: Stack, depth: int, normalizer: Tree, weights: Tree, batch: Batch) -> Tensor:
    context, actions, valid = stack.examples(depth, normalizer, batch)
    log_prob = stack.policies[depth].replay(weights, context).log_prob(as_rows(actions))
    return tf.where(as_rows(valid), log_prob, 0.0)


@kernel
def _ascend(
    stack: Stack,
    depth: int,
    normalizer: Tree,
    state: Tree,
    batch: Batch,
    factors: Tensor,
    rate: Tensor,
) -> tuple[Tree, Tensor]:
    def loss(weights: Tree, _: Tensor) -> Tensor:
        return -tf.reduce_sum(factors * _log_probs(stack, depth, normalizer, weights, batch))

    policy, adam, value = minimize(loss, state["policy"], state["adam"], 1, rate)
    return {"policy": policy, "adam": adam}, value
