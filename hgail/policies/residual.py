"""Residual policy learning (Silver et al., 2018): level 0 corrects a frozen, cloned base policy.

The base policy predicts a chunk of actions and need not have a density. The correction is a small
Gaussian policy, so any algorithm can train it.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from hgail.core import random
from hgail.core.backend import Tensor, tf
from hgail.core.kernel import part
from hgail.core.networks import dense, init_dense, init_residual_blocks, residual_blocks
from hgail.core.normalizer import CLIP, action_statistics
from hgail.core.tensors import as_vectors, where
from hgail.data.motion import as_columns, is_vector, vectors_in
from hgail.data.spaces import map_space, zeros
from hgail.data.spec import EnvSpec
from hgail.data.tree import Tree
from hgail.policies.chunk_heads import ChunkHead
from hgail.policies.context import Context, ContextEncoder
from hgail.policies.heads import GaussianHead, Head
from hgail.policies.policy import Policy


@part
class BasePolicy:
    """Predicts `chunk` actions of A numbers each, and executes the first half before replanning.

    Its weights hold the "network" and statistics of the demonstrations. With x the F columns of
    the normalised vector observations, the network predicts (action - x · anchor - mean) / scale.
    The columns listed in "angles" enter as the sine and cosine of x · radians. Those in "moving"
    also enter as their change since the last step, which `context.previous` holds, over "speeds".
    Unless it is sampled, a flow starts from the one vector "noise", which cloning leaves at zero.
    """

    spec: EnvSpec
    inputs: ContextEncoder
    head: ChunkHead
    chunk: int
    hidden: Sequence[int]

    @property
    def interval(self) -> int:
        """The number of steps from one prediction to the next."""
        return math.ceil(self.chunk / 2)

    @property
    def action_size(self) -> int:
        return math.prod(self.spec.action_space.shape or ())

    @property
    def chunk_size(self) -> int:
        return self.chunk * self.action_size

    def init_network(self, rng: np.random.Generator, measured: Tree) -> Tree:
        n_in = self.head.input_size(self.chunk_size) + self.inputs.size
        n_in += len(measured["angles"]) + len(measured["moving"])
        # The latent's weights start at 0, and stay there if the latent is hidden in cloning.
        latent_size = self.inputs.latent.size if self.inputs.latent else 0
        first = init_dense(rng, n_in - latent_size, self.hidden[0], 0.6)
        first["w"] = np.pad(first["w"], [(0, latent_size), (0, 0)])
        return {
            "encoder": self.inputs.init(rng),
            "layers": [first],
            "blocks": init_residual_blocks(rng, self.hidden[0], self.hidden),
            "output": init_dense(rng, self.hidden[0], self.chunk_size, 0.1),
        }

    def initial_state(self, n: int) -> Tree:
        plan = np.zeros((n, self.interval, self.action_size), np.float32)
        space = self.spec.observation_space
        columns = as_columns(space, zeros(space, n))
        return {"plan": plan, "step": np.zeros(n, np.int32), "columns": columns}

    def act(
        self, weights: Tree, state: Tree, context: Context, residual: Tensor, key: Tensor
    ) -> tuple[Tensor, Tree]:
        """Return the actions `[N, ...]` and the next state. It is deterministic if `key` is None.

        `residual` `[N, ...]`, times "scale", is added to the whole of a chunk that starts here.
        """
        step = tf.where(context.starts, 0, state["step"])
        offset, context = step % self.interval, context._replace(previous=state["columns"])

        def replan() -> Tensor:
            shape = [step.shape[0], self.chunk_size]
            noise = (
                tf.broadcast_to(weights["noise"], shape)
                if key is None
                else random.normal(key, shape)
            )
            plan = self.predict(weights, context, noise)[:, : self.interval]
            plan += (weights["scale"] * as_vectors(residual))[:, None]
            return where(tf.equal(offset, 0), plan, state["plan"])

        plan = tf.cond(tf.reduce_any(tf.equal(offset, 0)), replan, lambda: state["plan"])
        actions = tf.reduce_sum(plan * tf.one_hot(offset, self.interval)[..., None], 1)
        state = {"plan": plan, "step": step + 1, "columns": self.columns(context)}
        return tf.reshape(actions, residual.shape), state

    def predict(self, weights: Tree, context: Context, noise: Tensor) -> Tensor:
        """Return unnormalised action chunks `[B, chunk, A]` for `noise` `[B, chunk * A]`."""
        network = partial(_network, weights["network"], self._features(weights, context))
        chunks = tf.reshape(self.head.generate(network, noise), [-1, self.chunk, self.action_size])
        return self._origin(weights, context) + weights["scale"] * chunks

    def loss(self, weights: Tree, context: Context, chunks: Tensor, key: Tensor) -> Tensor:
        """Return the head's cloning loss `[B]` for unnormalised `chunks` `[B, chunk, A]`."""
        network = partial(_network, weights["network"], self._features(weights, context))
        targets = (chunks - self._origin(weights, context)) / weights["scale"]
        return self.head.loss(network, as_vectors(targets), key)

    def columns(self, context: Context) -> Tensor:
        """Concatenate the vector observations to `[B, F]`."""
        vectors = vectors_in(self.spec.observation_space, context.observations)
        return tf.concat([tf.zeros([context.starts.shape[0], 0]), *map(as_vectors, vectors)], 1)

    def with_previous(self, context: Context) -> Context:
        """Set the `previous` of each row to the columns of the row before, for consecutive rows."""
        return context._replace(previous=tf.roll(self.columns(context), 1, 0))

    def with_columns(self, context: Context, columns: Tensor) -> Context:
        """Replace the context's vector observations by `columns` `[B, F]`."""
        first = 0

        def leaf(space: Space, x: Tensor) -> Tensor:
            nonlocal first
            if not is_vector(space):
                return x
            start, first = first, first + math.prod(x.shape[1:])
            return tf.reshape(columns[:, start:first], x.shape)

        space = self.spec.observation_space
        return context._replace(observations=map_space(leaf, space, context.observations))

    def _origin(self, weights: Tree, context: Context) -> Tensor:
        return (tf.matmul(self.columns(context), weights["anchor"]) + weights["mean"])[:, None]

    def _features(self, weights: Tree, context: Context) -> Tensor:
        columns = self.columns(context)
        radians, changes = weights["radians"], columns - context.previous
        changes = tf.where(
            radians > 0, tf.math.divide_no_nan(tf.sin(changes * radians), radians), changes
        )
        changes = tf.gather(where(context.starts, 0 * changes, changes), weights["moving"], axis=1)
        angles = columns * radians
        sines = tf.where(radians > 0, math.sqrt(2) * tf.sin(angles), columns)
        context = self.with_columns(context, sines)
        cosines = math.sqrt(2) * tf.cos(tf.gather(angles, weights["angles"], axis=1))
        speeds = tf.clip_by_value(changes / weights["speeds"], -CLIP, CLIP)
        return tf.concat([cosines, speeds, self.inputs(weights["network"]["encoder"], context)], 1)


def _network(weights: Tree, features: Tensor, head_inputs: Tensor) -> Tensor:
    hidden = dense(weights["layers"][0], tf.concat([head_inputs, features], 1))
    return dense(weights["output"], residual_blocks(weights["blocks"], hidden))


@part
class ResidualPolicy(Policy):
    """Level 0 with a base policy. Its action is an offset to a chunk, with an initial mean of 0."""

    base: BasePolicy | None = None

    @property
    def decision_space(self) -> spaces.Box:
        return spaces.Box(-np.inf, np.inf, self.spec.action_space.shape)

    @property
    def head(self) -> Head:
        return GaussianHead(self.decision_space, self.init_log_std)

    def init(self, rng: np.random.Generator, _: Tree) -> Tree:
        weights = super().init(rng, action_statistics(self.decision_space))
        weights["head"]["mean"]["w"][:] = 0.0
        return weights


def with_log_std(weights: Tree, log_std: Any) -> Tree:
    """Return a residual policy's weights with a new log standard deviation of exploration."""
    head = weights["head"]
    return weights | {"head": head | {"log_std": np.full(head["log_std"].shape, log_std, "f")}}
