"""Fit demonstrations to an environment's spaces, or find spaces that fit the demonstrations."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from hgail.data.demonstrations import Demonstrations
from hgail.data.endings import true_endings
from hgail.data.masks import (
    BESIDE_MASK,
    MASK,
    all_legal,
    choices_of,
    has_mask,
    has_mask_from_info,
    illegal_rows,
)
from hgail.data.padding import presence
from hgail.data.spaces import array_dtype, map_space, varies_in_size
from hgail.data.spec import EnvSpec
from hgail.data.tree import Tree, leaves, map_tree, named_leaves
from hgail.errors import InputError

MAX_CATEGORIES = 10_000  # Integers that span more than this are taken for quantities.


def fit_to_spec(
    demos: Demonstrations, spec: EnvSpec, endings: str = "auto", *, env_name: str | None = None
) -> Demonstrations:
    """The same demonstrations in the structure, shapes and types of `spaces.as_arrays`, with
    `terminals` marking the true endings. Raises `InputError` if they do not fit.

    Values outside a `Box` are kept: cloning fits actions as they were recorded.
    """
    terminals = np.zeros(demos.n_steps, bool)
    terminals[demos.last_steps] = true_endings(demos, spec.horizon, endings)
    env_name = env_name or "the environment"
    observations = _Fitter("observation", demos.source, env_name, demos.obs_keys)
    actions = _Fitter("action", demos.source, env_name, None)
    fitted = replace(
        demos,
        observations=observations.fit_with_mask(demos.observations, spec),
        actions=actions.fit(demos.actions, spec.action_space),
        final_observations=observations.fit_with_mask(demos.final_observations, spec),
        terminals=terminals,
        unflagged=None,
    )
    if fitted.actions is not None:
        illegal = illegal_rows(choices_of(spec), fitted.observations, fitted.actions)
        if illegal.size:
            raise InputError(
                f"In {illegal.size:,} rows of {demos.source}, first in row {illegal[0]}, the "
                f"action is not legal by the {MASK} or the candidates of its own observation. "
                "Does each observation precede its action?"
            )
    return fitted


def infer_spec(demos: Demonstrations) -> EnvSpec:
    """Spaces that hold the demonstrations, for training with no environment."""
    if demos.actions is None:
        raise InputError(f"{demos.source} has no actions, so it needs an environment: give --env.")
    if any("items" in path.split("/") for path in named_leaves(demos.observations)):
        raise InputError(f"{demos.source} has padded sequences, whose spaces only --env can give.")
    return EnvSpec(
        nested_space(_observation_space, demos.observations),
        nested_space(_action_space, demos.actions),
        inferred=True,
    )


def nested_space(leaf_space: Callable[[Any], Space], tree: Tree) -> Space:
    """The space with the structure of `tree`, and `leaf_space(array)` for each array."""
    if isinstance(tree, dict):
        return spaces.Dict({key: nested_space(leaf_space, part) for key, part in tree.items()})
    if isinstance(tree, tuple):
        return spaces.Tuple(nested_space(leaf_space, part) for part in tree)
    return leaf_space(tree)


def leaf_spaces(space: Space) -> Tree:
    """A nested space as plain dicts and tuples of the spaces at its leaves."""
    return map_space(lambda leaf: leaf, space)


def bounds(space: Space) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest value of a leaf space, each of its shape."""
    match space:
        case spaces.Box():
            return space.low, space.high
        case spaces.Discrete():
            return np.asarray(space.start), np.asarray(space.start + space.n - 1)
        case spaces.MultiDiscrete():
            return space.start, space.start + space.nvec - 1
    return np.zeros(_shape(space), int), np.ones(_shape(space), int)


@dataclass(frozen=True)
class _Fitter:
    """Fits the observations or the actions, and words what goes wrong."""

    kind: str
    source: str
    env_name: str
    order: tuple[str, ...] | None

    def fit_with_mask(self, tree: Tree, spec: EnvSpec) -> Tree:
        """Observations. Where they were recorded without a mask, every action counts as legal."""
        space: Any = spec.observation_space
        if tree is None or not has_mask(space):
            return self.fit(tree, space)
        named = tree if isinstance(tree, dict) else {}
        if has_mask_from_info(space) and BESIDE_MASK not in named:
            own = {key: part for key, part in named.items() if key != MASK}
            own = self.fit(own or tree, space[BESIDE_MASK])
            tree = named = {BESIDE_MASK: own} | {k: v for k, v in named.items() if k == MASK}
        if named and MASK not in named:
            others = self.fit(tree, spaces.Dict({k: s for k, s in space.items() if k != MASK}))
            tree = others | {MASK: all_legal(spec, others, len(leaves(others)[0]))}
        return self.fit(tree, space)

    def fit(self, tree: Tree, space: Space) -> Tree:
        if tree is None:
            return None
        template = leaf_spaces(space)
        wanted = named_leaves(template)
        found = self._matched(tree, space, wanted)
        if varies_in_size(space):
            return self._fit_padded(_rebuilt(space, found), space)
        fitted = {path: self._fit_leaf(path, found[path], leaf) for path, leaf in wanted.items()}
        return _rebuilt(space, fitted)

    def _fit_padded(self, tree: Tree, space: Space) -> Tree:
        """Only the real items are checked, since the zeros that pad may lie outside their space."""
        real = named_leaves(presence(space, tree, np.ones(len(leaves(tree)[0]), bool)))
        fitted, arrays = {}, named_leaves(tree)
        for path, leaf in named_leaves(leaf_spaces(space)).items():
            if arrays[path].shape[: real[path].ndim] != real[path].shape:
                raise self._misfit(f"has {path} of shape {arrays[path].shape}", f"has {space}")
            fitted[path] = np.zeros((*real[path].shape, *_shape(leaf)), array_dtype(leaf))
            fitted[path][real[path]] = self._fit_leaf(path, arrays[path][real[path]], leaf)
        return _rebuilt(space, fitted)

    def _matched(self, tree: Tree, space: Space, wanted: dict[str, Space]) -> dict[str, np.ndarray]:
        """An array for each path that the space has."""
        if "" in wanted:
            return {"": self._as_one_array(tree)}
        if isinstance(tree, np.ndarray):
            sizes = [math.prod(_shape(leaf)) for leaf in wanted.values()]
            if not isinstance(space, spaces.Tuple) or tree.shape[1:] != (sum(sizes),):
                raise self._misfit(
                    f"has {self._described(tree.shape[1:])}", f"has {self.kind}s in {space}"
                )
            columns = np.split(tree, np.cumsum(sizes)[:-1], axis=1)
            return {
                path: part.reshape(len(tree), *_shape(leaf))
                for part, (path, leaf) in zip(columns, wanted.items(), strict=True)
            }
        found = named_leaves(tree)
        missing = [path for path in wanted if path not in found]
        if missing or (isinstance(tree, tuple) and len(found) != len(wanted)):
            raise self._misfit(
                f"has the {self.kind}s {', '.join(found)}", f"needs {', '.join(missing or wanted)}"
            )
        return found

    def _as_one_array(self, tree: Tree) -> np.ndarray:
        parts = leaves(tree)
        if len(parts) == 1:
            return parts[0]
        if isinstance(tree, dict):
            if self.order is None:
                advice = "Choose them, in the environment's order, with --obs_keys."
                raise self._misfit(
                    f"has the named {self.kind}s {', '.join(tree)}",
                    "has a single array",
                    advice if self.kind == "observation" else "Join them in its order.",
                )
            parts = leaves([tree[key] for key in self.order])
        return np.concatenate([part.reshape(len(part), -1) for part in parts], axis=1)

    def _fit_leaf(self, path: str, array: np.ndarray, space: Space) -> np.ndarray:
        dtype, shape = array_dtype(space), _shape(space)
        where = f" in {path}" if path else ""
        if _squeezed(array.shape[1:]) != _squeezed(shape):
            expected = str(shape[0]) if len(shape) == 1 and array.ndim <= 2 else str(space)
            raise self._misfit(f"has {self._described(array.shape[1:])}{where}", f"has {expected}")
        array = array.reshape(len(array), *shape)
        if dtype is not np.float32 and not (dtype is np.uint8 and array.dtype == np.uint8):
            low, high = (0, 255) if dtype is np.uint8 else bounds(space)
            wrong = (array < low) | (array > high)
            if array.dtype.kind == "f":
                wrong |= array != np.rint(array)
            if wrong.any():
                at = np.unravel_index(wrong.argmax(), wrong.shape)
                raise self._misfit(
                    f"has the {self.kind} {array[at]:g}{where} at row {at[0]}",
                    f"takes only the whole numbers of {space}",
                )
        return array.astype(dtype, copy=False)

    def _described(self, shape: tuple[int, ...]) -> str:
        if len(shape) > 1:
            return f"{self.kind}s of shape {shape}"
        columns = math.prod(shape)
        return f"{columns} {self.kind} column{'' if columns == 1 else 's'}"

    def _misfit(
        self, found: str, expected: str, advice: str = "Was it recorded in another environment?"
    ) -> InputError:
        return InputError(f"{self.source} {found}, but {self.env_name} {expected}. {advice}")


def _rebuilt(space: Space, by_path: dict[str, np.ndarray]) -> Tree:
    """The arrays, nested as the space is."""
    slots = map_space(lambda _: object(), space)
    arrays = {slot: by_path[path] for path, slot in named_leaves(slots).items()}
    return map_tree(arrays.get, slots)


def _shape(space: Space) -> tuple[int, ...]:
    return space.shape or ()


def _squeezed(shape: tuple[int, ...]) -> list[int]:
    return [size for size in shape if size != 1]


def _observation_space(array: np.ndarray) -> Space:
    if array.dtype == np.uint8 and array.ndim > 2:
        return spaces.Box(0, 255, array.shape[1:], np.uint8)
    # A lone integer names a state. A vector of them is more often a position.
    return _action_space(array) if array.ndim == 1 else _unbounded(array)


def _action_space(array: np.ndarray) -> Space:
    if array.dtype.kind == "f":
        return _unbounded(array)
    start = np.minimum(array.min(axis=0).astype(np.int64), 0)
    sizes = array.max(axis=0).astype(np.int64) - start + 1
    if sizes.max() > MAX_CATEGORIES:
        return _unbounded(array)
    if sizes.size == 1:
        return spaces.Discrete(sizes.item(), start=start.item())
    return spaces.MultiDiscrete(sizes, start=start)


def _unbounded(array: np.ndarray) -> Space:
    return spaces.Box(-np.inf, np.inf, array.shape[1:] or (1,), np.float32)
