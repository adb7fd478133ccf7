"""Trust region policy optimisation (Schulman et al., 2015), with GAE."""

from typing import Any

import numpy as np

from hgail.algos.algo import View
from hgail.algos.baselines import Baseline
from hgail.algos.cloning import log_likelihood
from hgail.algos.natural_gradient import conjugate_gradient, dot, fisher_product, line_search
from hgail.core.backend import Tensor, tf
from hgail.core.kernel import kernel, part, unseen
from hgail.core.phases import phase
from hgail.core.program import in_background
from hgail.core.returns import generalized_advantages
from hgail.core.tensors import as_rows, masked_mean, masked_moments, ravel
from hgail.data.tree import Tree, map_tree
from hgail.policies.context import Context, Examples
from hgail.policies.heads import overreach, with_deviations_of
from hgail.policies.policy import Policy

_LEAST_FISHER_ROWS = 256


@part
class TRPO:
    """Maximises E[π/π_old · A] + entropy_bonus · H + bc_weight · the expert's log-likelihood,
    within a mean KL of `step_size`. If `decays`, that bound falls to 0 over the level's iterations,
    since under a constant one the last iterate wanders.

    Where a Gaussian's mean is far outside the action space, every draw is clipped to one action,
    and no advantage can pull it back. So that distance is penalised, unless an expert's likelihood
    holds the mean in place.
    """

    env: Any = unseen()
    policy: Policy
    baseline: Baseline
    step_size: float = 0.01
    decays: bool = True
    gae_lambda: float = 0.95
    entropy_bonus: float = 0.0
    bc_weight: float = 0.1
    cg_iterations: int = 10
    cg_damping: float = 0.1
    fisher_stride: int = 5
    backtracks: int = 12
    overreach_penalty: float = 0.1

    def init(self, policy_weights: Tree, rng: np.random.Generator) -> dict[str, Tree]:
        return {"policy": policy_weights, "baseline": self.baseline.init(rng)}

    def update(self, state: Tree, view: View) -> tuple[Tree, dict[str, Tensor]]:
        max_kl = self.step_size * (1 - view.progress * self.decays) * (not view.warming_up)
        view = view._replace(warming_up=False)  # It is in `max_kl`, and would cost a compilation.
        weights, examples = state["policy"], Examples(view.context, view.actions, view.valid)
        with phase("baseline"):
            advantages, returns, explained = self.advantages(state["baseline"], view)
        # The level above can start meanwhile, and the baseline is not needed until the next batch.
        with in_background():
            with phase("trpo"):
                policy, metrics = self.step(
                    weights, examples, advantages, view.expert, float(max_kl), view.expert_weight
                )
            with phase("baseline"):
                baseline = self.fit(state["baseline"], view.context, returns, view.valid, view.key)
        return {"policy": policy, "baseline": baseline}, {**metrics, "ExplainedVariance": explained}

    @kernel
    def advantages(self, state: Tree, view: View) -> tuple[Tensor, Tensor, Tensor]:
        """The advantages and the returns `[M, N]`, and the baseline's explained variance."""
        values, next_values = (
            tf.where(
                view.valid, tf.reshape(self.baseline.predict(state, rows), view.valid.shape), 0.0
            )
            for rows in as_rows((view.context, view.next_context))
        )
        advantages = generalized_advantages(
            view.rewards, view.discounts, view.continues, values, next_values, self.gae_lambda
        )
        returns = values + advantages
        missed, total = (masked_moments(x, view.valid)[1] for x in (advantages, returns))
        return advantages, returns, tf.where(total > 0, 1 - missed / total, 0.0)

    @kernel
    def fit(
        self, state: Tree, context: Context, returns: Tensor, valid: Tensor, key: Tensor
    ) -> Tree:
        return self.baseline.fit(state, *as_rows((context, returns, valid)), key)

    @kernel
    def step(
        self,
        weights: Tree,
        examples: Examples,
        advantages: Tensor,
        expert: Examples | None,
        max_kl: Tensor,
        expert_weight: Tensor = 1.0,
    ) -> tuple[Tree, dict[str, Tensor]]:
        """One step, or none if the curvature, the line search or any number is bad."""
        start, unravel = ravel(weights)
        actions, valid, advantages = as_rows((examples.actions, examples.valid, advantages))
        mean, variance = masked_moments(advantages, valid)
        advantages = tf.where(valid, (advantages - mean) / (tf.sqrt(variance) + 1e-8), 0.0)
        current = self.policy.replay(unravel(start), examples.context)
        old = map_tree(tf.stop_gradient, current)
        old_log_prob = old.log_prob(actions)

        def objective(vector: Tensor, new: Any) -> Tensor:
            ratio = tf.exp(tf.where(valid, new.log_prob(actions) - old_log_prob, 0.0))
            gains = ratio * advantages + self.entropy_bonus * new.entropy()
            if expert is None:
                gains -= self.overreach_penalty * overreach(self.policy.spec.action_space, new)
            value = masked_mean(gains, valid)
            if expert is not None:
                means_only = with_deviations_of(unravel(vector), weights)
                likelihood = log_likelihood(self.policy, means_only, expert)
                value += self.bc_weight * expert_weight * likelihood
            return value

        before = objective(start, current)
        (gradient,) = tf.gradients(before, [start])
        some = self._subsample(examples)
        fisher = fisher_product(
            lambda vector: self.policy.replay(unravel(vector), some.context),
            start,
            as_rows(some.valid),
        )
        direction = conjugate_gradient(
            lambda v: fisher(v) + self.cg_damping * v, gradient, self.cg_iterations
        )
        curvature = dot(direction, gradient)  # Conjugate gradient makes this equal xᵀFx.
        finite = tf.math.is_finite(curvature + before)
        usable = finite & (curvature > 0) & (max_kl > 0)
        full_step = tf.where(usable, direction * tf.sqrt(2 * max_kl / curvature), 0.0)

        def measure(fraction: Tensor) -> tuple[Tensor, Tensor]:
            vector = start + fraction * full_step
            new = self.policy.replay(unravel(vector), examples.context)
            return objective(vector, new), masked_mean(old.kl(new), valid)

        fraction, gain, kl = line_search(
            measure, before, max_kl, tf.where(usable, self.backtracks, 0)
        )
        return unravel(start + fraction * full_step), {
            "MeanKL": kl,
            "Entropy": masked_mean(old.entropy(), valid),
            "SurrogateGain": gain,
            "LineSearchFailed": usable & (fraction <= 0),
            "CurvatureNotPositive": finite & (curvature <= 0),
            "NotFinite": ~finite,
        }

    def _subsample(self, examples: Examples) -> Examples:
        """One row in `fisher_stride`, or for a recurrent policy one whole column in so many."""
        length, n = examples.valid.shape
        stride = max(1, min(self.fisher_stride, length * n // _LEAST_FISHER_ROWS))
        if self.policy.memory_size:
            return map_tree(lambda x: x[:, ::stride], examples)
        return map_tree(lambda x: x[None, ::stride], as_rows(examples))
