"""GAIL's discriminator (Ho and Ermon, 2016), with absorbing states (Kostrikov et al., 2019)."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hgail.core import random
from hgail.core.adam import init_adam, minimize
from hgail.core.backend import Tensor, tf
from hgail.core.batch import Batch, Expert, Iteration
from hgail.core.blocks import map_rows
from hgail.core.encoders import Encoder
from hgail.core.kernel import kernel, part
from hgail.core.networks import dense, hidden_layers, init_dense, init_layers
from hgail.core.tensors import (
    as_rows,
    count,
    gather,
    join_rows,
    masked_mean,
    masked_moments,
    positions_of,
)
from hgail.data.spec import EnvSpec
from hgail.data.tree import Tree, map_tree
from hgail.errors import InputError
from hgail.options.part_settings import DiscriminatorSettings
from hgail.rewards.source import Reward
from hgail.rewards.steps import StepEncoder, Steps

HORIZON_IF_NONE = 100  # With no time limit, this many absorbing steps follow a termination.
_ROWS_FOR_STATISTICS = 256
_LOSS_BY_CHANCE = {"logistic": 2 * math.log(2), "wasserstein": 0.0}
_FULL_MARGIN = 0.04  # A loss this far below that of chance gives the reward an `evidence` of 1.


class _Side(NamedTuple):
    """The expert's rows or the policy's."""

    steps: Steps
    draw: Callable[[Tensor, int], Tensor]
    absorbing_share: Tensor


@part
class Discriminator(DiscriminatorSettings):
    """Scores steps: high for the expert's, low for the policy's. The reward is the score,
    standardised over the batch.

    An episode that terminates stays in an absorbing state until the horizon, and that state is
    scored too. So a termination is worth what the demonstrations say, whatever the rewards' sign.
    """

    spec: EnvSpec
    encoder: Encoder | None = None
    gradient_penalty: float | None = 1.0

    @property
    def inputs(self) -> StepEncoder:
        return StepEncoder(self.spec, self.encoder, self.sees)

    def init(self, rng: np.random.Generator) -> Tree:
        weights = {
            "encoder": self.inputs.init(rng),
            "layers": init_layers(rng, self.inputs.size + 1, self.hidden),
            "score": init_dense(rng, (self.inputs.size + 1, *self.hidden)[-1], 1, 0.1),
        }
        size = self.replay_size
        replay = tuple(self.inputs.blank(size)), np.zeros(size, bool), np.zeros(size, np.float32)
        return {
            "weights": weights,
            "adam": init_adam(weights),
            "replay": replay if size else None,
            "has_seen_an_ending": np.zeros((), bool),
            # The statistics with which the latest batch's scores were standardised.
            "statistics": {
                "mean": np.zeros((), np.float32),
                "std": np.ones((), np.float32),
                "change_scale": self.inputs.initial_change_scale(),
            },
        }

    @kernel
    def update(
        self, state: Tree, batch: Batch, iteration: Iteration
    ) -> tuple[Tree, Reward, dict[str, Tensor]]:
        if iteration.expert is None:
            raise InputError("A discriminator needs demonstrations. Give --expert_filepath.")
        normalizer, key = iteration.normalizer, iteration.key
        steps, valid = self._steps_of(batch), as_rows(batch.valid)
        policy, replay = self._policy_side(state["replay"], steps, batch)
        has_terminated = state["has_seen_an_ending"] | tf.reduce_any(batch.terminated & batch.valid)
        expert = self._expert_side(iteration.expert, has_terminated)

        some = gather(expert.steps, expert.draw(key, _ROWS_FOR_STATISTICS))
        everywhere = tf.ones([_ROWS_FOR_STATISTICS], tf.bool)
        scale = self.inputs.change_scale(state["weights"]["encoder"], normalizer, some, everywhere)

        def encode(weights: Tree, steps: Steps) -> Tensor:
            return self._encode(weights, normalizer, steps, scale)

        def loss(weights: Tree, index: Tensor) -> Tensor:
            keys = [random.fold(random.fold(key, index), i) for i in range(3)]
            real, fake = (
                self._minibatch(lambda steps: encode(weights, steps), side, side_key)
                for side, side_key in zip((expert, policy), keys, strict=False)
            )
            return self._loss(weights, real, fake, keys[2])

        weights, adam, mean_loss = minimize(
            loss, state["weights"], state["adam"], self.steps, self.learning_rate
        )
        scores = map_rows(lambda rows: self._score(weights, encode(weights, rows)), steps)
        mean, variance = masked_moments(scores, valid)
        statistics = {"mean": mean, "std": tf.sqrt(variance) + 1e-6, "change_scale": scale}
        reward = self._reward(weights, statistics, tf.reshape(scores, batch.valid.shape))
        margin = (_LOSS_BY_CHANCE[self.loss] - mean_loss) / _FULL_MARGIN
        expert_scores = self._score(weights, encode(weights, some))
        metrics = {"Loss": mean_loss, "ScoreGap": tf.reduce_mean(expert_scores) - mean}
        if self.loss == "logistic":
            caught = masked_mean(tf.cast(scores < 0, tf.float32), valid)
            metrics["Accuracy"] = (caught + count(expert_scores > 0) / _ROWS_FOR_STATISTICS) / 2
        state = {
            "weights": weights,
            "adam": adam,
            "replay": replay,
            "has_seen_an_ending": has_terminated,
            "statistics": statistics,
        }
        return state, reward._replace(evidence=tf.clip_by_value(margin, 0.0, 1.0)), metrics

    @kernel
    def rescore(self, state: Tree, batch: Batch, iteration: Iteration) -> Reward:
        weights, statistics = state["weights"], state["statistics"]

        def score(steps: Steps) -> Tensor:
            scale = statistics["change_scale"]
            return self._score(weights, self._encode(weights, iteration.normalizer, steps, scale))

        scores = map_rows(score, self._steps_of(batch))
        return self._reward(weights, statistics, tf.reshape(scores, batch.valid.shape))

    def _reward(self, weights: Tree, statistics: Tree, scores: Tensor) -> Reward:
        mean, std = statistics["mean"], statistics["std"]
        absorbing = (self._score(weights, self._absorbing()[None])[0] - mean) / std
        return Reward((scores - mean) / std, tf.clip_by_value(absorbing, -100.0, 100.0))

    def _encode(self, weights: Tree, normalizer: Tree, steps: Steps, scale: Tensor) -> Tensor:
        """Features, with a last column that flags the absorbing state."""
        return tf.pad(self.inputs(weights["encoder"], normalizer, steps, scale), [[0, 0], [0, 1]])

    def _steps_of(self, batch: Batch) -> Steps:
        steps = self.inputs.pick(batch.observations, batch.applied_actions, batch.next_observations)
        return as_rows(steps)

    def _policy_side(self, replay: Tree, steps: Steps, batch: Batch) -> tuple[_Side, Tree]:
        """The batch, followed by as much of the replay buffer as fits, and the new buffer."""
        horizon = self.spec.horizon
        left = tf.cast(horizon - 1 - batch.steps if horizon else HORIZON_IF_NONE, tf.float32)
        padding = tf.where(batch.terminated & batch.valid, tf.maximum(left, 0.0), 0.0)
        pool = tuple(steps), as_rows(batch.valid), as_rows(padding)
        if replay is not None:
            size = max(self.replay_size, pool[1].shape[0])
            pool = map_tree(lambda x: x[:size], join_rows(pool, replay))
            replay = map_tree(lambda x: x[: self.replay_size], pool)
        rows, valid, absorbing = pool[0], pool[1], tf.reduce_sum(pool[2])
        share = absorbing / tf.maximum(absorbing + count(valid), 1.0)
        return _Side(Steps(*rows), positions_of(valid).draw, share), replay

    def _expert_side(self, expert: Expert, has_terminated: Tensor) -> _Side:
        # Recordings often stop at success in an environment that never terminates. Absorbing states
        # that the policy can never reach would tell the two sides apart for no reason.
        share = tf.where(
            has_terminated | expert.terminations_are_certain, expert.absorbing_share, 0.0
        )
        steps, size = self._steps_of(expert.batch), expert.has_next.shape[0]
        if self.sees == "states":
            return _Side(steps, positions_of(as_rows(expert.has_next)).draw, share)
        return _Side(steps, lambda key, n: random.integers(key, [n], size), share)

    def _minibatch(self, encode: Callable[[Steps], Tensor], side: _Side, key: Tensor) -> Tensor:
        features = encode(gather(side.steps, side.draw(key, self.batch_size)))
        if self.noise is not None:
            features += self.noise * random.normal(random.fold(key, 0), features.shape)
        absorbed = random.uniform(random.fold(key, 1), [self.batch_size, 1]) < side.absorbing_share
        return tf.where(absorbed, self._absorbing(), features)

    def _absorbing(self) -> Tensor:
        return tf.one_hot(self.inputs.size, self.inputs.size + 1)

    def _loss(self, weights: Tree, real: Tensor, fake: Tensor, key: Tensor) -> Tensor:
        """Logistic with ‖∇‖², or Wasserstein with (‖∇‖ - 1)² (Gulrajani et al., 2017)."""
        logistic = self.loss == "logistic"
        scores = self._score(weights, tf.concat([real, fake], 0), random.fold(key, 0))
        wrongness = scores * np.repeat(np.array([-1, 1], np.float32), self.batch_size)
        loss = 2 * tf.reduce_mean(tf.nn.softplus(wrongness) if logistic else wrongness)
        if self.gradient_penalty is None:
            return loss
        between = tf.stop_gradient(fake + random.uniform(key, [self.batch_size, 1]) * (real - fake))
        (slope,) = tf.gradients(self._score(weights, between, random.fold(key, 1)), [between])
        square = tf.reduce_sum(tf.square(slope), 1)
        penalty = square if logistic else tf.square(tf.sqrt(square + 1e-12) - 1)
        return loss + self.gradient_penalty * tf.reduce_mean(penalty)

    def _score(self, weights: Tree, features: Tensor, dropout_key: Tensor = None) -> Tensor:
        drops = dropout_key is not None and self.dropout is not None
        dropout = (dropout_key, self.dropout) if drops else None
        hidden = hidden_layers(weights["layers"], features, self.activation, dropout)
        return tf.reshape(dense(weights["score"], hidden), [-1])


Critic = Discriminator  # Its name in sisl/hgail, and in the flags.
