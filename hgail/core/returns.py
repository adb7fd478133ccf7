"""Returns and advantages. Time is the first axis, and every array is `[T, N]`."""

from hgail.core.backend import Tensor, tf
from hgail.core.tensors import scan


def discounted_sums(x_t: Tensor, discount_t: Tensor) -> Tensor:
    """y_t = x_t + discount_t · y_{t+1}, with y_T = 0."""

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
    """GAE (Schulman et al., 2016): A_t = δ_t + discount_t · λ · A_{t+1}.

    δ_t = r_t + discount_t · v_next - v_t. `discount_t` is 0 only at a true ending. `continues_t`
    is false wherever row t + 1 does not follow on, which stops the sum but not the bootstrap.
    """
    delta_t = r_t + discount_t * v_next - v_t
    return discounted_sums(delta_t, tf.where(continues_t, discount_t * lambda_, 0.0))


def until_next_decision(r_t: Tensor, last_t: Tensor, discount: Tensor) -> tuple[Tensor, Tensor]:
    """From each step to the next where `last_t` is true: Σ γ^i r_{t+i}, and the steps taken."""
    going_on = 1 - tf.cast(last_t, tf.float32)
    rewards, durations = tf.unstack(
        discounted_sums(
            tf.stack([r_t, tf.ones_like(r_t)], 1), tf.stack([discount * going_on, going_on], 1)
        ),
        axis=1,
    )
    return rewards, tf.cast(durations, tf.int32)
