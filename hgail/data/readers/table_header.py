"""Detection of a CSV file's header, and of the columns that hold each field."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from hgail.data.readers import flat
from hgail.data.readers.selection import Selection, listing
from hgail.errors import InputError

SEPARATORS = ",;\t| "
HEADER_LINES = 50  # The header may follow a title or comments.
MAX_LINE = 1_000_000
# Invalid UTF-8 can only occur in text cells, such as notes, so it is escaped and not refused.
ENCODING: dict[str, Any] = {"encoding": "utf-8-sig", "encoding_errors": "backslashreplace"}
EPISODE_NAMES = ("episode", "episode_id", "episode_index")
STEP_NAMES = ("step", "timestep", "t")
_ABOUT_ACTIONS = re.compile(
    r"act(ion)?s?[_. -](masks?|logits?|logp|(log_?)?(probs?|probability|probabilities))"
    r"(\d+|[_.\[ -].+)?"
)


@dataclass(frozen=True)
class Header:
    """The line that names the columns. Case and surrounding spaces do not matter."""

    line: int
    separator: str
    cells: list[str]

    @cached_property
    def names(self) -> list[str]:
        return list(map(normalize_name, self.cells))

    def names_at(self, positions: Sequence[int]) -> tuple[str, ...]:
        return tuple(self.names[at] for at in positions)

    def one(self, given: str | None, defaults: Sequence[str]) -> list[int]:
        """The position of the given column, or else of the first default name that exists."""
        found = [given] if given else [name for name in defaults if name in self.names]
        return self._positions(found[:1])

    def several(self, given: Sequence[str] | None, prefixes: Sequence[str]) -> list[int]:
        """The positions of the given columns, or else of those with the first matching prefix."""
        if given:
            return self._positions(given)
        for prefix in prefixes:
            pattern = re.compile(rf"{prefix}(\d+|[_.\[ -].+)?")
            found = filter(pattern.fullmatch, self.names)
            if names := [name for name in found if not self._is_auxiliary(name)]:
                return self._positions(_sort_by_number(names))
        return []

    def _is_auxiliary(self, name: str) -> bool:
        """Whether the column only describes another, as `obs_next_0` and `action_mask` do."""
        unshifted = re.sub(r"[_. -](next|prev)\b|_(next|prev)(?=[_\d])", "", name)
        return bool(_ABOUT_ACTIONS.fullmatch(name)) or (
            unshifted != name and unshifted in self.names
        )

    def _positions(self, wanted: Sequence[str]) -> list[int]:
        positions = []
        for given in wanted:
            key = normalize_name(given)
            names = [key] if key in self.names else [n for n in self.names if fnmatchcase(n, key)]
            if not names:
                raise InputError(f"There is no column {given!r}, only {listing(self.names, 60)}.")
            for name in names:
                if self.names.count(name) > 1:
                    raise InputError(f"Two columns are named {name!r}. Rename one.")
                positions.append(self.names.index(name))
        return positions


def find_header(path: Path, selection: Selection) -> Header:
    """Find the first line and separator that yield the most of the expected columns."""
    patterns = [
        *map(normalize_name, selection.obs_columns or ["obs*", "state*"]),
        *map(normalize_name, selection.action_columns or ["act*"]),
        normalize_name(selection.episode_column or "episode*"),
    ]
    with path.open(encoding=ENCODING["encoding"], errors=ENCODING["encoding_errors"]) as file:
        lines = list(islice(iter(lambda: file.readline(MAX_LINE), ""), HEADER_LINES))

    def score(header: Header) -> tuple[int, bool]:
        hits = sum(
            any(name == pattern or fnmatchcase(name, pattern) for name in header.names)
            for pattern in patterns
        )
        return hits, hits > 0 and header.separator != " "  # Words in a title are not columns.

    candidates = (
        Header(number, separator, cells)
        for number, line in enumerate(lines, start=1)
        for separator in SEPARATORS
        if separator in line
        for cells in csv.reader([line], delimiter=separator, skipinitialspace=True)
    )
    header = max(candidates, key=score, default=None)
    if header is None or not score(header)[0]:
        raise InputError(
            "The file has no known format. If it is CSV, it needs a header with the columns "
            "episode, obs_* and action_*, or others named by --episode_column, --obs_columns and "
            f"--action_columns. It begins: {''.join(lines[:1]).strip()[:200]!r}"
        )
    rows = (line.split() for line in lines[header.line :] if line.strip() and line[0] != "#")
    if header.separator == " " and not header.names[0] and len(next(rows, ())) < len(header.names):
        # `numpy.savetxt` starts the header with a # that is not a column.
        return replace(header, cells=header.cells[1:])
    return header


def columns_of(header: Header, selection: Selection) -> dict[str, list[int]]:
    """The positions of each field's columns, for the fields that the file has."""
    columns = {
        "observations": header.several(selection.obs_columns, flat.NAMES["observations"]),
        "actions": header.several(selection.action_columns, ("action", "actions", "act")),
        "rewards": header.one(selection.reward_column, flat.NAMES["rewards"]),
    } | {field: header.one(None, names) for field, names in flat.FLAGS.items()}
    if not columns["observations"]:
        raise InputError(
            f"No column is named obs_*, only {listing(header.names, 60)}. "
            "Name the observations with --obs_columns."
        )
    if both := sorted({*columns["observations"]} & {*columns["actions"]}):
        raise InputError(
            f"The column {header.names[both[0]]!r} is taken for both an observation and an action. "
            "Set them apart with --obs_columns and --action_columns."
        )
    if episode := header.one(selection.episode_column, EPISODE_NAMES):
        # An action named `step` is a step size, and not the time.
        taken = header.names_at([*columns["actions"], *columns["rewards"], *episode])
        step = header.one(None, [name for name in STEP_NAMES if name not in taken])
        columns |= {"episode": episode, "step": step}
    return {field: positions for field, positions in columns.items() if positions}


def normalize_name(name: str) -> str:
    return name.strip().lstrip("#").strip().casefold()


def _sort_by_number(names: list[str]) -> list[str]:
    """Sort names by number if they share a prefix. Otherwise keep the file's order."""
    parts = [re.fullmatch(r"(\D+)(\d+)\]?", name) for name in names]
    numbers = {part[0]: int(part[2]) for part in parts if part}
    if not all(parts) or len({part[1] for part in parts if part}) > 1:
        return names
    present = set(numbers.values())
    for number in range(min(*present, 1), max(present)):
        if number not in present:
            raise InputError(
                f"The columns {listing(names)} skip number {number}. If that is meant, "
                "name them with --obs_columns or --action_columns."
            )
    return sorted(names, key=numbers.__getitem__)
