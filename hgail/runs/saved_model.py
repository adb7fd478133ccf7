"""An agent as a `tf.Module` for any number of rows, with its state as a flat dict of tensors."""

import re
from pathlib import Path
from typing import Any

import optree
from gymnasium import Space

from hgail.core import random
from hgail.core.backend import Tensor, tf
from hgail.data.spaces import is_rounded, map_space, zeros
from hgail.data.tree import Tree, leaves, map_tree, named_leaves
from hgail.errors import InputError
from hgail.policies.stack import ActOptions
from hgail.runs.agent import Agent

State = dict[str, Tensor]


def save_model(
    agent: Agent, folder: Path, latent: Any, style: Any, deterministic: bool | None, capacity: int
) -> None:
    """With the functions `initial_state`, `predict` and `sample`, and flat signatures for them."""
    if not agent.stack.samplers and (latent is not None or style is not None):
        raise InputError("This run has no latent, so --latent and --style mean nothing to it.")
    acting = _Acting(agent, latent, style, capacity)
    observations = map_space(_open_spec, agent.observation_space, zeros(agent.observation_space, 1))
    observations = _with_text_keys(observations)
    state = map_tree(lambda x: tf.TensorSpec([None, *x.shape[1:]], x.dtype), acting.first_state)
    starts = tf.TensorSpec([None], tf.bool)
    step = [observations, state, starts]
    calls = tf.Variable(0, dtype=tf.int64, trainable=False)

    def predict(observation: Tree, state: State, episode_start: Tensor) -> tuple[Tree, State]:
        key = None
        if agent.is_random(deterministic):  # Each call draws anew, as the agent's does.
            key = random.fold(
                tf.constant(random.make_key(agent.seed, "export")), calls.assign_add(1)
            )
        return acting.step(observation, state, episode_start, agent.manner(deterministic), key)

    def sample(
        observation: Tree, state: State, episode_start: Tensor, seed: Tensor
    ) -> tuple[Tree, State]:
        key = tf.bitcast(seed, tf.uint32)
        return acting.step(observation, state, episode_start, agent.manner(False), key)

    def initial_state(n: Tensor) -> State:
        return {name: tf.repeat(row, n, axis=0) for name, row in acting.first_state.items()}

    module = tf.Module()
    module.weights, module.calls = acting.variables, calls
    module.predict = _traced(predict, step)
    module.sample = _traced(sample, [*step, tf.TensorSpec([], tf.int64)])
    module.initial_state = _traced(initial_state, [tf.TensorSpec([], tf.int32, "n")])
    signatures = {"serving_default": _flattened(module.predict, step)}
    if state:
        signatures["initial_state"] = module.initial_state
    tf.saved_model.save(module, str(folder), signatures)


class _Acting:
    """The stack's own `act`, which has fixed shapes, is traced for one row and then vectorised."""

    def __init__(self, agent: Agent, latent: Any, style: Any, capacity: int) -> None:
        self._capacity = capacity
        self._agent, self._stack, self._fixed = agent, agent.stack, (latent, style)
        arrays, self._nesting = optree.tree_flatten(agent.weights)
        self.variables = [tf.Variable(array, trainable=False) for array in arrays]
        first = self._stack.initial_state(1)
        self.first_state, self._state_nesting = _named(first), optree.tree_structure(first)

    def step(
        self, observations: Tree, state: State, starts: Tensor, manner: ActOptions, key: Tensor
    ) -> tuple[Tree, State]:
        """With no `key`, nothing is random."""
        weights = self._nesting.unflatten([variable.read_value() for variable in self.variables])
        held = self._agent.held(*self._fixed, key is None) if self._stack.samplers else {}

        def one_row(inputs: Tree) -> tuple[Tree, State]:
            observation, flat, start = map_tree(lambda x: x[None], inputs[:3])
            before = self._state_nesting.unflatten(flat[name] for name in self.first_state)
            fixed = {j: before["latents"][j] * 0 if z is None else z for j, z in held.items()}
            own = manner._replace(fixed_latents=fixed)
            act = self._stack.act(weights, own, before, observation, start, inputs[3])
            return map_tree(lambda x: x[0], (act.applied_actions, _named(act.state)))

        space = self._agent.observation_space
        observations = map_space(self._filled, space, _with_keys_of(zeros(space), observations))
        rows = tf.range(tf.shape(leaves(observations)[0])[0])
        keys = random.fold(tf.zeros([2], tf.uint32) if key is None else key, rows)
        actions, after = tf.vectorized_map(one_row, (observations, state, starts, keys), warn=False)
        return _with_text_keys(map_space(_in_own_type, self._agent.action_space, actions)), after

    def _filled(self, space: Space, x: Tensor) -> Tensor:
        """`x`, with the axes of its sequences padded with zeros to the capacity."""
        shape = [size or self._capacity for size in _open_spec(space, x).shape[1:]]
        if x.shape[1:] == space.shape:
            return x
        missing = shape - tf.shape(x)[1:]
        advice = (
            f"A sequence has more than {self._capacity} items. Export with a larger --capacity."
        )
        with tf.control_dependencies([tf.debugging.assert_non_negative(missing, message=advice)]):
            after = tf.concat([[0], missing], 0)
        return tf.ensure_shape(tf.pad(x, tf.stack([0 * after, after], 1)), [None, *shape])


def _with_text_keys(tree: Tree) -> Tree:
    """A SavedModel's dicts can have no other keys."""
    if isinstance(tree, dict):
        return {str(key): _with_text_keys(part) for key, part in tree.items()}
    return tuple(map(_with_text_keys, tree)) if isinstance(tree, tuple) else tree


def _with_keys_of(template: Tree, tree: Tree) -> Tree:
    """The inverse of `_with_text_keys`."""
    if isinstance(template, dict):
        return {key: _with_keys_of(part, tree[str(key)]) for key, part in template.items()}
    if isinstance(template, tuple):
        return tuple(map(_with_keys_of, template, tree, strict=True))
    return tree


def _in_own_type(space: Any, actions: Tensor) -> Tensor:
    cast = tf.cast(actions, space.dtype)
    return tf.minimum(tf.maximum(cast, space.low), space.high) if is_rounded(space) else cast


def _flattened(predict: Any, specs: list[Tree]) -> Any:
    """`predict` with one name for each tensor in and out, as servers and converters need."""
    inputs = dict(zip(("observation", "state", "episode_start"), specs, strict=True))
    named, nesting = _named(inputs), optree.tree_structure(inputs)

    def serve(*tensors: Tensor) -> State:
        action, state = predict(**nesting.unflatten(tensors))
        return _named({"action": action, "state": state})

    return _traced(serve, [tf.TensorSpec(s.shape, s.dtype, name) for name, s in named.items()])


def _traced(function: Any, specs: list[Tree]) -> Any:
    return tf.function(function, input_signature=specs, autograph=False)


def _named(tree: Tree) -> dict[str, Any]:
    """Each leaf under its path, such as `latents_0`."""
    return {re.sub(r"\W", "_", path, flags=re.ASCII): x for path, x in named_leaves(tree).items()}


def _open_spec(space: Space, rows: Any) -> Any:
    """Of any size along the rows, and along each sequence that holds this leaf."""
    own = space.shape or ()
    return tf.TensorSpec([*[None] * (len(rows.shape) - len(own)), *own], rows.dtype)
