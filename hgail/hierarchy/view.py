"""A batch from one level's point of view. For an upper level that is a semi-Markov process."""

import math
from typing import NamedTuple

import numpy as np
from gymnasium import spaces

from hgail.algos.algo import View
from hgail.algos.bc import minibatches
from hgail.core import random
from hgail.core.backend import Tensor, tf
from hgail.core.batch import Batch, Expert, Iteration
from hgail.core.kernel import kernel
from hgail.core.normalizer import identity_normalizer
from hgail.core.program import to_numpy
from hgail.core.returns import until_next_decision
from hgail.core.tensors import as_rows, gather
from hgail.data.tree import Tree
from hgail.policies.context import Examples
from hgail.policies.stack import Stack, follows_on
from hgail.rewards.handler import Mix

_EXPERT_ROWS = 512
_TOO_FEW_TO_MATTER = 192  # Decisions in a batch. A smaller view would only cost a compilation.
_ABSORBING_STEPS = 1000  # After a termination, with neither a discount nor a time limit.


class _Spans(NamedTuple):
    """From each decision to the level's next one, `[M, N]`."""

    first: Tensor  # Indices into the batch's T × N rows.
    last: Tensor
    valid: Tensor
    rewards: Tensor
    durations: Tensor


def capacity(stack: Stack, depth: int, batch: Batch) -> int:
    """The rows that hold a level's decisions: T halved as often as they fit, so few sizes occur."""
    rows, n = batch.valid.shape
    if not stack.decides_at_every_step(depth):
        timing = Batch._make([None] * len(batch))._replace(
            valid=batch.valid, steps=batch.steps, latents=batch.latents
        )
        decided = stack.decisions(depth, to_numpy(timing))
        most = max(_TOO_FEW_TO_MATTER / n, np.count_nonzero(decided, axis=0).max())
        while rows > 1 and math.ceil(rows / 2) >= most:
            rows = math.ceil(rows / 2)
    return int(rows)


@kernel
def level_view(
    stack: Stack,
    depth: int,
    rows: int,
    batch: Batch,
    mix: Mix,
    discount: Tensor,
    iteration: Iteration,
) -> tuple[View, dict[str, Tensor]]:
    """The level's view, with its decisions in `rows` rows, and the mean of each of its rewards."""
    normalizer = iteration.normalizer
    rewards = step_rewards(batch, mix, discount, stack.spec.horizon)
    examples, goes_on = stack.examples(depth, normalizer, batch), follows_on(batch)
    outcomes = stack.next_context(depth, normalizer, batch), batch.terminated, goes_on
    if not stack.decides_at_every_step(depth):
        spans = _spans(examples.valid, goes_on, rewards, discount, rows)
        examples = gather(as_rows(examples), spans.first)._replace(valid=spans.valid)
        outcomes = gather(as_rows(outcomes), spans.last)
        rewards, discount = spans.rewards, discount ** tf.cast(spans.durations, tf.float32)
    next_context, terminated, goes_on = outcomes
    expert = iteration.expert if iteration.expert and iteration.expert.cloning_weights else None
    view = View(
        *examples,
        rewards=tf.where(examples.valid, rewards, 0.0),
        discounts=tf.where(terminated | ~examples.valid, 0.0, discount),
        next_context=next_context,
        continues=goes_on & examples.valid,
        expert=expert and _sample(stack, depth, normalizer, expert, random.fold(iteration.key, 0)),
        key=random.fold(iteration.key, 1),
        expert_weight=_cloning_factor(stack, depth, expert, mix) if expert else 1.0,
    )
    return view, mix.means(batch.valid)


def raw_view(
    stack: Stack,
    depth: int,
    rows: int,
    batch: Batch,
    mix: Mix,
    discount: float,
    iteration: Iteration,
) -> tuple[View, dict[str, Tensor]]:
    """`level_view` with the observations left raw, for a buffer that outlives the normaliser."""
    raw = iteration._replace(normalizer=identity_normalizer(stack.spec.observation_space))
    view, means = level_view(stack, depth, rows, batch, mix, discount, raw)
    return view._replace(normalizer=iteration.normalizer), means


def _cloning_factor(stack: Stack, depth: int, expert: Expert, mix: Mix) -> Tensor:
    """The factor on the cloning weight. For level 0's discrete actions it rises as the
    discriminator's margin falls, unless hidden skills have set a factor already."""
    factor = expert.cloning_weights[depth]
    if depth or not isinstance(stack.spec.action_space, spaces.Discrete):
        return factor
    return tf.where(factor > 1, factor, mix.cloning_boost())


def step_rewards(batch: Batch, mix: Mix, discount: Tensor, horizon: int | None) -> Tensor:
    """The mixed reward. A termination also receives the absorbing state's return, γ r / (1 - γ)."""
    reward = mix.total()
    steps = tf.where(discount < 1, discount / (1 - discount), float(horizon or _ABSORBING_STEPS))
    absorbing_return = tf.where(batch.terminated, steps * reward.after_ending, 0.0)
    return tf.where(batch.valid, reward.steps + absorbing_return, 0.0)


def _spans(
    decided: Tensor, goes_on: Tensor, rewards: Tensor, discount: Tensor, rows: int
) -> _Spans:
    """Steps before a column's first decision belong to one in the last batch, and are left out."""
    length, n = decided.shape
    last = ~goes_on | tf.concat([decided[1:], decided[:1]], 0)
    sums, durations = until_next_decision(rewards, last, discount)

    ones = tf.cast(decided, tf.int32)
    columns, index = tf.range(n)[None], tf.reshape(tf.range(length * n), [length, n])
    places = tf.where(decided, tf.cumsum(ones, exclusive=True), rows) * n + columns
    first = tf.scatter_nd(tf.reshape(places, [-1, 1]), as_rows(index), [(rows + 1) * n])
    first = tf.reshape(first[: rows * n], [rows, n])
    sums, durations = gather(as_rows((sums, durations)), first)
    valid = tf.range(rows)[:, None] < tf.reduce_sum(ones, 0)
    return _Spans(first, first + (durations - 1) * n, valid, sums, durations)


def _sample(stack: Stack, depth: int, normalizer: Tree, expert: Expert, key: Tensor) -> Examples:
    draw = minibatches(stack.policies[depth], expert.decisions[depth])

    def examples_at(chosen: Tensor) -> Examples:
        return stack.examples(depth, normalizer, gather(as_rows(expert.batch), chosen))

    return draw(examples_at, key, _EXPERT_ROWS // (4 if depth else 1))
