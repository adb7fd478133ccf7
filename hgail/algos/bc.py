"""Behavioural cloning: maximum likelihood of examples under one policy."""

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from hgail.core import random
from hgail.core.adam import init_adam, minimize
from hgail.core.backend import Tensor, tf
from hgail.core.kernel import kernel
from hgail.core.program import to_numpy
from hgail.core.tensors import Positions, as_rows, gather, masked_mean, positions_of
from hgail.data.tree import Tree
from hgail.policies.context import Examples
from hgail.policies.heads import with_log_stds_of
from hgail.policies.policy import Policy

MINIBATCH = 128
_WINDOW, _BURN_IN = 32, 8  # For a recurrent policy, in its decisions.
_SECONDS_BETWEEN_REPORTS = 1.0


def log_likelihood(policy: Policy, weights: Tree, examples: Examples) -> Tensor:
    """The mean of log π(action | context) over the valid examples."""
    log_prob = policy.replay(weights, examples.context).log_prob(as_rows(examples.actions))
    return masked_mean(log_prob, as_rows(examples.valid))


def held_out_rows(starts: np.ndarray) -> np.ndarray:
    """`[S]`: every tenth episode, or of fewer than ten episodes the last tenth of the rows."""
    episodes = starts.cumsum()
    return episodes % 10 == 0 if episodes[-1] >= 10 else np.arange(len(starts)) >= 0.9 * len(starts)


def minibatches(
    policy: Policy, decisions: Positions
) -> Callable[[Callable, Tensor, int], Examples]:
    """For the `decisions` in demonstrations `[S, 1]`, a function `(examples_at, key, size)`.

    It draws about `size` decisions, and calls `examples_at` with their rows, `[T, N]`. A recurrent
    policy gets windows of consecutive decisions, and starts each with an empty memory. So a row
    counts once its episode has started inside the window, or once the memory has had time to fill.
    """
    positions, total = decisions

    def draw(examples_at: Callable[[Tensor], Examples], key: Tensor, size: int) -> Examples:
        if not policy.memory_size:
            return examples_at(decisions.draw(key, size)[None])
        offsets, windows = tf.range(_WINDOW)[:, None], math.ceil(2 * size / _WINDOW)
        order = (random.integers(key, [1, windows], total) + offsets) % total
        examples = examples_at(tf.gather(positions, order))
        started = tf.cumsum(tf.cast(examples.context.starts, tf.int32)) > 0
        memory = tf.zeros([_WINDOW, windows, policy.memory_size])
        context = examples.context._replace(memory=memory)
        return Examples(context, examples.actions, started | (offsets >= _BURN_IN))

    return draw


def clone(
    policy: Policy,
    weights: Tree,
    examples: Examples,
    steps: int,
    rate: float,
    key: Tensor,
    vary: Callable[[Examples, Tensor], Examples] | None,
    progress: Callable[[int, int, float], None],
) -> tuple[Tree, float]:
    """Adam with cosine decay, on examples `[S, 1]`. Returns the weights and the log-likelihood.

    Standard deviations stay as they are: they set how far the policy explores afterwards.
    `vary(examples, key)` alters each minibatch. `progress(done, steps, loss)` is called about once
    a second, and how the steps are divided for it changes no number.
    """
    trained, adam, done, stride = weights, init_adam(weights), 0, 4
    while True:
        started, stop = time.monotonic(), min(steps, done + stride)
        span = np.array([done, stop, steps], np.int32)
        trained, adam, loss, fit = _train(policy, trained, adam, examples, span, rate, key, vary)
        if stop > done:
            if not math.isfinite(float(loss)):  # As in `minimize`, all of it is discarded.
                return clone(policy, weights, examples, 0, rate, key, vary, progress)
            progress(stop, steps, float(loss))
        if stop == steps:
            return trained, float(fit)
        seconds = max(time.monotonic() - started, 1e-3)
        done, stride = stop, math.ceil(stride * _SECONDS_BETWEEN_REPORTS / seconds)


@kernel
def _train(
    policy: Policy,
    weights: Tree,
    adam: Tree,
    examples: Examples,
    span: Tensor,
    rate: Tensor,
    key: Tensor,
    vary: Callable[[Examples, Tensor], Examples] | None,
) -> tuple[Tree, Tree, Tensor, Tensor]:
    """Take the steps from `span[0]` to `span[1]`, of `span[2]` in all.

    Returns the weights, Adam's moments, the mean loss and, after the last step, the log-likelihood.
    """
    first, stop, steps = tf.unstack(span)
    rows = as_rows(examples)
    draw = minibatches(policy, positions_of(rows.valid))

    def sample(index: Tensor, size: int) -> Examples:
        return draw(lambda chosen: gather(rows, chosen), random.fold(key, index), size)

    def loss(trained: Tree, index: Tensor) -> Tensor:
        index += first
        some = sample(index, MINIBATCH)
        some = vary(some, random.fold(random.fold(key, index), 1)) if vary else some
        return -log_likelihood(policy, with_log_stds_of(trained, weights), some)

    def decayed(index: Tensor) -> Tensor:
        return rate * (1 + tf.cos(math.pi * tf.cast((first + index) / steps, tf.float32))) / 2

    def final_fit() -> Tensor:
        return log_likelihood(policy, trained, sample(steps, 1024))

    trained, adam, mean_loss = minimize(loss, weights, adam, stop - first, decayed)
    return trained, adam, mean_loss, tf.cond(tf.equal(stop, steps), final_fit, lambda: 0.0)


def held_out_losses(
    policy: Policy, weights: Tree, examples: Examples, *settings: Any
) -> dict[str, float]:
    """The negative log-likelihoods of a second clone, which is fitted without the held-out rows.

    `settings` are the remaining arguments of `clone`.
    """
    valid = to_numpy(examples.valid)
    held_out = held_out_rows(to_numpy(examples.context.starts)[:, 0])[:, None]
    if not held_out.any():
        return {}
    weights, fit = clone(policy, weights, examples._replace(valid=valid & ~held_out), *settings)
    unseen = examples._replace(valid=valid & held_out)
    _, held_out_fit = clone(policy, weights, unseen, 0, *settings[1:])
    return {"training_loss": -fit, "held_out_loss": -held_out_fit}
