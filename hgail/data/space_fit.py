"""Conversion of demonstrations to an environment's spaces, and inference of spaces from data."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from hgail.data.demonstrations import Demonstrations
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

MAX_CATEGORIES = 10_000  # Integers with a wider range are treated as continuous.


def fit_to_spec(
    demos: Demonstrations, spec: EnvSpec, endings: str = "auto", *, env_name: str | None = None
) -> Demonstrations:
    """Convert demonstrations to the structure, shapes and dtypes of `spaces.as_arrays`.

    In the result, `terminals` marks terminations only. Values outside a `Box` are kept, because
    behavioural cloning should fit the recorded actions. Any other mismatch is an `InputError`.
    """
    demos = demos.split_at_time_limit(spec.horizon)
    terminals = np.zeros(demos.n_steps, bool)
    terminals[demos.last_steps] = terminated_episodes(demos, spec.horizon, endings)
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
    """Infer spaces from the demonstrations, for training without an environment."""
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
    """Convert a nested space to plain dicts and tuples of its leaf spaces."""
    return map_space(lambda leaf: leaf, space)


def bounds(space: Space) -> tuple[np.ndarray, np.ndarray]:
    """The lower and upper bounds of a leaf space, each with the space's shape."""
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
    """Converts observations or actions to a space, and reports mismatches."""

    kind: str
    source: str
    env_name: str
    order: tuple[str, ...] | None

    def fit_with_mask(self, tree: Tree, spec: EnvSpec) -> Tree:
        """Convert observations. If they were recorded without a mask, every action is legal."""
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
        found = self._match_paths(tree, space, wanted)
        if varies_in_size(space):
            return self._fit_padded(_nest_like(space, found), space)
        fitted = {path: self._fit_leaf(path, found[path], leaf) for path, leaf in wanted.items()}
        return _nest_like(space, fitted)

    def _fit_padded(self, tree: Tree, space: Space) -> Tree:
        """Convert padded sequences. The padding is not checked, as zero may be out of bounds."""
        real = named_leaves(presence(space, tree, np.ones(len(leaves(tree)[0]), bool)))
        fitted, arrays = {}, named_leaves(tree)
        for path, leaf in named_leaves(leaf_spaces(space)).items():
            if arrays[path].shape[: real[path].ndim] != real[path].shape:
                raise self._mismatch(f"has {path} of shape {arrays[path].shape}", f"has {space}")
            fitted[path] = np.zeros((*real[path].shape, *_shape(leaf)), array_dtype(leaf))
            fitted[path][real[path]] = self._fit_leaf(path, arrays[path][real[path]], leaf)
        return _nest_like(space, fitted)

    def _match_paths(
        self, tree: Tree, space: Space, wanted: dict[str, Space]
    ) -> dict[str, np.ndarray]:
        """Find the array for each leaf path of the space."""
        if "" in wanted:
            return {"": self._as_one_array(tree)}
        if isinstance(tree, np.ndarray):
            sizes = [math.prod(_shape(leaf)) for leaf in wanted.values()]
            if not isinstance(space, spaces.Tuple) or tree.shape[1:] != (sum(sizes),):
                raise self._mismatch(
                    f"has {self._describe_shape(tree.shape[1:])}", f"has {self.kind}s in {space}"
                )
            columns = np.split(tree, np.cumsum(sizes)[:-1], axis=1)
            return {
                path: part.reshape(len(tree), *_shape(leaf))
                for part, (path, leaf) in zip(columns, wanted.items(), strict=True)
            }
        found = named_leaves(tree)
        missing = [path for path in wanted if path not in found]
        if missing or (isinstance(tree, tuple) and len(found) != len(wanted)):
            raise self._mismatch(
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
                raise self._mismatch(
                    f"has the named {self.kind}s {', '.join(tree)}",
                    "has a single array",
                    advice if self.kind == "observation" else "Join them in its order.",
                )
            parts = leaves([tree[key] for key in self.order])
        return np.concatenate([part.reshape(len(part), -1) for part in parts], axis=1)

    def _fit_leaf(self, path: str, array: np.ndarray, space: Space) -> np.ndarray:
        dtype, shape = array_dtype(space), _shape(space)
        where = f" in {path}" if path else ""
        if _nontrivial_axes(array.shape[1:]) != _nontrivial_axes(shape):
            expected = str(shape[0]) if len(shape) == 1 and array.ndim <= 2 else str(space)
            raise self._mismatch(
                f"has {self._describe_shape(array.shape[1:])}{where}", f"has {expected}"
            )
        array = array.reshape(len(array), *shape)
        if dtype is not np.float32 and not (dtype is np.uint8 and array.dtype == np.uint8):
            low, high = (0, 255) if dtype is np.uint8 else bounds(space)
            wrong = (array < low) | (array > high)
            if array.dtype.kind == "f":
                wrong |= array != np.rint(array)
            if wrong.any():
                at = np.unravel_index(wrong.argmax(), wrong.shape)
                raise self._mismatch(
                    f"has the {self.kind} {array[at]:g}{where} at row {at[0]}",
                    f"takes only the whole numbers of {space}",
                )
        return array.astype(dtype, copy=False)

    def _describe_shape(self, shape: tuple[int, ...]) -> str:
        if len(shape) > 1:
            return f"{self.kind}s of shape {shape}"
        columns = math.prod(shape)
        return f"{columns} {self.kind} column{'' if columns == 1 else 's'}"

    def _mismatch(
        self, found: str, expected: str, advice: str = "Was it recorded in another environment?"
    ) -> InputError:
        return InputError(f"{self.source} {found}, but {self.env_name} {expected}. {advice}")


def _nest_like(space: Space, by_path: dict[str, np.ndarray]) -> Tree:
    """Nest arrays, given by path, in the structure of the space."""
    slots = map_space(lambda _: object(), space)
    arrays = {slot: by_path[path] for path, slot in named_leaves(slots).items()}
    return map_tree(arrays.get, slots)


def _shape(space: Space) -> tuple[int, ...]:
    return space.shape or ()


def _nontrivial_axes(shape: tuple[int, ...]) -> list[int]:
    return [size for size in shape if size != 1]


def _observation_space(array: np.ndarray) -> Space:
    if array.dtype == np.uint8 and array.ndim > 2:
        return spaces.Box(0, 255, array.shape[1:], np.uint8)
    # A scalar integer is usually a state index, and a vector of integers is usually a position.
    return _action_space(array) if array.ndim == 1 else _unbounded_box(array)


def _action_space(array: np.ndarray) -> Space:
    if array.dtype.kind == "f":
        return _unbounded_box(array)
    start = np.minimum(array.min(axis=0).astype(np.int64), 0)
    sizes = array.max(axis=0).astype(np.int64) - start + 1
    if sizes.max() > MAX_CATEGORIES:
        return _unbounded_box(array)
    if sizes.size == 1:
        return spaces.Discrete(sizes.item(), start=start.item())
    return spaces.MultiDiscrete(sizes, start=start)


def _unbounded_box(array: np.ndarray) -> Space:
    return spaces.Box(-np.inf, np.inf, array.shape[1:] or (1,), np.float32)


def terminated_episodes(
    demos: Demonstrations, horizon: int | None, endings: str = "auto"
) -> np.ndarray:
    """Which episodes terminated rather than being truncated, `[E]`.

    `endings` is "terminal" or "truncated" to decide for all episodes. With "auto", an episode that
    reaches the time limit is truncated regardless of its flag, because many recorders set the same
    flag for both cases. A shorter episode terminated unless its flag says otherwise.
    """
    if endings in ("terminal", "truncated"):
        return np.full(demos.n_episodes, endings == "terminal")
    if endings != "auto":
        raise InputError(f"endings must be auto, terminal or truncated, not {endings!r}.")
    flagged, unflagged = demos.termination_flags()
    lengths = demos.lengths
    if horizon is not None:
        return (flagged | unflagged) & (lengths < horizon)
    # The recorder may still have had a time limit, which shows as a repeated maximum length.
    longest = lengths == lengths.max()
    truncated = longest & (longest.sum() > 1 or demos.n_episodes == 1)
    return flagged | (unflagged & ~truncated)
