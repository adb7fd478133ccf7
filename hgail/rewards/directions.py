"""A linear recognition model, under which each skill moves the observation its own way."""

import math

import numpy as np
from gymnasium import Space, spaces

from hgail.core.backend import Tensor, tf
from hgail.core.batch import Batch, Iteration
from hgail.core.encoders import Encoder, encoder_for
from hgail.core.kernel import kernel, part
from hgail.core.normalizer import normalize
from hgail.core.tensors import as_rows, masked_mean, where
from hgail.data.spec import EnvSpec
from hgail.data.tree import Tree
from hgail.rewards.source import Reward

_DECAY = 0.7  # Of the running moment, at each batch.
_NEWTON_STEPS = 20


@part
class Directions:
    """Rewards c(z)ᵀ Wᵀ (s' - s): how far a step went in the direction of level `depth`'s latent.

    c(z) is a fixed code, and W has orthonormal columns, fitted to maximise the reward. This is
    Lipschitz-constrained skill discovery (Park et al., 2022) with a linear map. A classifier is
    content once it can tell the skills apart, however little they do. This always asks for more.

    The reward is divided by its root mean square. The absorbing state gets the batch's mean, so
    neither survival nor termination is rewarded.
    """

    spec: EnvSpec
    latent_space: Space
    depth: int = 0
    encoder: Encoder | None = None  # If it has weights, they stay random.

    def init(self, rng: np.random.Generator) -> Tree:
        """`moment` is E[(s' - s) c(z)ᵀ], `[features, code]`. Its faint start settles ties."""
        moment = rng.normal(0, 1e-6, (self._features.size, self._code_size)).astype(np.float32)
        statistics = {"square": np.ones((), np.float32), "mean": np.zeros((), np.float32)}
        return {"moment": moment, "encoder": self._features.init(rng), "statistics": statistics}

    @kernel
    def update(
        self, state: Tree, batch: Batch, iteration: Iteration
    ) -> tuple[Tree, Reward, dict[str, Tensor]]:
        valid, latents = as_rows((batch.valid, batch.latents[self.depth].value))
        (changes, codes), table = self._changes_and_codes(state, batch, iteration), self._code_table

        # Centred, so that a drift which all skills share is not taken for a direction.
        centred = where(valid, codes - masked_mean(codes, valid), tf.zeros_like(codes))
        moment = tf.matmul(changes, centred, transpose_a=True) / valid.shape[0]
        moment += _DECAY * state["moment"]
        moves = tf.matmul(changes, orthonormalized(moment))
        progress = tf.reduce_sum(moves * codes, 1)
        square = masked_mean(tf.square(progress), valid)
        rewards = progress / (tf.sqrt(square) + 1e-12)

        metrics = {"Progress": masked_mean(progress, valid)}
        if table is not None:
            guesses = tf.argmax(tf.matmul(moves, table, transpose_b=True), 1, latents.dtype)
            metrics["Accuracy"] = masked_mean(tf.cast(guesses == latents, tf.float32), valid)
        reward = Reward(tf.reshape(rewards, batch.valid.shape), masked_mean(rewards, valid))
        statistics = {"square": square, "mean": reward.after_ending}
        return state | {"moment": moment, "statistics": statistics}, reward, metrics

    @kernel
    def rescore(self, state: Tree, batch: Batch, iteration: Iteration) -> Reward:
        changes, codes = self._changes_and_codes(state, batch, iteration)
        progress = tf.reduce_sum(tf.matmul(changes, orthonormalized(state["moment"])) * codes, 1)
        rewards = progress / (tf.sqrt(state["statistics"]["square"]) + 1e-12)
        return Reward(tf.reshape(rewards, batch.valid.shape), state["statistics"]["mean"])

    def _changes_and_codes(
        self, state: Tree, batch: Batch, iteration: Iteration
    ) -> tuple[Tensor, Tensor]:
        """s' - s and c(z), each with a row for each step."""
        space, units = self.spec.observation_space, iteration.normalizer["observation"]
        before, after = (
            self._features(state["encoder"], normalize(space, units, as_rows(observations)))
            for observations in (batch.observations, batch.next_observations)
        )
        valid, latents = as_rows((batch.valid, batch.latents[self.depth].value))
        changes = where(valid, after - before, tf.zeros_like(after))
        table = self._code_table
        codes = latents[:, : self._code_size] if table is None else tf.gather(table, latents)
        return changes, codes

    @property
    def _features(self) -> Encoder:
        return self.encoder or encoder_for(self.spec.observation_space)

    @property
    def _code_size(self) -> int:
        space = self.latent_space
        most = space.n - 1 if isinstance(space, spaces.Discrete) else math.prod(space.shape or ())
        return max(1, min(int(most), self._features.size))

    @property
    def _code_table(self) -> np.ndarray | None:
        """None for a Gaussian latent, which is its own code."""
        if isinstance(self.latent_space, spaces.Discrete):
            return spread_codes(int(self.latent_space.n), self._code_size)
        return None


def spread_codes(n: int, size: int) -> np.ndarray:
    """`[n, size]`, unit vectors far apart: a regular polygon for size 2, a simplex for n - 1."""
    harmonics, is_sine = np.divmod(np.arange(size), 2)
    waves = np.cos(2 * np.pi * np.outer(np.arange(n), harmonics + 1) / n - is_sine * np.pi / 2)
    waves /= np.linalg.norm(waves, axis=0)
    return (waves / np.linalg.norm(waves, axis=1, keepdims=True)).astype(np.float32)


def orthonormalized(matrix: Tensor) -> Tensor:
    """UVᵀ for a tall matrix USVᵀ, by Newton and Schulz's iteration: it takes only products."""
    matrix /= tf.norm(matrix) + 1e-12
    for _ in range(_NEWTON_STEPS):
        matrix = 1.5 * matrix - 0.5 * matrix @ tf.matmul(matrix, matrix, transpose_a=True)
    return matrix
