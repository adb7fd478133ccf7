"""Smoothing in a hidden Markov model, by the forward-backward algorithm (Rabiner, 1989)."""

from collections.abc import Callable

import numpy as np

from hgail.core.backend import Tensor, tf
from hgail.core.tensors import scan
from hgail.data.tree import Tree

# These floors keep all probabilities within the range of float32. They also let an overwhelming
# likelihood move a chain that should never switch, which `episode_means` corrects.
_MAX_LOG_RATIO = 30.0
_TINY = 1e-20


def forward_backward(
    log_likelihoods: Tensor, predict: Callable[[Tensor, Tree], Tensor], context: Tree
) -> tuple[Tensor, Tensor]:
    """Return the smoothed p(z_t | x_{1:T}) `[T, B, ...]`, and log p(x_t | x_{<t}) `[T, B]`.

    log_likelihoods: `[T, B, ...]`, log p(x_t | z_t) for B sequences. The trailing axes index z.
    predict: `predict(probs, context[t])` is Σ_z probs(z) p(z_t | z), and must be linear in
        `probs` `[B, ...]`. The distribution before the first step is uniform.
    """
    axes = list(range(2 - len(log_likelihoods.shape), 0))

    def total(x: Tensor) -> Tensor:
        return tf.reduce_sum(x, axes, keepdims=True)

    def forward(probs: Tensor, step: Tree) -> tuple[Tensor, Tree]:
        joint = predict(probs, step[1]) * step[0]
        probs = joint / total(joint)
        return probs + _TINY, (probs + _TINY, total(joint))

    def backward(message: Tensor, step: Tree) -> tuple[Tensor, Tensor]:
        # The gradient of a linear map applies its transpose.
        probe = tf.identity(message)
        (earlier,) = tf.gradients(predict(probe, step[1]), [probe], [message * step[0]])
        return earlier / total(earlier) + _TINY**0.5, message

    peak = tf.reduce_max(log_likelihoods, axes, keepdims=True)
    steps = tf.exp(tf.maximum(log_likelihoods - peak, -_MAX_LOG_RATIO)), context
    ones = tf.ones(log_likelihoods.shape[1:])
    _, (filtered_probs, scales) = scan(forward, ones / total(ones), steps)
    _, messages = scan(backward, ones, steps, reverse=True)
    joint = filtered_probs * messages
    return joint / total(joint), tf.reshape(tf.math.log(scales) + peak, log_likelihoods.shape[:2])


def episode_means(probs: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Replace each row of `probs` `[S, K]` by its episode's mean. `starts` is `[S]`."""
    totals = np.add.reduceat(probs, np.flatnonzero(starts))
    return (totals / totals.sum(1, keepdims=True))[starts.cumsum() - 1]
