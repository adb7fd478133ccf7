"""Skills from an intrinsic reward: how they are learned, and how they are kept afterwards."""

from typing import Any

import numpy as np
from gymnasium import spaces

from hgail.algos.algo import Algo, View
from hgail.algos.trpo import TRPO
from hgail.core.backend import Tensor, tf
from hgail.core.batch import Batch, Expert, Latent
from hgail.core.kernel import part
from hgail.core.program import to_numpy, to_tensors
from hgail.data.tree import Tree, map_tree
from hgail.hierarchy.expert import with_labels
from hgail.policies.context import Context
from hgail.policies.policy import Policy

_USUAL_INTERVAL = 10


@part
class Pretraining:
    """Before iteration `end_itr`, a level learns from its recognition reward alone.

    It learns by TRPO, whatever its own algo is. That algo's state, and so its baseline, starts the
    task with no trace of another reward.
    """

    end_itr: int
    step_size: float = 0.03
    sparsity: float = 0.9  # See `distillation_data`.
    # Without it, skills with discrete actions soon become certain, and are then slow to fine-tune.
    discrete_entropy_bonus: float = 0.5

    def discount(self, policy: Policy) -> float:
        """The horizon is half a skill. A skill that looked further would stay where the next skills
        have room to move, and so would not explore."""
        return max(0.0, 1 - 2 / (policy.latent_sampler.scheduler.k or _USUAL_INTERVAL))

    def update(self, algo: Algo, state: Tree, view: View) -> tuple[Tree, dict[str, Tensor]]:
        continuous = isinstance(algo.policy.spec.action_space, spaces.Box)
        trpo = TRPO(
            algo.env,
            algo.policy,
            _NoBaseline(),
            step_size=self.step_size,
            decays=False,
            adapts=False,
            entropy_bonus=0.0 if continuous else self.discrete_entropy_bonus,
        )
        moved, metrics = trpo.update({"policy": state["policy"], "baseline": None}, view)
        return state | {"policy": moved["policy"]}, metrics


@part
class _NoBaseline:
    """Over so few steps, a baseline has little to explain."""

    def init(self, rng: np.random.Generator) -> Tree:
        return None

    def predict(self, state: Tree, context: Context) -> Tensor:
        return tf.zeros(context.starts.shape)

    def fit(
        self, state: Tree, context: Context, targets: Tensor, valid: Tensor, key: Tensor
    ) -> Tree:
        return state


def distillation_data(batch: Batch, sparsity: float) -> dict[str, Any] | None:
    """The skills' steps `[S, 1]` for self-distillation, if the share `sparsity` of their rewards
    is one value.

    A sparse reward draws the policy along one path, and training there distorts the skills
    everywhere else. A dense one guides it in every state, and preserving the skills costs return.
    """
    batch = to_numpy(batch)
    rewards = batch.rewards[batch.valid]
    if not rewards.size or np.mean(rewards == np.median(rewards)) < sparsity:
        return None
    kept = {name: getattr(batch, name) for name in ("observations", "actions", "valid", "steps")}
    kept["latents"] = [latent._asdict() for latent in batch.latents]
    return to_tensors(map_tree(lambda x: x.swapaxes(0, 1).reshape(-1, 1, *x.shape[2:]), kept))


def as_demonstrations(data: dict[str, Any]) -> Expert:
    """What `distillation_data` kept, as an expert that the skills are clones of."""
    latents = tuple(Latent(**latent) for latent in data["latents"])
    fields: dict[str, Any] = dict.fromkeys(Batch._fields) | data
    batch = Batch(**fields)
    return with_labels(Expert(batch, batch.valid, 0.0, terminations_are_certain=False), latents)
