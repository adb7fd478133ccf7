"""Adam (Kingma and Ba, 2015), with its moments as explicit state."""

from collections.abc import Callable

import numpy as np

from hgail.core.backend import Tensor, tf
from hgail.core.tensors import ravel, repeat, where
from hgail.data.tree import Tree, leaves

_BETA_1, _BETA_2, _EPSILON = 0.9, 0.999, 1e-8


def init_adam(weights: Tree) -> Tree:
    size = sum(int(np.prod(array.shape)) for array in leaves(weights))
    return {
        "mean": np.zeros(size, np.float32),
        "square": np.zeros(size, np.float32),
        "steps": np.zeros((), np.float32),
    }


def minimize(
    loss: Callable[[Tree, Tensor], Tensor],
    weights: Tree,
    moments: Tree,
    steps: int | Tensor,
    rate: Tensor | Callable[[Tensor], Tensor],
    weight_decay: Tensor = None,
) -> tuple[Tree, Tree, Tensor]:
    """Take `steps` Adam steps on `loss(weights, index)`. `rate` may be a function of the index.

    With a `weight_decay` this is AdamW (Loshchilov and Hutter, 2019). It returns the weights, the
    moments and the mean loss. An update that is not finite is discarded, but its loss is returned.
    """
    start, unravel = ravel(weights)

    def step(index: Tensor, carry: Tree) -> Tree:
        vector, moments, total = carry
        value = loss(unravel(vector), index)
        (gradient,) = tf.gradients(value, [vector])
        mean = _BETA_1 * moments["mean"] + (1 - _BETA_1) * gradient
        square = _BETA_2 * moments["square"] + (1 - _BETA_2) * tf.square(gradient)
        t = moments["steps"] + 1
        step_size = rate(index) if callable(rate) else rate
        if weight_decay is not None:
            vector *= 1 - step_size * weight_decay
        size = step_size * tf.sqrt(1 - _BETA_2**t) / (1 - _BETA_1**t)
        vector -= size * mean / (tf.sqrt(square) + _EPSILON)
        return vector, {"mean": mean, "square": square, "steps": t}, total + value

    vector, new_moments, total = repeat(step, (start, moments, 0.0), steps)
    finite = tf.math.is_finite(tf.reduce_sum(vector) + tf.reduce_sum(new_moments["square"]))
    vector, moments = where(finite, (vector, new_moments), (start, moments))
    return unravel(vector), moments, total / tf.cast(steps, tf.float32)
