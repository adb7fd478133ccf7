"""The door for a level's way of learning, and what it is shown."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from hgail.core.backend import Tensor
from hgail.data.tree import Tree
from hgail.policies.context import Context, Examples
from hgail.policies.policy import Policy

ALGOS = {
    "trpo": "hgail.algos.trpo:TRPO",
    "dqn": "hgail.algos.dqn:DQN",
    "replay": "hgail.algos.self_imitation:ReplayLearning",
}


class View(NamedTuple):
    """A batch as one level lived it. Arrays are `[M, N, ...]`, a row for each of its decisions."""

    context: Context
    actions: Tree
    valid: Tensor
    rewards: Tensor  # Discounted and summed until the level's next decision.
    discounts: Tensor  # γ to the power of that duration, or 0 after a true ending.
    next_context: Context  # True even where the episode was cut off, or the batch stops.
    continues: Tensor  # Whether the next row is the same episode's next decision.
    expert: Examples | None  # A sample of the demonstrations, if they were cloned.
    key: Tensor
    progress: Any = None  # Through this level's iterations, from 0 towards 1.
    warming_up: Any = None  # If so, fit everything but the policy.
    expert_weight: Any = 1.0  # A factor on the weight that the algo gives to `expert`.
    normalizer: Tree = None  # Only for an algo with `replays = True`, whose observations are raw.


class Algo(Protocol):
    """Made as `factory(env=..., policy=..., baseline=..., demonstrations=..., **arguments)`.

    One with `wants_episodes = True` is shown an `EpisodeView` in the place of the `View`.
    """

    env: Any
    policy: Policy

    def init(self, policy_weights: Tree, rng: np.random.Generator) -> dict[str, Tree]:
        """The first state: a dict with the policy's weights under "policy", and anything else."""

    def update(self, state: Tree, view: View) -> tuple[Tree, dict[str, Tensor]]:
        """The next state, and numbers for the log."""
