"""The record of a rollout, and the other inputs of a training iteration."""

from typing import NamedTuple

from hgail.core.backend import Tensor
from hgail.core.tensors import Positions
from hgail.data.tree import Tree


class Latent(NamedTuple):
    """The value of one latent at each step. Level j is conditioned on latent j."""

    value: Tensor  # An index [...], or a vector [..., D].
    previous: Tensor  # The value one step earlier, or -1 or zeros at the start of an episode.
    decided: Tensor  # True at the steps where a new value was chosen.
    clock: Tensor  # The fraction of its duration that remains, or None if that is unknown.


class Batch(NamedTuple):
    """T steps in each of N environments. Arrays are `[T, N, ...]`, and observations are raw.

    Each `next_` field holds the value at the following step, as if the episode had continued.
    """

    observations: Tree
    actions: Tree  # As the policy sampled them: unclipped, with discrete values numbered from 0.
    applied_actions: Tree  # As the environment received them.
    rewards: Tensor  # The environment's rewards.
    next_observations: Tree
    terminated: Tensor  # The episode reached a terminal state, so nothing is bootstrapped.
    truncated: Tensor  # The episode was stopped early, so its value is bootstrapped.
    valid: Tensor  # False where an environment held no agent. Such steps are ignored.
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
    """The S demonstrated steps, laid out like a rollout of one environment, `[S, 1]`."""

    batch: Batch  # Its latents are the warm start's labels, if there was one.
    has_next: Tensor  # [S, 1], whether `next_observations` is known.
    absorbing_share: float  # The fraction of absorbing steps after padding to the horizon.
    terminations_are_certain: (
        bool  # The user declared the terminations, so rollouts need not show one.
    )
    # These have one entry per level, if the policies were cloned and are regularised by cloning.
    cloning_weights: tuple[
        float, ...
    ] = ()  # The cloning weight, as a multiple of the algorithm's own.
    decisions: tuple[Positions, ...] = ()  # The rows at which the level decided.


class Iteration(NamedTuple):
    """The inputs of one update, other than the batch."""

    number: Tensor
    key: Tensor  # A random key that is unique to this part and this iteration.
    normalizer: Tree  # The normalisation statistics that the rollout used.
    expert: Expert | None
