"""The policy network: an encoder, hidden layers, an optional GRU and a head."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from gymnasium import Space

from hgail.core.backend import Tensor, tf
from hgail.core.distributions import Distribution
from hgail.core.encoders import Encoder, encoder_for, flat_encoder
from hgail.core.kernel import part, unseen
from hgail.core.networks import dense, gru, hidden_layers, init_gru, init_layers
from hgail.core.recurrence import unroll
from hgail.core.tensors import as_grid, as_rows, where
from hgail.data.masks import choices_of
from hgail.data.spec import EnvSpec
from hgail.data.tree import Tree
from hgail.policies.context import Context, ContextEncoder
from hgail.policies.greedy import GREEDY, EpsilonGreedy
from hgail.policies.heads import Head, head_for


@part
class Policy:
    """The policy π(action

     observation, latent). Its weights are kept in the training state.

    `latent_sampler` is the policy or the prior above it, if there is one.
    """

    spec: EnvSpec
    latent_sampler: Any = None
    encoder: Encoder | None = None
    hidden: Sequence[int] = (64, 64)
    memory_size: int = 0
    init_log_std: float = unseen(default=-0.5)

    always_samples = False
    base = cast(Any, None)  # The frozen base policy that a `ResidualPolicy` corrects.

    @property
    def decision_space(self) -> Space:
        """The space from which the policy samples."""
        return self.spec.action_space

    @property
    def ignores_latent(self) -> bool:
        """Whether the level above only guides exploration, so that its latent is not an input."""
        return bool(self.latent_sampler and self.latent_sampler.explores_only)

    @property
    def inputs(self) -> ContextEncoder:
        above = None if self.ignores_latent else self.latent_sampler
        return ContextEncoder(
            self.encoder or encoder_for(self.spec.observation_space),
            flat_encoder(above.space) if above else None,
            None,
        )

    @property
    def head(self) -> Head:
        return head_for(self.spec.action_space, self.init_log_std, choices_of(self.spec))

    def init(self, rng: np.random.Generator, action_statistics: Tree) -> Tree:
        width = (self.inputs.size, *self.hidden)[-1]
        return {
            "encoder": self.inputs.init(rng),
            "layers": init_layers(rng, self.inputs.size, self.hidden),
            "gru": init_gru(rng, width, self.memory_size) if self.memory_size else None,
            "head": self.head.init(rng, width + self.memory_size, action_statistics),
        }

    def step(self, weights: Tree, context: Context) -> tuple[Any, Tensor]:
        """Return the distribution and the next recurrent state for B independent rows."""
        hidden, memory = self._hidden(weights, context), None
        if self.memory_size:
            memory = gru(weights["gru"], context.memory, dense(weights["gru"]["input"], hidden))
        distribution = self._output(weights, hidden, memory, context)
        if GREEDY in weights:
            return EpsilonGreedy(distribution, weights[GREEDY]["epsilon"]), memory
        return distribution, memory

    def replay(self, weights: Tree, context: Context) -> Distribution:
        """Unroll over a context `[T, N]`, and return the distributions as T × N rows."""
        rows = as_rows(context)
        hidden, memories = self._hidden(weights, rows), None
        if self.memory_size:
            projected = as_grid(dense(weights["gru"]["input"], hidden), context.starts.shape)
            inputs = projected, context.starts, context.memory
            memories = as_rows(unroll(_gru_step, weights["gru"], context.memory[0], inputs))
        return self._output(weights, hidden, memories, rows)

    def _hidden(self, weights: Tree, context: Context) -> Tensor:
        return hidden_layers(weights["layers"], self.inputs(weights["encoder"], context))

    def _output(
        self, weights: Tree, hidden: Tensor, memory: Tensor, context: Context
    ) -> Distribution:
        # A skip connection around the GRU keeps it from slowing tasks that need no memory.
        features = hidden if memory is None else tf.concat([hidden, memory], 1)
        return self.head(weights["head"], features, context.observations)


def _gru_step(weights: Tree, memory: Tensor, inputs: tuple[Tensor, ...]) -> Tensor:
    projected, starts, recorded = inputs  # An episode's first state is zero, or from burn-in.
    return gru(weights, where(starts, recorded, memory), projected)
