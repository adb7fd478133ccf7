"""The ε-greedy policy, whose logits are action values.

An algorithm makes a policy ε-greedy by storing `{"epsilon": ...}` in its weights under `GREEDY`.
Loading and exporting therefore need no knowledge of the algorithm.
"""

from typing import NamedTuple

from hgail.core import random
from hgail.core.backend import Tensor, tf
from hgail.core.distributions import IMPOSSIBLE, Distribution
from hgail.core.tensors import where
from hgail.data.tree import Tree, leaves, map_tree

GREEDY = "greedy"
_EXPLORATION_STREAM = 2**16  # This key index is above those that the heads and the schedulers use.


class EpsilonGreedy(NamedTuple):
    values: Distribution  # A `Categorical`, or a `Product` of them.
    epsilon: Tensor

    def mode(self) -> Tree:
        return self.values.mode()

    def sample(self, key: Tensor) -> Tree:
        """Explore with probability ε, decided once for all the components of an action."""
        uniform = map_tree(lambda x: tf.where(is_legal(x), 0.0, IMPOSSIBLE), self.values)
        shape = leaves(self.values)[0].shape[:1]
        explores = random.uniform(random.fold(key, _EXPLORATION_STREAM), shape) < self.epsilon
        return where(explores, uniform.sample(key), self.mode())


def is_legal(logits: Tensor) -> Tensor:
    return logits > IMPOSSIBLE / 2


def without_epsilon(weights: Tree) -> Tree:
    """Return the network's weights without the ε-greedy entry."""
    return {name: value for name, value in weights.items() if name != GREEDY}
