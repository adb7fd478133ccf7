"""The interface of a reward source."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from hgail.core.backend import Tensor
from hgail.core.batch import Batch, Iteration
from hgail.core.kernel import is_kernel, part
from hgail.core.program import to_numpy
from hgail.data.tree import Tree
from hgail.errors import RunError, with_metrics

REWARD_SOURCES = {
    "environment": "hgail.rewards.source:EnvironmentReward",
    "critic": "hgail.rewards.discriminator:Discriminator",
    "episodic": "hgail.rewards.counts:EpisodicBonus",
    "cumulative": "hgail.rewards.counts:CumulativeBonus",
}


class Reward(NamedTuple):
    steps: Tensor  # [T, N]
    after_ending: Tensor = 0.0  # The reward of each step in the absorbing state.
    evidence: Tensor = 1.0  # From 0 to 1, how much it says about the task. See `Mix.cloning_boost`.


type Scorer = Callable[[Batch], Reward]


class RewardSource(Protocol):
    """Made as `factory(spec=..., **arguments)`, and updated once an iteration, for all levels.

    A source that learns may also have `rescore(state, batch, iteration)`, which returns the rewards
    that the state after this iteration's `update` gives to a replay buffer's steps `[S, 1]`. Those
    come from any episodes and have no memories, so each must be scored alone.
    """

    def init(self, rng: np.random.Generator) -> Tree:
        """The first state: arrays and numbers in dicts, lists and tuples, or None."""

    def update(
        self, state: Tree, batch: Batch, iteration: Iteration
    ) -> tuple[Tree, Reward | Tensor, dict[str, Tensor]]:
        """The next state, the rewards `[T, N]`, and numbers for the log.

        The batch holds read-only NumPy arrays, unless this method is a `kernel`.
        """


@part
class EnvironmentReward:
    def init(self, rng: np.random.Generator) -> Tree:
        return None

    def update(
        self, state: Tree, batch: Batch, iteration: Iteration
    ) -> tuple[Tree, Reward, dict[str, Tensor]]:
        return state, Reward(batch.rewards), {}


def update_source(
    name: str, source: RewardSource, state: Tree, batch: Batch, iteration: Iteration
) -> tuple[Tree, Reward, dict[str, Tensor]]:
    """Update a source, and check what it returns. Its metrics come back under its name."""
    if not is_kernel(source.update):
        batch, iteration = to_numpy((batch, iteration))
    returned, method = source.update(state, batch, iteration), f"The reward source {name!r}"
    state, reward, metrics = with_metrics(returned, method, "state", "rewards")
    named = {f"{name}/{metric}": value for metric, value in metrics.items()}
    return state, _checked(reward, batch, method), named


def scorers_of(name: str, source: Any, state: Tree, iteration: Iteration) -> dict[str, Scorer]:
    """The source's `rescore` under its name, or nothing if it has none.

    One that is inherited does not count if `update` is overridden, since their rewards may differ.
    """
    classes = (vars(cls) for cls in type(source).__mro__)
    if "rescore" not in next((x for x in classes if {"update", "rescore"} & x.keys()), {}):
        return {}

    def score(batch: Batch) -> Reward:
        given = iteration if is_kernel(source.rescore) else to_numpy(iteration)
        reward = _checked(source.rescore(state, batch, given), batch, method)
        if not np.isfinite(to_numpy(reward.steps)).all():
            raise RunError(f"{method} returned a reward that is not finite.")
        return reward

    method = f"The rescore of the reward source {name!r}"
    return {name: score}


def _checked(reward: Reward | Tensor, batch: Batch, method: str) -> Reward:
    steps, after_ending, evidence = reward if isinstance(reward, Reward) else Reward(reward)
    steps = steps if getattr(steps, "dtype", None) == "float32" else np.asarray(steps, np.float32)
    if tuple(steps.shape) != tuple(batch.valid.shape):
        raise RunError(
            f"{method} returned the shape {tuple(steps.shape)}, but the batch has "
            f"{tuple(batch.valid.shape)}: one reward for each step of each environment."
        )
    if not all(np.shape(x) == () and np.isfinite(float(x)) for x in (after_ending, evidence)):
        raise RunError(f"{method} must give one finite number each as after_ending and evidence.")
    return Reward(steps, float(after_ending), float(evidence))
