"""The head for actions that are masked, point to a candidate, or select a subset."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hgail.core.backend import Tensor, tf
from hgail.core.distributions import IMPOSSIBLE, Categorical, Distribution, subsets_of
from hgail.core.encoders import item_encoder_for
from hgail.core.networks import dense, init_dense
from hgail.core.tensors import as_grid, as_rows
from hgail.data.choices import Subset
from hgail.data.masks import Choice, at
from hgail.data.tree import Tree


@dataclass(frozen=True)
class ChoiceHead:
    """Scores all candidates with one network, so a pointer is equivariant to their order.

    Any other action has one logit per value. A plain `Discrete` action may or may not index the
    candidates, so its value i gets the sum of its own logit and the score of candidate i.
    """

    choice: Choice
    gain: float
    embedder: Any = None  # Replaces the default encoder of the candidates.

    @property
    def encoder(self) -> Any:
        return self.embedder or item_encoder_for(self.choice.candidate_space)

    def init(self, rng: np.random.Generator, n_in: int, units: Tree) -> Tree:
        choice, weights = self.choice, {}
        if not choice.points:
            weights["own"] = init_dense(rng, n_in, int(choice.counts.sum()), self.gain)
        if choice.candidate_space is not None:
            encoder = self.encoder
            weights["candidates"] = encoder.init(rng)
            weights["key"] = init_dense(rng, encoder.width, encoder.width)
            weights["context"] = init_dense(rng, n_in, encoder.width)
            weights["query"] = init_dense(rng, n_in, encoder.width, self.gain)
        return weights

    def __call__(self, weights: Tree, hidden: Tensor, observations: Tree) -> Distribution:
        if self.choice.points:
            logits = self._scores(weights, hidden, observations)
        else:
            logits = dense(weights["own"], hidden)
            if self.choice.candidates is not None:
                scores = self._scores(weights, hidden, observations)
                scores = tf.where(self.choice.present(observations), scores, 0.0)
                logits += _to_width(scores, logits.shape[1], 0.0)
        return distribution_of(self.choice, logits, observations)

    def _scores(self, weights: Tree, hidden: Tensor, observations: Tree) -> Tensor:
        """Return the scores q(h) · tanh(W e + U h) of the embeddings e, as `[B, capacity]`."""
        assert self.choice.candidates is not None
        candidates = at(observations, self.choice.candidates)
        embedded = self.encoder.embed(weights["candidates"], candidates)
        keys = as_grid(dense(weights["key"], as_rows(embedded)), embedded.shape[:2])
        keys = tf.tanh(keys + dense(weights["context"], hidden)[:, None])
        return tf.reduce_sum(keys * dense(weights["query"], hidden)[:, None], 2)


def distribution_of(choice: Choice, logits: Tensor, observations: Tree) -> Distribution:
    """Return the distribution over legal values. `logits` `[B, W]` concatenates all components."""
    if (legal := choice.legal(observations, tf)) is not None:
        logits = tf.where(legal, logits[:, : legal.shape[1]], IMPOSSIBLE)
    if isinstance(choice.space, Subset):
        k = choice.space.k
        return subsets_of(k)(_to_width(logits, max(k, logits.shape[1]), IMPOSSIBLE))
    counts = choice.counts
    if counts.ndim:
        rows = tf.split(logits, counts.ravel().tolist(), 1)
        logits = tf.stack([_to_width(row, counts.max(), IMPOSSIBLE) for row in rows], 1)
        logits = tf.reshape(logits, [-1, *counts.shape, counts.max()])
    return Categorical(logits)


def _to_width(x: Tensor, width: int, fill: float) -> Tensor:
    missing = max(0, int(width) - x.shape[1])
    return tf.pad(x[:, :width], [[0, 0], [0, missing]], constant_values=fill)
