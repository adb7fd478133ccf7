"""Trust region policy optimisation (Schulman et al., 2015), with GAE."""

import math
from functools import partial
from typing import Any

import numpy as np

from hgail.algos.algo import View
from hgail.algos.baselines import Baseline
from hgail.algos.natural_gradient import conjugate_gradient, dot, fisher_product, line_search
from hgail.algos.surrogate import Surrogate
from hgail.core.backend import Tensor, tf
from hgail.core.blocks import as_columns, map_rows
from hgail.core.kernel import kernel, part, unseen
from hgail.core.phases import phase
from hgail.core.program import in_background
from hgail.core.returns import generalized_advantages
from hgail.core.tensors import as_grid, as_rows, masked_mean, masked_moments, ravel
from hgail.data.spaces import is_discrete
from hgail.data.tree import Tree, map_tree
from hgail.options.part_settings import TRPOSettings
from hgail.policies.context import Context, Examples
from hgail.policies.policy import Policy

_LEAST_FISHER_ROWS, _MOST_FISHER_ROWS = 256, 50_000
_FORGETTING = 0.1


@part
class TRPO(TRPOSettings):
    """Maximises the `Surrogate` within a mean KL of `step_size`.

    If `decays`, that bound falls to 0 over the level's iterations, since under a constant one the
    last iterate wanders. If `adapts`, it also shrinks for a batch whose advantages are small.

    A discrete policy gets an entropy penalty that is annealed up to `sharpening`. Without it the
    policy may rely on its own noise, which is gone when it takes its likeliest actions.
    """

    env: Any = unseen()
    policy: Policy
    baseline: Baseline
    decays: bool = True
    adapts: bool = True
    backtracks: int = 12

    def init(self, policy_weights: Tree, rng: np.random.Generator) -> dict[str, Tree]:
        return {"policy": policy_weights, "baseline": self.baseline.init(rng)}

    def update(self, state: Tree, view: View) -> tuple[Tree, dict[str, Tensor]]:
        max_kl = self.step_size * (1 - view.progress * self.decays) * (not view.warming_up)
        view = view._replace(warming_up=False)  # It is in `max_kl`, and would cost a compilation.
        weights, examples = state["policy"], Examples(view.context, view.actions, view.valid)
        with phase("baseline"):
            advantages, returns, variance, explained = self.advantages(state["baseline"], view)
        if self.adapts:
            share, usual = share_of_usual(float(variance), state.get("usual_variance", 0.0))
            max_kl, state = share * max_kl, state | {"usual_variance": usual}
        entropy_penalty = self.sharpening * view.progress * is_discrete(self.policy.decision_space)
        settings = float(max_kl), view.expert_weight, float(entropy_penalty)
        # The level above can start meanwhile, and the baseline is not needed until the next batch.
        with in_background():
            with phase("trpo"):
                policy, metrics = self.step(weights, examples, advantages, view.expert, *settings)
            with phase("baseline"):
                baseline = self.fit(state["baseline"], view.context, returns, view.valid, view.key)
        moved = {"policy": policy, "baseline": baseline}
        return state | moved, {**metrics, "ExplainedVariance": explained}

    @kernel
    def advantages(self, state: Tree, view: View) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Advantages and returns `[M, N]`, the former's variance, and the explained variance."""
        predict = partial(self.baseline.predict, state)
        values, next_values = (
            tf.where(view.valid, as_grid(map_rows(predict, rows), view.valid.shape), 0.0)
            for rows in as_rows((view.context, view.next_context))
        )
        advantages = generalized_advantages(
            view.rewards, view.discounts, view.continues, values, next_values, self.gae_lambda
        )
        returns = values + advantages
        missed, total = (masked_moments(x, view.valid)[1] for x in (advantages, returns))
        return advantages, returns, missed, tf.where(total > 0, 1 - missed / total, 0.0)

    @kernel
    def fit(
        self, state: Tree, context: Context, returns: Tensor, valid: Tensor, key: Tensor
    ) -> Tree:
        context, returns, valid = as_rows((context, returns, valid))
        return self.baseline.fit(state, context, returns, valid, key)

    @kernel
    def step(
        self,
        weights: Tree,
        examples: Examples,
        advantages: Tensor,
        expert: Examples | None,
        max_kl: Tensor,
        expert_weight: Tensor = 1.0,
        entropy_penalty: Tensor = 0.0,
    ) -> tuple[Tree, dict[str, Tensor]]:
        """One step, or none if the curvature, the line search or any number is bad."""
        start, unravel = ravel(weights)
        mean, variance = masked_moments(advantages, examples.valid)
        advantages = tf.where(examples.valid, (advantages - mean) / (tf.sqrt(variance) + 1e-8), 0.0)
        if not self.policy.memory_size:  # Then each row can be a column of its own.
            examples, advantages = as_columns(as_rows((examples, advantages)))
        surrogate = Surrogate(
            self.policy,
            start,
            unravel,
            examples,
            advantages,
            expert,
            self.bc_weight * expert_weight,
            self.entropy_bonus - entropy_penalty,
            self.bound_penalty,
        )
        before, gradient, old = surrogate.at_start()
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
        fraction, gain, kl = line_search(
            lambda fraction: surrogate.at(start + fraction * full_step, old),
            before,
            max_kl,
            tf.where(usable, self.backtracks, 0),
        )
        return unravel(start + fraction * full_step), {
            "MeanKL": kl,
            "Entropy": masked_mean(as_rows(old).entropy(), as_rows(examples.valid)),
            "SurrogateGain": gain,
            "LineSearchFailed": usable & (fraction <= 0),
            "CurvatureNotPositive": finite & (curvature <= 0),
            "NotFinite": ~finite,
        }

    def _subsample(self, examples: Examples) -> Examples:
        """One column in `fisher_stride`, unless that would leave too few rows or too many."""
        rows = math.prod(examples.valid.shape)
        stride = min(self.fisher_stride, rows // _LEAST_FISHER_ROWS)
        stride = max(stride, math.ceil(rows / _MOST_FISHER_ROWS))
        return map_tree(lambda x: x[:, ::stride], examples)


def share_of_usual(variance: float, usual: float) -> tuple[float, float]:
    """The advantages' `variance` as a share of its running mean, at most 1, and the new mean.

    Advantages are standardised. So a batch in which all goes well, and which holds only noise,
    would get a full step, and that step would undo the policy in the states that the batch lacks.
    """
    if not math.isfinite(variance):
        return 1.0, usual
    usual += _FORGETTING * (variance - usual)
    return (variance / usual if variance < usual else 1.0), usual
