"""What a TRPO step maximises, as a function of the weights held as one vector."""

from collections.abc import Callable
from dataclasses import dataclass

from hgail.algos.bc import log_likelihood
from hgail.core.backend import Tensor, tf
from hgail.core.blocks import over_blocks
from hgail.core.distributions import Distribution
from hgail.core.tensors import as_grid, as_rows, count
from hgail.data.tree import Tree, map_tree
from hgail.policies.context import Examples
from hgail.policies.heads import out_of_bounds_penalty, with_log_stds_of
from hgail.policies.policy import Policy


@dataclass
class Surrogate:
    """E[π/π_old · A + entropy_bonus · H] + expert_weight · the expert's log-likelihood.

    Where a Gaussian's mean is far outside the action space, every draw is clipped to one action,
    and no advantage can pull it back. So that distance is penalised, unless an expert's likelihood
    holds the mean in place.
    """

    policy: Policy
    start: Tensor  # The weights of π_old.
    unravel: Callable[[Tensor], Tree]
    examples: Examples  # Columns that do not depend on one another, [T, N].
    advantages: Tensor
    expert: Examples | None
    expert_weight: Tensor
    entropy_bonus: Tensor
    bound_penalty: Tensor

    def __post_init__(self) -> None:
        self._total = tf.maximum(count(self.examples.valid), 1.0)

    def at_start(self) -> tuple[Tensor, Tensor, Distribution]:
        """The value, the gradient, and π_old `[T, N]`."""

        def with_gradient(value: Tensor, vector: Tensor) -> tuple[Tensor, Tensor]:
            return value, tf.gradients(value, [vector], unconnected_gradients="zero")[0]

        def add(totals: Tree, block: Tree, fresh: Tensor) -> tuple[Tree, Distribution]:
            vector, examples = tf.identity(self.start), block[0]
            new = self.policy.replay(self.unravel(vector), examples.context)
            old = map_tree(tf.stop_gradient, new)
            share = self._share(self._gains(new, old, *block), examples.valid & fresh)
            totals = map_tree(tf.add, totals, with_gradient(share, vector))
            return totals, as_grid(old, examples.valid.shape)

        totals = with_gradient(self._likelihood(self.start), self.start)
        totals, old = over_blocks(add, totals, (self.examples, self.advantages))
        return *totals, old

    def at(self, vector: Tensor, old: Distribution) -> tuple[Tensor, Tensor]:
        """The value, and the mean KL from `old`."""

        def add(totals: Tree, block: Tree, fresh: Tensor) -> tuple[Tree, Tree]:
            examples, advantages, old = block[0], block[1], as_rows(block[2])
            new = self.policy.replay(self.unravel(vector), examples.context)
            terms = self._gains(new, old, examples, advantages), old.kl(new)
            shares = tuple(self._share(term, examples.valid & fresh) for term in terms)
            return map_tree(tf.add, totals, shares), ()

        totals = self._likelihood(vector), tf.zeros([])
        return over_blocks(add, totals, (self.examples, self.advantages, old))[0]

    def _gains(
        self, new: Distribution, old: Distribution, examples: Examples, advantages: Tensor
    ) -> Tensor:
        actions, valid, advantages = as_rows((examples.actions, examples.valid, advantages))
        ratio = tf.exp(tf.where(valid, new.log_prob(actions) - old.log_prob(actions), 0.0))
        gains = ratio * advantages + self.entropy_bonus * new.entropy()
        if self.expert is None:
            gains -= self.bound_penalty * out_of_bounds_penalty(self.policy.decision_space, new)
        return gains

    def _share(self, terms: Tensor, counted: Tensor) -> Tensor:
        """What a block's rows add to the mean over all examples."""
        total = tf.reduce_sum(tf.where(as_rows(counted), terms, 0.0))
        return total / self._total

    def _likelihood(self, vector: Tensor) -> Tensor:
        if self.expert is None:
            return tf.zeros([])
        means_only = with_log_stds_of(
            self.unravel(vector), self.unravel(tf.stop_gradient(self.start))
        )
        return self.expert_weight * log_likelihood(self.policy, means_only, self.expert)
