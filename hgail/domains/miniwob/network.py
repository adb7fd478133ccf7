"""The neural policy, which scores each action from its DOM element and its neighbours."""

from dataclasses import replace

import numpy as np

from hgail.core.backend import Tensor, tf
from hgail.core.distributions import Distribution
from hgail.core.kernel import part
from hgail.core.networks import dense, init_dense, relu
from hgail.core.tensors import as_grid, as_rows
from hgail.data.masks import choices_of
from hgail.data.spec import EnvSpec
from hgail.data.tree import Tree
from hgail.domains.miniwob.observations import FLAGS, RELATIONS, SIDES, VOCABULARY, WORDS, relations
from hgail.policies.context import ContextEncoder
from hgail.policies.heads import Head
from hgail.policies.pointer import distribution_of
from hgail.policies.policy import Policy

_WORD_SIZE = 8
_PAGE_SIZE = 200  # Pixels.
# Texts and values are often random strings. Scaling them down makes them slow to be memorised.
_TEXT_SCALE = 0.1


def _init_words(rng: np.random.Generator) -> np.ndarray:
    """Return small embeddings, so that words unseen in training have almost no effect."""
    return 0.05 * rng.standard_normal((VOCABULARY, _WORD_SIZE), np.float32)


@part
class GoalEncoder:
    """Encodes the goal as the summed embeddings of its field names and of its field values."""

    size = 2 * _WORD_SIZE

    def init(self, rng: np.random.Generator) -> Tree:
        return _init_words(rng)

    def __call__(self, weights: Tree, observations: Tree) -> Tensor:
        fields = observations["goal"]["fields"]
        names, values = (tf.gather(weights, fields["items"][key]) for key in ("name", "value"))
        present = tf.cast(fields["present"], tf.float32)[..., None]
        return tf.reduce_sum(tf.concat([names, _TEXT_SCALE * values], 2) * present, 1)


@part
class DomHead:
    """Embeds each action, pools its neighbours by relation, and scores it given page and goal."""

    spec: EnvSpec
    width: int

    def init(self, rng: np.random.Generator, n_in: int, units: Tree) -> Tree:
        features, width = len(WORDS) * (_WORD_SIZE + 1) + len(SIDES) + len(FLAGS), self.width
        return {
            "words": _init_words(rng),
            "alone": init_dense(rng, features, width, 2**0.5),
            "related": init_dense(rng, len(RELATIONS) * width, width, 2**0.5),
            "action": init_dense(rng, width, width),
            "context": init_dense(rng, width + n_in, width),
            "score": init_dense(rng, width, 1, 0.01),
        }

    def __call__(self, weights: Tree, hidden: Tensor, observations: Tree) -> Distribution:
        rows, present = (observations["actions"][key] for key in ("items", "present"))

        def layer(name: str, x: Tensor) -> Tensor:
            return as_grid(dense(weights[name], as_rows(x)), present.shape)

        x = relu(layer("alone", _features(weights["words"], rows)))
        links = tf.cast(relations(rows, tf), tf.float32)
        links /= tf.maximum(tf.reduce_sum(links, 3, keepdims=True), 1.0)
        pooled = tf.reshape(tf.einsum("brij,bjw->birw", links, x), [*present.shape, -1])
        x = relu(layer("related", pooled))
        page = tf.reduce_max(x * tf.cast(present, tf.float32)[..., None], 1)
        context = dense(weights["context"], tf.concat([page, hidden], 1))
        scores = layer("score", relu(layer("action", x) + context[:, None]))
        return distribution_of(choices_of(self.spec)[0], scores[..., 0], observations)


def _features(embeddings: Tensor, rows: Tree) -> Tensor:
    """Return features `[B, E, F]`. Each word's presence is one, such as "equals some field"."""
    words = tf.stack([rows[name] for name in WORDS], 2)
    scales = np.array([[_TEXT_SCALE if name == "text" else 1] for name in WORDS], np.float32)
    embedded = tf.reshape(scales * tf.gather(embeddings, words), [*words.shape[:2], -1])
    sides = tf.cast(tf.stack([rows[name] for name in SIDES], 2), tf.float32) / _PAGE_SIZE
    signs = [tf.cast(x, tf.float32) for x in (words > 0, rows["flags"])]
    return tf.concat([embedded, sides, *signs], 2)


@part
class DomPolicy(Policy):
    """The hidden layers see the goal and any latent, and the head sees the page."""

    width: int = 32

    @property
    def inputs(self) -> ContextEncoder:
        return replace(super().inputs, observation=GoalEncoder())

    @property
    def head(self) -> Head:
        return DomHead(self.spec, self.width)
