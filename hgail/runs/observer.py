"""From what a caller hands to `predict` to checked arrays, with a row for each observation."""

import warnings
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space

from hgail.data.masks import (
    BESIDE_MASK,
    MASK,
    all_legal,
    at,
    choices_of,
    dead_end,
    has_mask,
    has_mask_from_info,
)
from hgail.data.padding import padded
from hgail.data.spaces import as_arrays, map_entries, map_space, varies_in_size
from hgail.data.spec import EnvSpec
from hgail.data.tree import Tree, leaves
from hgail.envs.goal import OBSERVATION
from hgail.envs.info_mask import as_mask
from hgail.errors import InputError


class Rows(NamedTuple):
    arrays: Tree
    n: int
    single: bool  # It was one observation, and the leading axis was added.


class Observer:
    def __init__(self, spec: EnvSpec) -> None:
        self._spec, self._choices = spec, choices_of(spec)
        self._read = _varying_rows if varies_in_size(spec.observation_space) else _fixed_rows
        self._mask_is_apart = has_mask_from_info(spec.observation_space)

    def __call__(self, observation: Any, action_mask: Any = None) -> Rows:
        space = self._spec.observation_space
        if space.shape and isinstance(observation, dict):
            observation = observation.get(OBSERVATION, observation)  # The policy sees no goal.
        if self._mask_is_apart and not (isinstance(observation, dict) and MASK in observation):
            rows = self._with_mask(observation, action_mask)
        elif action_mask is not None:
            state = f"reads the {MASK} in the observation" if has_mask(space) else "has no mask"
            raise InputError(f"This agent {state}, so {MASK}= means nothing to it.")
        else:
            rows = self._read(space, observation)
        if not _is_finite(rows.arrays):
            raise InputError("The observation holds NaN, or a number too large for float32.")
        if self._choices and (reason := dead_end(self._choices, rows.arrays)):
            raise InputError(f"The observation has {reason}.")
        return rows

    def _with_mask(self, observation: Any, given: Any) -> Rows:
        space, mask_space = (at(self._spec.observation_space, (k,)) for k in (BESIDE_MASK, MASK))
        own, n, single = self._read(space, observation)
        if given is None:
            warnings.warn(
                f"This agent was trained with masks, but was given none, so it may act illegally. "
                f'Pass {MASK}=info["{MASK}"].',
                stacklevel=4,
            )
            mask = all_legal(self._spec, {BESIDE_MASK: own}, n)
        else:
            mask, masks, _ = self._read(mask_space, as_mask(mask_space, given, int(not single)))
            if masks != n:
                raise InputError(f"There are {n} observations, but {masks} masks.")
        return Rows({MASK: mask, BESIDE_MASK: own}, n, single)


def _is_finite(arrays: Tree) -> bool:
    if type(arrays) is np.ndarray:  # Counting takes half as long as `all`.
        return np.count_nonzero(np.isfinite(arrays)) == arrays.size
    return all(map(_is_finite, leaves(arrays)))


def _fixed_rows(space: Space, observation: Any) -> Rows:
    is_float32 = type(observation) is np.ndarray and observation.dtype == space.dtype == np.float32
    if is_float32 and observation.shape == space.shape:  # The usual case, at once.
        return Rows(observation[None], 1, True)
    leading = set()

    def check(space: Any, array: np.ndarray) -> np.ndarray:
        extra = array.ndim - len(space.shape)
        if extra not in (0, 1) or array.shape[extra:] != space.shape:
            raise ValueError(f"it has the shape {array.shape}")
        leading.add(array.shape[:extra])
        return array if extra else array[None]

    try:
        rows = map_space(check, space, as_arrays(space, observation))
        (shape,) = leading
    except (ValueError, TypeError, KeyError, IndexError) as error:
        raise InputError(
            f"The observation is neither one of {space} nor a batch of them: {error}."
        ) from error
    return Rows(rows, shape[0] if shape else 1, not shape)


def _varying_rows(space: Space, observation: Any) -> Rows:
    """A batch is a list of observations, or is nested as Gymnasium's vector environments do it."""
    try:
        return Rows(padded(space, [observation]), 1, True)
    except InputError:
        for read in (padded, _padded_by_entry):
            with suppress(ValueError, TypeError, KeyError, IndexError):
                rows = read(space, observation)
                (n,) = set(map(len, leaves(rows)))
                return Rows(rows, n, False)
        raise


def _padded_by_entry(space: Space, observations: Any) -> Tree:
    return map_entries(padded, space, observations)
