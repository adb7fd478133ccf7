"""The sampler interface, and the assembly and validation of a `Batch` that samplers share."""

from typing import NamedTuple, Protocol

import numpy as np

from hgail.core.backend import Tensor
from hgail.core.batch import Batch
from hgail.data.masks import Choice, dead_end
from hgail.data.tree import Tree, leaves, named_leaves
from hgail.errors import RunError
from hgail.policies.stack import Act, Stack


class Sampler(Protocol):
    """Steps N environments T times per batch. Episodes continue from one batch to the next."""

    n: int
    holds_all_state: bool  # If false, episodes cannot be restored and restart after a resume.

    def start(self, seeds: np.random.SeedSequence) -> Tree:
        """Return the state at the start of N episodes."""

    def sample(self, weights: Tree, state: Tree, key: Tensor) -> tuple[Tree, Batch]: ...

    def set_iteration(self, itr: int) -> None:
        """Advance the environment's curriculum, if it has one."""

    def close(self) -> None: ...


class Result(NamedTuple):
    """What the environments contribute to one step. Each array is `[N, ...]`."""

    observations: Tree
    steps: Tensor
    rewards: Tensor
    next_observations: Tree
    terminated: Tensor
    truncated: Tensor
    valid: Tensor
    info: dict[str, Tensor] | None


def as_batch(stack: Stack, weights: Tree, acts: Act, results: Result, key: Tensor) -> Batch:
    """Combine `acts` and `results` `[T, N, ...]`, and add the latents that follow each step."""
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
    return batch._replace(next_latents=stack.next_latents(weights, batch, acts.state, key))


def require_legal_action(env_name: str, choices: list[Choice], observations: Tree) -> None:
    """Raise a `RunError` if any of the `observations` `[B, ...]` leaves no legal action."""
    if reason := dead_end(choices, observations):
        raise RunError(f"{env_name} gave an observation with {reason}, and its episode went on.")


def require_finite(env_name: str, rewards: np.ndarray, observations: Tree) -> None:
    if np.isfinite(rewards).all() and all(np.isfinite(x).all() for x in leaves(observations)):
        return
    for name, array in named_leaves({"reward": rewards, "observation": observations}).items():
        if not np.isfinite(array).all():
            found = "NaN" if np.isnan(array).any() else "an infinite number"
            raise RunError(f"{env_name} returned {found} in its {name}.")
