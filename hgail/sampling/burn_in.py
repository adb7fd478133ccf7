"""Filling a recurrent stack's memories from the steps that came before an episode."""

from typing import Any

from hgail.core.backend import Tensor, tf
from hgail.core.tensors import repeat, where
from hgail.data.tree import Tree, map_tree
from hgail.policies.stack import Manner, Stack


def primed(
    env: Any, stack: Stack, manner: Manner, weights: Tree, state: Tree, starts: Tensor, key: Tensor
) -> Tree:
    """Each level's memory for the episodes that start, after it has watched their recorded past.

    None if there is no memory, or `env` has no `recall`. Steps at which nothing starts cost little.
    `key` is that of the episode's first action, so that the past is watched in the same style.
    """
    if not (hasattr(env, "recall") and any(policy.memory_size for policy in stack.policies)):
        return None
    lengths = tf.where(starts, env.past_steps(state), 0)
    longest = tf.reduce_max(lengths)

    def watch(index: Tensor, before: Tree) -> Tree:
        ago = longest - index
        observations, first = env.recall(state, tf.minimum(ago, lengths)), tf.equal(ago, lengths)
        act = stack.act(weights, manner, before, observations, first, key)
        return act.state | {"memories": where(ago <= lengths, act.state["memories"], blank)}

    fresh = map_tree(tf.convert_to_tensor, stack.initial_state(starts.shape[0]))
    blank = fresh["memories"]
    return repeat(watch, fresh, longest)["memories"]
