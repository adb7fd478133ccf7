"""An action as the discriminator and the recognition models see it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import Space

from hgail.core.backend import Tensor, tf
from hgail.core.encoders import flat_encoder, item_encoder_for
from hgail.data.choices import Subset
from hgail.data.masks import Choice, at, entries_of
from hgail.data.tree import Tree


@dataclass(frozen=True)
class ActionEncoder:
    """An index among candidates says nothing by itself, so the chosen ones' embedding stands for
    it. A subset's order is ignored.
    """

    space: Space
    choices: list[Choice]

    @property
    def size(self) -> int:
        embedded = sum(item_encoder_for(c.candidate_space).width for c in self._among_candidates)
        return embedded + sum(
            space.n if isinstance(space, Subset) else flat_encoder(space).size
            for _, space in self._by_value
        )

    def init(self, rng: np.random.Generator) -> Tree:
        return [item_encoder_for(c.candidate_space).init(rng) for c in self._among_candidates]

    def __call__(self, weights: Tree, observations: Tree, actions: Tree) -> Tensor:
        features = []
        for path, space in self._by_value:
            action = at(actions, path)
            plain = not isinstance(space, Subset)
            features.append(flat_encoder(space)(None, action) if plain else _taken(action, space.n))
        for choice, own in zip(self._among_candidates, weights, strict=True):
            candidates = at(observations, choice.candidates)
            embedded = item_encoder_for(choice.candidate_space).embed(own, candidates)
            action = at(actions, choice.path) - choice.space.start.astype(np.int32)
            taken = tf.where(choice.present(observations), _taken(action, embedded.shape[1]), 0.0)
            shares = taken / tf.maximum(tf.reduce_sum(taken, 1, keepdims=True), 1.0)
            features.append(tf.reduce_sum(embedded * shares[..., None], 1))
        return tf.concat(features, 1)

    @property
    def _among_candidates(self) -> list[Any]:
        return [choice for choice in self.choices if choice.candidates is not None]

    @property
    def _by_value(self) -> list[tuple[Any, Any]]:
        pointing = [choice.path for choice in self.choices if choice.points]
        entries = sorted(entries_of(self.space), key=lambda entry: entry[0])
        return [(path, space) for path, space in entries if path not in pointing]


def _taken(action: Tensor, width: int) -> Tensor:
    """[B, width]: 1 for each value among a row's indices."""
    return tf.reduce_max(tf.one_hot(tf.reshape(action, [action.shape[0], -1]), width), 1)
