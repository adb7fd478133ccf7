"""Value functions. A baseline sees what its policy sees, and the clock of the latent."""

import dataclasses
from typing import Protocol

import numpy as np

from hgail.core import random
from hgail.core.adam import init_adam, minimize
from hgail.core.backend import Tensor, tf
from hgail.core.encoders import flat_encoder
from hgail.core.kernel import part
from hgail.core.networks import dense, hidden_layers, init_dense, init_layers
from hgail.core.tensors import count, gather, masked_mean, masked_moments, positions_of, where
from hgail.data.tree import Tree
from hgail.errors import InputError
from hgail.options.part_settings import BaselineSettings
from hgail.policies.context import Context, ContextEncoder
from hgail.policies.policy import Policy

_MOST_LINEAR_FEATURES = 1024


class Baseline(Protocol):
    """Its methods take B rows, and run inside a kernel."""

    def init(self, rng: np.random.Generator) -> Tree: ...

    def predict(self, state: Tree, context: Context) -> Tensor: ...

    def fit(
        self, state: Tree, context: Context, targets: Tensor, valid: Tensor, key: Tensor
    ) -> Tree: ...


@part
class MLPBaseline(BaselineSettings):
    """Learns standardised targets, so that the rewards' scale needs no tuning.

    When the standardisation moves, the last layer moves against it and the values stay as they
    were (van Hasselt et al., 2016).
    """

    policy: Policy

    def init(self, rng: np.random.Generator) -> Tree:
        size = _feature_count(self.policy, self.policy.inputs)
        weights = {
            "encoder": self.policy.inputs.init(rng),
            "layers": init_layers(rng, size, self.hidden),
            "value": init_dense(rng, (size, *self.hidden)[-1], 1, 0.0),
        }
        zero = np.zeros((), np.float32)
        return {"weights": weights, "adam": init_adam(weights), "mean": zero, "std": zero}

    def predict(self, state: Tree, context: Context) -> Tensor:
        return state["mean"] + state["std"] * self._standardized(state["weights"], context)

    def fit(
        self, state: Tree, context: Context, targets: Tensor, valid: Tensor, key: Tensor
    ) -> Tree:
        weights, mean, std = _restandardize(state, targets, valid)
        rows, draw = (context, (targets - mean) / std), positions_of(valid).draw

        def loss(weights: Tree, index: Tensor) -> Tensor:
            context, wanted = gather(rows, draw(random.fold(key, index), self.batch_size))
            return tf.reduce_mean(tf.square(self._standardized(weights, context) - wanted))

        weights, adam, _ = minimize(loss, weights, state["adam"], self.steps, self.learning_rate)
        fitted = {"weights": weights, "adam": adam, "mean": mean, "std": std}
        return where(tf.math.is_finite(mean + std) & tf.reduce_any(valid), fitted, state)

    def _standardized(self, weights: Tree, context: Context) -> Tensor:
        features = _features(self.policy.inputs, weights["encoder"], context)
        return tf.reshape(dense(weights["value"], hidden_layers(weights["layers"], features)), [-1])


@part
class LinearBaseline:
    """Ridge regression on the features and their squares, as in rllab."""

    policy: Policy
    ridge: float = 1e-4

    def init(self, rng: np.random.Generator) -> Tree:
        size = _feature_count(self.policy, self._inputs)
        if size > _MOST_LINEAR_FEATURES:
            raise InputError(
                f"The observations have {size:,} features, but a linear baseline takes at most "
                f"{_MOST_LINEAR_FEATURES:,}. Use --baseline mlp."
            )
        return {"w": np.zeros((2 * size, 1), np.float32), "b": np.zeros(1, np.float32)}

    def predict(self, state: Tree, context: Context) -> Tensor:
        return tf.reshape(dense(state, self._design(context)), [-1])

    def fit(
        self, state: Tree, context: Context, targets: Tensor, valid: Tensor, key: Tensor
    ) -> Tree:
        x, y = self._design(context), targets[:, None]
        x_mean, y_mean = masked_mean(x, valid), masked_mean(y, valid)
        x, y = where(valid, (x - x_mean, y - y_mean), (tf.zeros_like(x), tf.zeros_like(y)))
        gram = tf.matmul(x, x, transpose_a=True)
        gram += tf.linalg.diag(self.ridge * (tf.linalg.diag_part(gram) + count(valid)))
        w = tf.linalg.cholesky_solve(tf.linalg.cholesky(gram), tf.matmul(x, y, transpose_a=True))
        fitted = {"w": w, "b": y_mean - tf.reduce_sum(x_mean * w[:, 0])}
        return where(tf.math.is_finite(tf.reduce_sum(w)), fitted, state)

    @property
    def _inputs(self) -> ContextEncoder:
        flat = flat_encoder(self.policy.spec.observation_space)
        return dataclasses.replace(self.policy.inputs, observation=flat)

    def _design(self, context: Context) -> Tensor:
        features = _features(self._inputs, self._inputs.init(np.random.default_rng(0)), context)
        return tf.concat([features, tf.square(features)], 1)


def _feature_count(policy: Policy, inputs: ContextEncoder) -> int:
    return inputs.size + 1 + policy.memory_size


def _features(inputs: ContextEncoder, weights: Tree, context: Context) -> Tensor:
    clock = tf.zeros(context.starts.shape) if context.clock is None else context.clock
    memory = [] if context.memory is None else [context.memory]
    return tf.concat([inputs(weights, context), clock[:, None], *memory], 1)


def _restandardize(state: Tree, targets: Tensor, valid: Tensor) -> tuple[Tree, Tensor, Tensor]:
    """Statistics nearer those of the targets, and weights that give the same values with them."""
    batch_mean, variance = masked_moments(targets, valid)
    rate = tf.where(state["std"] > 0, 0.3, 1.0)
    shift = batch_mean - state["mean"]
    mean = state["mean"] + rate * shift
    variance = (1 - rate) * (tf.square(state["std"]) + rate * tf.square(shift)) + rate * variance
    std = tf.maximum(tf.sqrt(variance), 1e-3 * tf.abs(mean) + 1e-8)
    last = state["weights"]["value"]
    rescaled = {
        "w": last["w"] * state["std"] / std,
        "b": tf.where(
            state["std"] > 0, (last["b"] * state["std"] + state["mean"] - mean) / std, 0.0
        ),
    }
    return state["weights"] | {"value": rescaled}, mean, std
