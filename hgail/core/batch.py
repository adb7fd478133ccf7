"""What a rollout records, and what the parts of an iteration are handed."""

from typing import NamedTuple

from hgail.core.backend import Tensor
from hgail.core.tensors import Positions
from hgail.data.tree import Tree


class Latent(NamedTuple):
    """One latent at each step. Latent j is the one that level j is given."""

    value: Tensor  # An index [...], or a vector [..., D].
    previous: Tensor  # Its value a step before. At an episode's start, -1 or zeros.
    decided: Tensor  # True where it was chosen anew.
    clock: Tensor  # The share of its time that is left, or None if that is not known.


class Batch(NamedTuple):
    """T steps in each of N slots. Every array is `[T, N, ...]`, and observations are raw.

    Each `next_` field is what the following step has, or would have if the episode went on.
    """

    observations: Tree
    actions: Tree  # As the policy drew them: unclipped, and with choices numbered from 0.
    applied_actions: Tree  # As the environment got them.
    rewards: Tensor  # The environment's own.
    next_observations: Tree
    terminated: Tensor  # The task ended, and nothing follows.
    truncated: Tensor  # The episode was cut off, and its value goes on.
    valid: Tensor  # False where a slot held no agent. Such steps count for nothing.
    steps: Tensor  # The step's index in its episode.
    latents: tuple[Latent, ...] = ()
    next_latents: tuple[Latent, ...] = ()
    memories: tuple[Tensor, ...] = ()  # Each level's GRU state before the step, or None.
    next_memories: tuple[Tensor, ...] = ()
    info: dict[str, Tensor] | None = None

    @property
    def ended(self) -> Tensor:
        return self.terminated | self.truncated


class Expert(NamedTuple):
    """The demonstrations as one long slot, `[S, 1]`."""

    batch: Batch  # Its latents are the warm start's labels, if there was one.
    has_next: Tensor  # [S, 1], whether `next_observations` is known.
    absorbing_share: float  # Of all steps, once the episodes that ended are padded to the horizon.
    endings_are_certain: bool  # The user said so. Otherwise the environment must be seen to end.
    # For each level, if the policies began as its clones and are kept near it:
    holds: tuple[float, ...] = ()  # How firmly, as a multiple of the algo's own weight.
    decisions: tuple[Positions, ...] = ()  # The rows at which the level decided.


class Iteration(NamedTuple):
    """The circumstances of one update."""

    number: Tensor
    key: Tensor  # For this part's random draws in this iteration, and no other's.
    normalizer: Tree  # The one that the rollout used.
    expert: Expert | None
