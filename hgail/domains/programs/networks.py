"""The observation encoder for both levels, and the policy of the sketch level."""

import dataclasses
import functools
from collections import Counter
from typing import Any

import numpy as np
from gymnasium import spaces

from hgail.core.backend import Tensor, tf
from hgail.core.batch import Batch
from hgail.core.distributions import Categorical
from hgail.core.encoders import Encoder, encoder_for
from hgail.core.kernel import kernel, part
from hgail.core.networks import dense, init_dense
from hgail.data.masks import MASK
from hgail.data.tree import Tree
from hgail.domains.programs.observations import NUMBER, max_statements_of, require_programs
from hgail.domains.programs.operators import OPERATORS
from hgail.domains.programs.search import sketches
from hgail.policies.context import ContextEncoder
from hgail.policies.guide import Guide
from hgail.policies.schedulers import ConstantIntervalScheduler
from hgail.policies.stack import Stack


def encoder(space: spaces.Dict, width: int = 64) -> Encoder:
    """Return the default encoder, without the question's number and with `width` word features."""
    require_programs(space)
    seen: Any = encoder_for(spaces.Dict({k: v for k, v in space.items() if k != NUMBER}))
    seen.entries["words"].width = width
    return seen


@part
class Sketches(Guide):
    """Chooses a program's operators once per episode. Level 0 then chooses their arguments."""

    def __post_init__(self) -> None:
        choices = spaces.Discrete(len(sketches(self.max_statements)))
        self.spec = dataclasses.replace(self.spec, action_space=choices)
        self.scheduler = ConstantIntervalScheduler(None)

    @property
    def max_statements(self) -> int:
        return max_statements_of(self.spec.observation_space)

    @property
    def inputs(self) -> ContextEncoder:
        """This level decides only at the first step, so it has no previous choice as an input."""
        return dataclasses.replace(super().inputs, previous=None)

    @property
    def head(self) -> "SketchHead":
        return SketchHead(self.max_statements)

    def allows(self, observations: Tree, choice: Tensor) -> Tensor:
        """Allow every argument token, but only the sketch's next operator."""
        written = tf.reduce_sum(tf.sign(observations["sketch"]), 1)
        wanted = tf.gather(_operators(self.max_statements), choice)
        wanted = tf.where(tf.equal(tf.range(self.max_statements), written[:, None]), wanted, 0)
        tokens = tf.range(observations[MASK]["items"].shape[1])
        return (tokens >= len(OPERATORS)) | tf.equal(tokens, tf.reduce_sum(wanted, 1)[:, None])

    @kernel
    def logits(self, weights: Tree, stack: Stack, normalizer: Tree, batch: Batch) -> Tensor:
        """Return the logits `[steps, sketches]` for each step of `batch`."""
        distribution: Any = self.replay(weights, stack.examples(1, normalizer, batch).context)
        return distribution.logits


@dataclasses.dataclass(frozen=True)
class SketchHead:
    """Scores a sketch as the sum of the scores of its operators at their positions.

    An unseen sketch is therefore probable if its operators have succeeded in other sketches.
    """

    max_statements: int

    def init(self, rng: np.random.Generator, n_in: int, units: Tree) -> Tree:
        return init_dense(rng, n_in, self.max_statements * (len(OPERATORS) + 1), 0.01)

    def __call__(self, weights: Tree, hidden: Tensor, observations: Tree) -> Categorical:
        operators = _operators(self.max_statements)
        parts = np.eye(len(OPERATORS) + 1, dtype="f")[operators].reshape(len(operators), -1)
        return Categorical(tf.matmul(dense(weights, hidden), parts.T) + prior(self.max_statements))


@functools.cache
def prior(max_statements: int) -> np.ndarray:
    """Return logits for the sketches under which all lengths are equally likely."""
    lengths = list(map(len, sketches(max_statements)))
    counts = Counter(lengths)
    return -np.log([counts[length] for length in lengths], dtype=np.float32)


@functools.cache
def _operators(max_statements: int) -> np.ndarray:
    """Return the operators `[sketches, max_statements]`, padded with an unused index."""
    none = (len(OPERATORS),) * max_statements
    return np.array([(*s, *none)[:max_statements] for s in sketches(max_statements)], np.int32)
