"""What the two samplers share: their interface, and the step from a record to a `Batch`."""

from typing import NamedTuple, Protocol

import numpy as np

from hgail.core.backend import Tensor
from hgail.core.batch import Batch
from hgail.data.masks import Choice, dead_end
from hgail.data.tree import Tree, leaves, named_leaves
from hgail.errors import RunError
from hgail.policies.stack import Act, Stack


class Sampler(Protocol):
    """Steps N environments T times for each batch. Episodes carry on from one batch to the next."""

    n: int
    holds_all_state: bool  # If not, a stored state is no use, and episodes must start again.

    def start(self, seeds: np.random.SeedSequence) -> Tree:
        """The state at the start of N episodes."""

    def sample(self, weights: Tree, state: Tree, key: Tensor) -> tuple[Tree, Batch]: ...

    def set_iteration(self, itr: int) -> None:
        """Move the environment along its curriculum, if it has one."""

    def close(self) -> None: ...


class Result(NamedTuple):
    """The environment's side of a step."""

    observations: Tree
    steps: Tensor
    rewards: Tensor
    next_observations: Tree
    terminated: Tensor
    truncated: Tensor
    valid: Tensor
    info: dict[str, Tensor] | None


def as_batch(stack: Stack, weights: Tree, acts: Act, results: Result, key: Tensor) -> Batch:
    """Join T steps of both sides, and add the latents that come after each."""
    batch = Batch(
        actions=acts.actions,
        applied_actions=acts.applied_actions,
        latents=acts.latents,
        memories=acts.memories,
        next_memories=tuple(acts.state["memories"]),
        **results._asdict(),
    )
    if not stack.samplers:
        return batch
    return batch._replace(next_latents=stack.look_ahead(weights, batch, acts.state, key))


def require_legal_action(env_name: str, choices: list[Choice], observations: Tree) -> None:
    """`observations` are rows that a policy must act on."""
    if reason := dead_end(choices, observations):
        raise RunError(f"{env_name} gave an observation with {reason}, and its episode went on.")


def require_finite(env_name: str, rewards: np.ndarray, observations: Tree) -> None:
    if np.isfinite(rewards).all() and all(np.isfinite(x).all() for x in leaves(observations)):
        return
    for name, array in named_leaves({"reward": rewards, "observation": observations}).items():
        if not np.isfinite(array).all():
            found = "NaN" if np.isnan(array).any() else "an infinite number"
            raise RunError(f"{env_name} returned {found} in its {name}.")
