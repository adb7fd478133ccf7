"""Recorded episodes, concatenated into arrays with one row per step."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from hgail.data.columns import column_order, same_columns
from hgail.data.rows import (
    as_column,
    as_flags,
    as_rows,
    count_rows,
    layout,
    require_rows,
    with_paths,
)
from hgail.data.tree import Tree, concatenate, map_tree, take, to_one_capacity
from hgail.errors import InputError

PER_STEP = ("observations", "actions", "episode_starts", "rewards", "terminals")
PER_EPISODE = ("final_observations", "unflagged")
_CONVERTERS = dict.fromkeys(PER_STEP + PER_EPISODE, as_rows) | {"rewards": as_column}
_CONVERTERS |= dict.fromkeys(("episode_starts", "terminals", "unflagged"), as_flags)


@dataclass(frozen=True, eq=False, repr=False)
class Demonstrations:
    """N steps from E episodes. The constructor converts lists to arrays and validates them.

    observations: `[N, ...]`, or nested dicts and tuples of such arrays. Each precedes its action.
    actions: the same form, or None for observation-only demonstrations.
    episode_starts: `[N]`, true at the first step of each episode.
    rewards: `[N]` or None.
    terminals: `[N]`, true at the last step of an episode that the source marks as terminated rather
        than truncated. None if the source has no such flags.
    final_observations: `[E, ...]`, the observation after each episode's last action, or None.
    unflagged: `[E]`, true for episodes with no termination flag, if only some episodes have one.
    file_order: `[N]`, the row indices in the file's order, if the reader reordered the rows.
    obs_keys: the order in which to concatenate named observations, if the user gave one.
    obs_columns, action_columns: the name of each column, if the source is a table.
    unmarked_truncations: `[E]`, true for episodes from a file that marks only terminations, so
        that each may be several episodes. See `split_at_time_limit`.
    format, source: the file format, and the name by which error messages refer to the data.
    """

    observations: Tree
    actions: Tree
    episode_starts: np.ndarray
    rewards: np.ndarray | None = None
    terminals: np.ndarray | None = None
    final_observations: Tree = None
    _: KW_ONLY
    unflagged: np.ndarray | None = None
    file_order: np.ndarray | None = None
    obs_keys: tuple[str, ...] | None = None
    obs_columns: tuple[str, ...] | None = None
    action_columns: tuple[str, ...] | None = None
    unmarked_truncations: np.ndarray | None = None
    format: str = "arrays"
    source: str = "The demonstration set"

    def __post_init__(self) -> None:
        for name, convert in _CONVERTERS.items():
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, convert(name, value))
            elif name in ("observations", "episode_starts"):
                raise InputError(f"{name} is missing.")
        for name, tree in self.arrays(PER_STEP).items():
            require_rows(name, tree, self.n_steps, "observations")
        self._check_episodes()

    @classmethod
    def from_episodes(
        cls, episodes: Iterable[Mapping[str, Any]], **settings: Any
    ) -> "Demonstrations":
        """Concatenate episodes, each given as a dict.

        An episode has `observations` with T rows, or T + 1 including the final observation. It may
        also have `actions: [T, ...]`, `rewards: [T]` and `terminal`, a bool that is true for
        termination and false for truncation.
        """
        parts = []
        for index, episode in enumerate(episodes):
            try:
                parts.append(_episode_arrays(**episode))
            except (InputError, TypeError) as error:
                raise InputError(f"In episode {index}: {error}") from error
        return cls(
            **_concatenate_fields(parts, [f"episode {i}" for i in range(len(parts))]), **settings
        )

    @classmethod
    def join(cls, parts: Sequence["Demonstrations"]) -> "Demonstrations":
        """Concatenate sets, matching named columns to those of the first set that has names.

        Rewards and final observations are kept only if every set has them.
        """
        if len(parts) == 1:
            return parts[0]
        named = next((part for part in parts if part.obs_columns), parts[0])
        names = named.obs_columns, named.action_columns
        parts = [part.with_columns(*names, wanted_by=named.source) for part in parts]
        sources = [part.source for part in parts]
        return cls(
            **_concatenate_fields([part.arrays() for part in parts], sources),
            file_order=_concatenate_file_orders(parts),
            obs_keys=parts[0].obs_keys,
            obs_columns=named.obs_columns,
            action_columns=named.action_columns,
            unmarked_truncations=_concatenate_unmarked(parts),
            format="+".join(dict.fromkeys(part.format for part in parts)),
            source=" + ".join(sources) if len(parts) < 4 else f"{sources[0]} (with the others)",
        )

    @property
    def n_steps(self) -> int:
        return count_rows(self.observations)

    @property
    def n_episodes(self) -> int:
        return len(self.first_steps)

    @cached_property
    def first_steps(self) -> np.ndarray:
        """The row of each episode's first step, `[E]`."""
        return np.flatnonzero(self.episode_starts)

    @property
    def last_steps(self) -> np.ndarray:
        """The row of each episode's last step, `[E]`."""
        return self.first_steps + self.lengths - 1

    @property
    def lengths(self) -> np.ndarray:
        """The number of steps in each episode, `[E]`."""
        return np.diff(self.first_steps, append=self.n_steps)

    @property
    def steps(self) -> np.ndarray:
        """The time step of each row within its episode, `[N]`."""
        return np.arange(self.n_steps) - np.repeat(self.first_steps, self.lengths)

    def one_step_in(self, k: int) -> np.ndarray | slice:
        """An index that selects every k-th step of each episode, starting with the first."""
        return slice(None) if k == 1 else self.steps % k == 0

    @property
    def returns(self) -> np.ndarray | None:
        """The undiscounted return of each episode, `[E]`, or None if there are no rewards."""
        if self.rewards is None:
            return None
        return np.add.reduceat(self.rewards, self.first_steps, dtype=np.float64)

    @property
    def mean_return(self) -> float | None:
        returns = self.returns
        return None if returns is None else float(returns.mean())

    @cached_property
    def digest(self) -> str:
        """A SHA-256 hash of the arrays, independent of the file and format they were read from."""
        content = hashlib.sha256()
        for name, tree in self.arrays().items():
            for label, array in with_paths(name, tree).items():
                content.update(f"{label} {array.dtype.str} {array.shape}".encode())
                content.update(np.ascontiguousarray(array).data)
        return content.hexdigest()

    def arrays(self, names: Sequence[str] = PER_STEP + PER_EPISODE) -> dict[str, Tree]:
        """The array fields that are not None, by name."""
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    def termination_flags(self) -> tuple[np.ndarray, np.ndarray]:
        """Two `[E]` masks: the episodes flagged as terminated, and the episodes with no flag."""
        nothing = np.zeros(self.n_episodes, bool)
        if self.terminals is None:
            return nothing, ~nothing
        unflagged = nothing if self.unflagged is None else self.unflagged
        return self.terminals[self.last_steps], unflagged

    def first(self, n_episodes: int) -> "Demonstrations":
        """The first `n_episodes` episodes, or all if there are no more."""
        if n_episodes < 1:
            raise InputError(f"At least 1 episode must be kept, not {n_episodes}.")
        if n_episodes >= self.n_episodes:
            return self
        end = self.first_steps[n_episodes]
        steps = take(self.arrays(PER_STEP), slice(end))
        if self.file_order is not None:
            steps["file_order"] = self.file_order[self.file_order < end]
        episodes = self.arrays((*PER_EPISODE, "unmarked_truncations"))
        return replace(self, **steps, **take(episodes, slice(n_episodes)))

    def with_columns(
        self,
        obs_columns: Sequence[str] | None,
        action_columns: Sequence[str] | None,
        wanted_by: str = "the run",
        allow_other_names: bool = False,
    ) -> "Demonstrations":
        """Reorder the columns to follow the given names. Call this before `fit_to_spec`.

        Columns keep their positions if either side has no names. Different names are an error,
        unless `allow_other_names` is set because the user chose the columns and their order.
        """
        changes: dict[str, Any] = {}
        for field, wanted, arrays in (
            ("obs_columns", obs_columns, ("observations", "final_observations")),
            ("action_columns", action_columns, ("actions",)),
        ):
            found = getattr(self, field)
            if not found or not wanted or tuple(found) == tuple(wanted):
                continue
            if allow_other_names and not same_columns(found, wanted):
                continue
            order = column_order(found, self.source, wanted, wanted_by)
            changes |= take(self.arrays(arrays), (slice(None), order)) | {field: tuple(wanted)}
        return replace(self, **changes) if changes else self

    def split_at_time_limit(self, horizon: int | None) -> "Demonstrations":
        """Start a new episode every `horizon` steps where the file does not mark truncations.

        This is how D4RL reads a file with no `timeouts`. A second call changes nothing.
        """
        if self.unmarked_truncations is None:
            return self
        episode = self.episode_starts.cumsum() - 1
        starts = self.episode_starts
        if horizon is not None:
            starts = starts | (self.unmarked_truncations[episode] & (self.steps % horizon == 0))
        per_episode = take(self.arrays(PER_EPISODE), episode[starts])
        return replace(self, episode_starts=starts, unmarked_truncations=None, **per_episode)

    def following(self) -> tuple[Tree, np.ndarray]:
        """The next observation of each step `[N, ...]`, and a mask `[N]` of those that are known.

        If there are no final observations, the last step of an episode repeats its own observation.
        """
        last = self.last_steps
        known = np.ones(self.n_steps, bool)
        finals = self.final_observations
        if finals is None:
            known[last] = False
            finals = take(self.observations, last)

        def shift(rows: np.ndarray, final_rows: np.ndarray) -> np.ndarray:
            result = np.roll(rows, -1, axis=0)
            result[last] = final_rows
            return result

        return map_tree(shift, *to_one_capacity([self.observations, finals])), known

    def __repr__(self) -> str:
        return f"Demonstrations({self.n_episodes} episodes, {self.n_steps} steps, {self.format})"

    def _check_episodes(self) -> None:
        if not self.episode_starts[0]:
            raise InputError(
                "episode_starts is false in the first row, which must start an episode. "
                "Does it mark the last steps instead of the first?"
            )
        if self.terminals is not None:
            early = np.flatnonzero(self.terminals[:-1] & ~self.episode_starts[1:])
            if early.size:
                raise InputError(
                    f"terminals is true in row {early[0]} (counting from 0), but the episode goes "
                    "on in the next row. Only an episode's last step can be terminal."
                )
        for name, tree in self.arrays(PER_EPISODE).items():
            require_rows(name, tree, self.n_episodes, "the list of episodes")
        finals = self.final_observations
        if finals is not None and layout(finals) != layout(self.observations):
            raise InputError(
                f"The final observations have {layout(finals)}, "
                f"but the others have {layout(self.observations)}."
            )


def _episode_arrays(
    observations: Any, actions: Any = None, rewards: Any = None, terminal: Any = None
) -> dict[str, Tree]:
    """Convert one episode to the fields of `Demonstrations`."""
    observations = as_rows("observations", observations)
    steps = {}
    if actions is not None:
        steps["actions"] = as_rows("actions", actions)
    if rewards is not None:
        steps["rewards"] = as_column("rewards", rewards)
    length = count_rows(next(iter(steps.values()), observations))
    finals = {}
    if count_rows(observations) == length + 1:
        finals["final_observations"] = take(observations, slice(length, None))
        observations = take(observations, slice(length))
    for name, tree in steps.items():
        require_rows(name, tree, count_rows(observations), "observations")
    time_steps = np.arange(length)
    if terminal is not None:
        steps["terminals"] = (time_steps == length - 1) & bool(terminal)
    return {"observations": observations, "episode_starts": time_steps == 0, **steps, **finals}


def _concatenate_fields(parts: list[dict[str, Tree]], names: list[str]) -> dict[str, Tree]:
    """Concatenate the fields that all parts have. Termination flags are kept if any has them."""
    if not parts:
        raise InputError("There are no episodes.")
    for field in ("observations", "actions"):
        expected = layout(parts[0].get(field))
        for part, name in zip(parts, names, strict=True):
            if (found := layout(part.get(field))) != expected:
                raise InputError(
                    f"The {field} differ: {names[0]} has {expected}, but {name} has {found}. "
                    "Were they recorded in different environments?"
                )
    flagged = ["terminals" in part for part in parts]
    if any(flagged) and (not all(flagged) or any("unflagged" in part for part in parts)):
        parts = [_with_flags(part) for part in parts]
    shared = [field for field in parts[0] if all(field in part for part in parts)]
    return {"actions": None} | {key: concatenate([part[key] for part in parts]) for key in shared}


def _concatenate_file_orders(parts: Sequence[Demonstrations]) -> np.ndarray | None:
    if all(part.file_order is None for part in parts):
        return None
    orders, first = [], 0
    for part in parts:
        own = np.arange(part.n_steps) if part.file_order is None else part.file_order
        orders.append(first + own)
        first += part.n_steps
    return np.concatenate(orders)


def _concatenate_unmarked(parts: Sequence[Demonstrations]) -> np.ndarray | None:
    masks = [part.unmarked_truncations for part in parts]
    if all(mask is None for mask in masks):
        return None
    pairs = zip(parts, masks, strict=True)
    return np.concatenate([np.zeros(p.n_episodes, bool) if m is None else m for p, m in pairs])


def _with_flags(part: dict[str, Tree]) -> dict[str, Tree]:
    starts = part["episode_starts"]
    unflagged = np.full(starts.sum(), "terminals" not in part)
    return {"terminals": np.zeros_like(starts), "unflagged": unflagged} | part
