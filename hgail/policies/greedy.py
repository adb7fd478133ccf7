"""A policy whose logits are action values: it takes the best action, or by chance any legal one.

An algo makes a policy so by putting `{"epsilon": ...}` among its weights, under `GREEDY`. Loading
and exporting therefore need no knowledge of the algo.
"""

from typing import NamedTuple

from hgail.core import random
from hgail.core.backend import Tensor, tf
from hgail.core.distributions import IMPOSSIBLE, Distribution
from hgail.core.tensors import where
from hgail.data.tree import Tree, leaves, map_tree

GREEDY = "greedy"
_COIN = 2**16  # Past the keys that the choices and the schedulers take.


class EpsilonGreedy(NamedTuple):
    values: Distribution  # A `Categorical`, or a `Product` of them.
    epsilon: Tensor

    def mode(self) -> Tree:
        return self.values.mode()

    def sample(self, key: Tensor) -> Tree:
        """One coin is tossed for the whole action, however many choices it is made of."""
        uniform = map_tree(lambda x: tf.where(is_legal(x), 0.0, IMPOSSIBLE), self.values)
        coins = random.uniform(random.fold(key, _COIN), leaves(self.values)[0].shape[:1])
        return where(coins < self.epsilon, uniform.sample(key), self.mode())


def is_legal(logits: Tensor) -> Tensor:
    return logits > IMPOSSIBLE / 2


def without_greed(weights: Tree) -> Tree:
    """The network's own weights."""
    return {name: value for name, value in weights.items() if name != GREEDY}
