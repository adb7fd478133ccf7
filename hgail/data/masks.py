"""Legal actions, as given by an observation's `action_mask` and its candidates."""

import math
from dataclasses import dataclass
from functools import reduce
from operator import getitem
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from hgail.data.choices import Pointer, Subset
from hgail.data.spaces import held_as, map_space, varies_in_size
from hgail.data.spec import EnvSpec
from hgail.data.tree import Tree, leaves, map_tree
from hgail.errors import InputError

MASK = "action_mask"
BESIDE_MASK = "env_observation"  # The original observation, if the mask came in `info`.

type Path = tuple[str | int, ...]


@dataclass(frozen=True)
class Choice:
    """A discrete component of the action, with the paths of its mask and its candidates."""

    space: Any
    path: Path  # The path within the action. The next two are paths within the observation.
    mask: Path | None
    candidates: Path | None
    candidate_space: Space | None  # A `Sequence` or a `Graph`.

    @property
    def points(self) -> bool:
        """Whether the action indexes the candidates. That is not assumed of a plain `Discrete`."""
        return self.candidates is not None and isinstance(self.space, Pointer | Subset)

    @property
    def counts(self) -> np.ndarray:
        """The number of values in each independent categorical dimension."""
        if isinstance(self.space, spaces.MultiBinary):
            return np.full(self.space.shape, 2)
        return np.asarray(self.space.n if hasattr(self.space, "n") else self.space.nvec)

    def present(self, observations: Tree) -> Any:
        """A `[B, capacity]` mask that is true for candidates and false for padding."""
        entry = at(observations, self.candidates or ())
        return entry.get("nodes", entry)["present"] > 0

    def legal(self, observations: Tree, arrays: Any = np) -> Any:
        """The `[B, W]` masks of all dimensions, concatenated, or None if nothing is restricted.

        Values from W onwards are illegal. `arrays` is the array module, NumPy or TensorFlow.
        """
        limits = [self.present(observations)] if self.points else []
        if self.mask is not None:
            mask = at(observations, self.mask)
            parts = [mask["items"]] if isinstance(mask, dict) else leaves(mask)
            flat = [
                arrays.reshape(part > 0, [part.shape[0], math.prod(part.shape[1:])])
                for part in parts
            ]
            limits.append(arrays.concat(flat, axis=1))
        width = min([int(self.counts.sum()), *(limit.shape[1] for limit in limits)])
        return reduce(lambda a, b: a & b, [x[:, :width] for x in limits]) if limits else None


def at(tree: Any, path: Path) -> Any:
    return reduce(getitem, path, tree)


def has_mask(space: Space) -> bool:
    return isinstance(space, spaces.Dict) and MASK in space.spaces


def has_mask_from_info(space: Space) -> bool:
    return isinstance(space, spaces.Dict) and set(space.spaces) == {MASK, BESIDE_MASK}


def choices_of(spec: EnvSpec) -> list[Choice]:
    """The action components that have a mask or candidates, or are subsets, after validation."""
    if varies_in_size(spec.action_space):
        raise InputError(
            f"The action space {spec.action_space} is not supported. To choose among things, put "
            "them in the observation, and use hgail.Pointer or hgail.Subset."
        )
    choices = []
    for path, space in entries_of(spec.action_space):
        if not isinstance(space, spaces.Box):
            candidates = _candidates(spec.observation_space, space, path)
            mask = _mask_path(spec.observation_space, path)
            entry = None if candidates is None else at(spec.observation_space, candidates)
            choice = Choice(space, path, mask, candidates, entry)
            if mask is not None:
                _check_mask(choice, at(spec.observation_space, mask))
            if mask is not None or candidates is not None or isinstance(space, Subset):
                choices.append(choice)
    return choices


def dead_end(choices: list[Choice], observations: Tree) -> str | None:
    """The reason why no action is possible for one of the `[B, ...]` observations, or None."""
    for choice in choices:
        if (legal := choice.legal(observations)) is None:
            continue
        name = "/".join(map(str, choice.path))
        if not np.logical_or.reduceat(legal, _offsets(choice), axis=1).all():
            cause = f"its {MASK} rules out every value" if choice.mask else "it has no candidates"
            return f"no legal action for {name}: {cause}" if name else f"no legal action: {cause}"
        if choice.points and choice.present(observations)[:, choice.space.n :].any():
            return f"more candidates than its action space, {choice.space}, can name"
    return None


def illegal_rows(choices: list[Choice], observations: Tree, actions: Tree) -> np.ndarray:
    """The rows whose action is in the action space but is illegal for the row's observation."""
    illegal = np.zeros(len(leaves(actions)[0]), bool)
    for choice in choices:
        if (legal := choice.legal(observations)) is not None:
            values = at(actions, choice.path) - getattr(choice.space, "start", 0)
            places = np.minimum(values.reshape(len(legal), -1) + _offsets(choice), legal.shape[1])
            illegal |= ~np.take_along_axis(np.pad(legal, [(0, 0), (0, 1)]), places, 1).all(1)
    return np.flatnonzero(illegal)


def made_legal(choices: list[Choice], observation: Tree, action: Tree) -> Tree:
    """Set each restricted component of `action`, a batch of one, to its first legal values."""
    action = map_tree(np.copy, action)
    for choice in choices:
        if (legal := choice.legal(observation)) is not None:
            groups = np.split(legal[0], _offsets(choice)[1:])
            values = at(action, choice.path)
            first = np.concatenate(
                [np.flatnonzero(g)[: values.size // len(groups)] for g in groups]
            )
            values[:] = np.resize(first, values.shape) + getattr(choice.space, "start", 0)
    return action


def all_legal(spec: EnvSpec, observations: Tree, n: int) -> Tree:
    """A mask that allows every action, for `n` observations that were recorded without one."""
    widths = [c.present(observations).shape[1] for c in choices_of(spec) if c.points]

    def ones(space: Any) -> np.ndarray:
        return np.ones((n, *(space.shape or [max(widths)])), np.int32)

    return map_space(ones, at(spec.observation_space, (MASK,)))


def sets_in(space: Space) -> list[Path]:
    """The paths of the sequences and graphs in an observation that can serve as candidates."""
    kinds = spaces.Sequence | spaces.Graph
    return [p for p, entry in entries_of(space) if isinstance(entry, kinds) and p[:1] != (MASK,)]


def entries_of(space: Space, path: Path = ()) -> list[tuple[Path, Space]]:
    if not isinstance(space, spaces.Dict | spaces.Tuple):
        return [(path, space)]
    parts = space.items() if isinstance(space, spaces.Dict) else enumerate(space)
    return [found for key, part in parts for found in entries_of(part, (*path, key))]


def _offsets(choice: Choice) -> np.ndarray:
    counts = choice.counts.ravel()
    return np.cumsum(counts) - counts


def _candidates(observation_space: Space, space: Space, path: Path) -> Path | None:
    sets = sets_in(observation_space)
    if not isinstance(space, Pointer | Subset):
        may_point = isinstance(space, spaces.Discrete) and not path and len(sets) == 1
        return sets[0] if may_point else None
    if isinstance(space, Subset) and not sets and space.over is None:
        return None
    names = {"/".join(str(key) for key in p if key != BESIDE_MASK): p for p in sets}
    if space.over in names or (space.over is None and len(sets) == 1):
        return names.get(space.over or "", sets[0])
    raise InputError(
        f"{space} chooses from a Sequence or a Graph, and the observation has "
        f"{', '.join(map(repr, names)) or 'none'}. Name one in over=."
    )


def _mask_path(observation_space: Space, path: Path) -> Path | None:
    """The path of an action component's mask. Masks nest like actions and may omit entries."""
    if not has_mask(observation_space):
        return None
    space = at(observation_space, (MASK,))
    for key in path:
        if not isinstance(space, spaces.Dict | spaces.Tuple):
            raise InputError(
                f"The {MASK} is {space}, but the action is a Dict or a Tuple. Nest it the same way."
            )
        if key not in (space.spaces if isinstance(space, spaces.Dict) else range(len(space))):
            return None
        space = at(space, (key,))
    return (MASK, *path)


def _check_mask(choice: Choice, space: Space) -> None:
    if choice.points and isinstance(space, spaces.Sequence):
        fits = isinstance(held_as(space).feature_space, spaces.Discrete)
    else:
        parts = [part for _, part in entries_of(space)]
        fixed = not (varies_in_size(space) or isinstance(space, spaces.Dict))
        fits = fixed and sum(np.prod(part.shape or 1) for part in parts) == choice.counts.sum()
    if not fits:
        raise InputError(
            f"The {MASK} is {space}, but {choice.space} needs {choice.counts.sum()} entries: one "
            "for each value, which is 1 if the value is legal."
        )
