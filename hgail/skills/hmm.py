"""The posterior over a hidden Markov chain, by forward-backward (Rabiner, 1989)."""

from collections.abc import Callable

import numpy as np

from hgail.core.backend import Tensor, tf
from hgail.core.tensors import scan
from hgail.data.tree import Tree

# These floors keep every belief within what float32 can hold. They also let overwhelming evidence
# move a chain that should stay put, which `episode_means` undoes.
_MOST_SURPRISE = 30.0
_TINY = 1e-20


def forward_backward(
    evidence: Tensor, advance: Callable[[Tensor, Tree], Tensor], context: Tree
) -> tuple[Tensor, Tensor]:
    """p(z_t | all steps) `[T, B, ...]`, and log p(step t | those before it) `[T, B]`.

    evidence: `[T, B, ...]`, log p(step t | z_t) for B sequences. The trailing axes index z.
    advance: `advance(belief, context[t])` is Σ_z belief(z) p(z_t | z), and must be linear in
        `belief` `[B, ...]`. The belief before the first step is uniform.
    """
    axes = list(range(2 - len(evidence.shape), 0))

    def total(x: Tensor) -> Tensor:
        return tf.reduce_sum(x, axes, keepdims=True)

    def forward(belief: Tensor, step: Tree) -> tuple[Tensor, Tree]:
        joint = advance(belief, step[1]) * step[0]
        belief = joint / total(joint)
        return belief + _TINY, (belief + _TINY, total(joint))

    def backward(message: Tensor, step: Tree) -> tuple[Tensor, Tensor]:
        # The gradient of a linear map applies its transpose.
        probe = tf.identity(message)
        (earlier,) = tf.gradients(advance(probe, step[1]), [probe], [message * step[0]])
        return earlier / total(earlier) + _TINY**0.5, message

    peak = tf.reduce_max(evidence, axes, keepdims=True)
    steps = tf.exp(tf.maximum(evidence - peak, -_MOST_SURPRISE)), context
    ones = tf.ones(evidence.shape[1:])
    _, (beliefs, scales) = scan(forward, ones / total(ones), steps)
    _, messages = scan(backward, ones, steps, reverse=True)
    joint = beliefs * messages
    return joint / total(joint), tf.reshape(tf.math.log(scales) + peak, evidence.shape[:2])


def episode_means(beliefs: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """`beliefs` `[S, K]`, with each row replaced by the mean of its episode."""
    totals = np.add.reduceat(beliefs, np.flatnonzero(starts))
    return (totals / totals.sum(1, keepdims=True))[starts.cumsum() - 1]
