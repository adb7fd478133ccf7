"""The pieces of a trust-region step, over weights held as one vector."""

from collections.abc import Callable

from hgail.core.backend import Tensor, tf
from hgail.core.distributions import Distribution
from hgail.core.tensors import masked_mean, repeat, until
from hgail.data.tree import Tree, leaves, map_tree


def dot(a: Tensor, b: Tensor) -> Tensor:
    return tf.reduce_sum(a * b)


def fisher_product(
    distribution_at: Callable[[Tensor], Distribution], weights: Tensor, valid: Tensor
) -> Callable[[Tensor], Tensor]:
    """v ↦ Fv, where F is the Hessian of the mean KL from the distribution at `weights`.

    F = JᵀMJ, with J the Jacobian of the distribution's parameters and M the KL's Hessian in them.
    The network runs forward once, here. Each product then costs one pass for Jv, taken as the
    gradient of the linear map u ↦ Jᵀu, and one for Jᵀ.
    """
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(weights)
        distribution = distribution_at(weights)
    parameters = leaves(distribution)
    probes = [tf.zeros_like(parameter) for parameter in parameters]
    fixed, moving = (map_tree(tf.stop_gradient, distribution) for _ in range(2))
    with tf.GradientTape(persistent=True) as second:
        second.watch([probes, leaves(moving)])
        pulled_back = tape.gradient(parameters, weights, probes)
        kl_slopes = tf.gradients(masked_mean(fixed.kl(moving), valid), leaves(moving))

    def product(vector: Tensor) -> Tensor:
        tangents = second.gradient(pulled_back, probes, vector)
        curved = second.gradient(kl_slopes, leaves(moving), tangents)
        return tape.gradient(parameters, weights, curved)

    return product


def conjugate_gradient(product: Callable[[Tensor], Tensor], b: Tensor, steps: int) -> Tensor:
    """An approximate x with `product(x) = b`. It stays put once the curvature is not positive."""

    def step(_: Tensor, carry: Tree) -> Tree:
        x, residual, direction = carry
        curved, square = product(direction), dot(residual, residual)
        curvature = dot(direction, curved)
        size = tf.where(curvature > 0, square / curvature, 0.0)
        residual -= size * curved
        keep = tf.math.divide_no_nan(dot(residual, residual), square)
        return x + size * direction, residual, residual + keep * direction

    return repeat(step, (tf.zeros_like(b), b, b), steps)[0]


def line_search(
    measure: Callable[[Tensor], tuple[Tensor, Tensor]],
    before: Tensor,
    max_kl: Tensor,
    tries: int,
    shrink: float = 0.8,
) -> tuple[Tensor, Tensor, Tensor]:
    """The largest of 1, shrink, shrink², ... that raises the objective and keeps within `max_kl`.

    `measure(fraction)` gives the objective and the KL. Returns the fraction, the gain and the KL,
    which are all 0 if no fraction will do.
    """

    def attempt(index: Tensor, _: Tree) -> Tree:
        fraction = tf.pow(shrink, tf.cast(index, tf.float32))
        objective, kl = measure(fraction)
        good = (objective > before) & (kl <= max_kl) & tf.math.is_finite(objective)
        return tuple(tf.where(good, x, 0.0) for x in (fraction, objective - before, kl))

    return until(lambda index, found: (index >= tries) | (found[0] > 0), attempt, (0.0, 0.0, 0.0))
