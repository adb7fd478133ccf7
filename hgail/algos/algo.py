"""The interface of a level's learning algorithm, and the view that it learns from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from hgail.core.backend import Tensor
from hgail.data.tree import Tree
from hgail.errors import InputError
from hgail.policies.context import Context, Examples
from hgail.policies.policy import Policy

ALGOS = {
    "trpo": "hgail.algos.trpo:TRPO",
    "dqn": "hgail.algos.dqn:DQN",
    "replay": "hgail.algos.self_imitation:ReplayLearning",
}


@dataclass(frozen=True)
class Rescoring:
    """What `transitions.store` needs to give stored rows the rewards of the current sources."""

    steps: dict[str, Tree]  # NumPy rows `[S]`: the steps of the view's decisions, by environment.
    durations: np.ndarray  # [D], the number of steps in each of those decisions.
    discount: float
    # The current rewards `[S]` of such steps from any batch, with the absorbing state's return.
    step_rewards: Callable[[dict[str, Tree]], np.ndarray]


class View(NamedTuple):
    """A batch as one level sees it. Arrays are `[M, N, ...]`, with a row for each decision."""

    context: Context
    actions: Tree
    valid: Tensor
    rewards: Tensor  # Discounted and summed until the level's next decision.
    discounts: Tensor  # γ to the power of that duration, or 0 after a termination.
    next_context: Context  # True even at a truncation, or where the batch stops.
    continues: Tensor  # Whether the next row is the same episode's next decision.
    expert: Examples | None  # A sample of the demonstrations, if they were cloned.
    key: Tensor
    progress: Any = None  # Through this level's iterations, from 0 towards 1.
    warming_up: Any = None  # If so, fit everything but the policy.
    expert_weight: Any = 1.0  # A factor on the weight that the algo gives to `expert`.
    normalizer: Tree = None  # Only in the view "replay", whose observations are raw.
    rescoring: Rescoring | None = None  # Only in that view, if a source can score stored steps.


class Algo(Protocol):
    """Made as `factory(env=..., policy=..., baseline=..., demonstrations=..., **arguments)`.

    Its optional class attribute `view` declares what `update` is given:

    - "on_policy", the default: a `View` with normalised observations.
    - "replay": a `View` with raw observations, to be stored, and the current normaliser.
    - "episodes": an `EpisodeView` of the whole episodes that have ended.
    """

    env: Any
    policy: Policy

    def init(self, policy_weights: Tree, rng: np.random.Generator) -> dict[str, Tree]:
        """The first state: a dict with the policy's weights under "policy", and anything else."""

    def update(self, state: Tree, view: View) -> tuple[Tree, dict[str, Tensor]]:
        """The next state, and numbers for the log."""


def view_kind(algo: Algo) -> str:
    """The kind of view that `algo` declares."""
    name, kind = type(algo).__name__, getattr(algo, "view", "on_policy")
    for attribute, meant in (("wants_episodes", "episodes"), ("replays", "replay")):
        if getattr(algo, attribute, False) is True and kind != meant:
            raise InputError(f'{name} sets {attribute}. Declare view = "{meant}" in its place.')
    if kind not in ("on_policy", "replay", "episodes"):
        raise InputError(f"The view of {name} is {kind!r}, not on_policy, replay or episodes.")
    return kind
