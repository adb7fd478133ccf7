"""Matching the named columns of one table to those of another."""

import re
from collections.abc import Sequence

from hgail.errors import InputError

_SHORT_PREFIXES = {"observation": "obs", "action": "act"}


def column_order(
    found: Sequence[str], found_in: str, wanted: Sequence[str], wanted_by: str
) -> list[int]:
    """The position in `found` of each name in `wanted`. Both must name the same columns."""
    if list(found) == list(wanted):
        return list(range(len(found)))
    if not same_columns(found, wanted):
        raise InputError(
            f"{found_in} has the columns {', '.join(found) or 'none'}, but {wanted_by} has "
            f"{', '.join(wanted) or 'none'}. Columns are matched by name, so rename any that "
            "hold the same quantity."
        )
    if set(found) != set(wanted):
        found, wanted = list(map(_canonical, found)), list(map(_canonical, wanted))
    return [found.index(name) for name in wanted]


def same_columns(first: Sequence[str], second: Sequence[str]) -> bool:
    """Whether two lists name the same columns, in any order."""
    return sorted(map(_canonical, first)) == sorted(map(_canonical, second))


def _canonical(name: str) -> str:
    """One spelling for the default names, so that `observation_0` matches `obs[0]` and `obs`."""
    name = name.casefold()
    match = re.fullmatch(r"(observation|obs|action|act)s?(?:[_.\[ -](.+?)\]?|(\d+))?", name)
    if match is None:
        return name
    return f"{_SHORT_PREFIXES.get(match[1], match[1])}_{match[2] or match[3] or 0}"
