"""Residual policy learning (Silver et al., 2018): a frozen clone acts, and level 0 corrects it.

The clone, or base policy, predicts a chunk of actions and may have no density. The correction is
a small Gaussian policy, so any algo can train it.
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
from hgail.core.normalizer import CLIP, action_units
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
    """Predicts `chunk` actions of A numbers each. The first half is played, and the rest dropped.

    Beside its "network", its weights hold what was measured on the demonstrations. The network
    gives (action - columns · "anchor" - "mean") / "scale", where the columns are the normalised
    vector observations. The columns "angles", which times "radians" are in radians, enter the
    network as their sine and cosine. The columns "moving" also enter as their last step's change,
    over "speeds". For that, a context's `previous` holds the columns of the step before.

    Sampling starts a flow from noise of the scale "temperature", and deterministic play from zero.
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
        # The latent's weights start at 0, and stay there if cloning shows it no latent.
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
        """The actions and the next state. With no `key`, nothing is random.

        `residual`, in units of "scale", counts only where a chunk starts, and shifts all of it.
        """
        step = tf.where(context.starts, 0, state["step"])
        place, context = step % self.interval, context._replace(previous=state["columns"])

        def replan() -> Tensor:
            shape = [step.shape[0], self.chunk_size]
            noise = (
                tf.zeros(shape)
                if key is None
                else weights["temperature"] * random.normal(key, shape)
            )
            plan = self.predict(weights, context, noise)[:, : self.interval]
            plan += (weights["scale"] * as_vectors(residual))[:, None]
            return where(tf.equal(place, 0), plan, state["plan"])

        plan = tf.cond(tf.reduce_any(tf.equal(place, 0)), replan, lambda: state["plan"])
        actions = tf.reduce_sum(plan * tf.one_hot(place, self.interval)[..., None], 1)
        state = {"plan": plan, "step": step + 1, "columns": self.columns(context)}
        return tf.reshape(actions, residual.shape), state

    def predict(self, weights: Tree, context: Context, noise: Tensor) -> Tensor:
        """The chunks `[B, chunk, A]`, in the environment's units."""
        network = partial(_network, weights["network"], self._features(weights, context))
        chunks = tf.reshape(self.head.generate(network, noise), [-1, self.chunk, self.action_size])
        return self._origin(weights, context) + weights["scale"] * chunks

    def loss(self, weights: Tree, context: Context, chunks: Tensor, key: Tensor) -> Tensor:
        """The head's cloning loss `[B]`, for chunks `[B, chunk, A]` in the environment's units."""
        network = partial(_network, weights["network"], self._features(weights, context))
        targets = (chunks - self._origin(weights, context)) / weights["scale"]
        return self.head.loss(network, as_vectors(targets), key)

    def columns(self, context: Context) -> Tensor:
        """The vector observations side by side, `[B, F]`."""
        vectors = vectors_in(self.spec.observation_space, context.observations)
        return tf.concat([tf.zeros([context.starts.shape[0], 0]), *map(as_vectors, vectors)], 1)

    def with_previous(self, context: Context) -> Context:
        """The context of consecutive rows, with each row's `previous` taken from the row before."""
        return context._replace(previous=tf.roll(self.columns(context), 1, 0))

    def with_columns(self, context: Context, columns: Tensor) -> Context:
        """The context with other values `[B, F]` for its vector observations."""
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
        turned = columns * radians
        context = self.with_columns(
            context, tf.where(radians > 0, math.sqrt(2) * tf.sin(turned), columns)
        )
        cosines = math.sqrt(2) * tf.cos(tf.gather(turned, weights["angles"], axis=1))
        speeds = tf.clip_by_value(changes / weights["speeds"], -CLIP, CLIP)
        return tf.concat([cosines, speeds, self.inputs(weights["network"]["encoder"], context)], 1)


def _network(weights: Tree, features: Tensor, head_inputs: Tensor) -> Tensor:
    hidden = dense(weights["layers"][0], tf.concat([head_inputs, features], 1))
    return dense(weights["output"], residual_blocks(weights["blocks"], hidden))


@part
class ResidualPolicy(Policy):
    """Level 0 above a base policy. Its action shifts a chunk, and at first has the mean 0."""

    base: BasePolicy | None = None

    @property
    def decision_space(self) -> spaces.Box:
        return spaces.Box(-np.inf, np.inf, self.spec.action_space.shape)

    @property
    def head(self) -> Head:
        return GaussianHead(self.decision_space, self.init_log_std)

    def init(self, rng: np.random.Generator, _: Tree) -> Tree:
        weights = super().init(rng, action_units(self.decision_space))
        weights["head"]["mean"]["w"][:] = 0.0
        return weights


def with_log_std(weights: Tree, log_std: Any) -> Tree:
    """A residual policy's weights, with another scale of exploration noise."""
    head = weights["head"]
    return weights | {"head": head | {"log_std": np.full(head["log_std"].shape, log_std, "f")}}
