"""Policies for `hgail/MILP-v0`, to be named in `--policy`."""

import os
from dataclasses import replace
from typing import Any

from gymnasium import spaces

from hgail.core.backend import Tensor, tf
from hgail.core.distributions import Distribution
from hgail.core.kernel import part
from hgail.data.masks import sets_in
from hgail.data.tree import Tree
from hgail.domains.milp.neighbourhoods import KINDS
from hgail.errors import InputError, require_whole
from hgail.policies.context import Context
from hgail.policies.guide import Guide
from hgail.policies.heads import Head
from hgail.policies.pointer import ChoiceHead
from hgail.policies.policy import Policy

_BYTES_PER_FEATURE = 64  # Per edge and round, including gradients and Fisher-vector products.


@part
class GraphNetwork(Policy):
    """Scores variables after `rounds` of message passing, with `width` features per node."""

    width: int = 16
    rounds: int = 2

    def __post_init__(self) -> None:
        if ("graph",) not in sets_in(self.spec.observation_space):
            raise InputError(f"{type(self).__name__} is for the observations of hgail/MILP-v0.")
        require_whole("width", self.width, 1, 1024)
        require_whole("rounds", self.rounds, 0, 16)

    @property
    def head(self) -> Head:
        head, sizes = super().head, {"width": self.width, "rounds": self.rounds}
        assert isinstance(head, ChoiceHead)
        return replace(head, embedder=replace(head.encoder, **sizes))

    def replay(self, weights: Tree, context: Context) -> Distribution:
        """Refuse a batch whose messages would not fit in memory during the update."""
        length, n, edges = context.observations["graph"]["edges"]["present"].shape
        needed = _BYTES_PER_FEATURE * length * n * edges * self.width * self.rounds
        if needed > (memory := os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")):
            raise InputError(
                f"A batch of {length * n:,} graphs of up to {edges:,} edges takes about "
                f"{needed >> 30} GiB, and this machine has {memory >> 30}. Lower --batch_size, or "
                "train on smaller programs: the policy also runs on larger ones."
            )
        return super().replay(weights, context)


@part
class NodeMLP(GraphNetwork):
    """Scores each variable from its own features, without message passing."""

    width: int = 32
    rounds: int = 0


@part
class KindChooser(Guide):
    """An upper level that chooses the kind of neighbourhood, which masks level 0's variables."""

    explores_only: bool = False

    def __post_init__(self) -> None:
        if ("kinds",) not in sets_in(self.spec.observation_space):
            raise InputError("""KindChooser needs --env_kwargs '{"kinds": true}'.""")
        self.spec = replace(self.spec, action_space=spaces.Discrete(len(KINDS)))

    def allows(self, observations: Any, choice: Tensor) -> Tensor:
        kinds = observations["kinds"]["items"]
        return tf.reduce_any((kinds > 0) & tf.equal(choice[:, None, None], tf.range(len(KINDS))), 2)
