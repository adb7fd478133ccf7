"""Returns and advantages. Time is the first axis, and every array is `[T, N]`."""

from hgail.core.backend import Tensor, tf
from hgail.core.tensors import scan


def discounted_sums(x_t: Tensor, discount_t: Tensor) -> Tensor:
    """Return y_t = x_t + discount_t · y_{t+1}, with y_T = 0."""

    def step(later: Tensor, inputs: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        total = inputs[0] + inputs[1] * later
        return total, total

    return scan(step, tf.zeros(x_t.shape[1:]), (x_t, discount_t), reverse=True)[1]


def generalized_advantages(
    r_t: Tensor,
    discount_t: Tensor,
    continues_t: Tensor,
    v_t: Tensor,
    v_next: Tensor,
    lambda_: Tensor,
) -> Tensor:
    """Return the GAE advantages (Schulman et al., 2016): A_t = δ_t + discount_t · λ · A_{t+1}.

    Here δ_t = r_t + discount_t · v_next - v_t, and `discount_t` is 0 only at a termination.
    `continues_t` is false where row t + 1 is not the next step, which stops the sum but bootstraps.
    """
    delta_t = r_t + discount_t * v_next - v_t
    return discounted_sums(delta_t, tf.where(continues_t, discount_t * lambda_, 0.0))


def until_next_decision(r_t: Tensor, last_t: Tensor, discount: Tensor) -> tuple[Tensor, Tensor]:
    """Return Σ γ^i r_{t+i} and the number of steps, from each t to the next true `last_t`."""
    continues = 1 - tf.cast(last_t, tf.float32)
    terms = tf.stack([r_t, tf.ones_like(r_t)], 1)
    sums = discounted_sums(terms, tf.stack([discount * continues, continues], 1))
    rewards, durations = tf.unstack(sums, axis=1)
    return rewards, tf.cast(durations, tf.int32)
