"""The ranges of `--search`."""

import re
from typing import Any, NamedTuple

from hgail.errors import InputError
from hgail.options.options import DECLARATIONS
from hgail.suite.sweep.values import checked, listed_values

_NUMBER = r"\s*([-+]?[\d.]+(?:[eE][-+]?\d+)?)\s*"


class Range(NamedTuple):
    """Whole numbers if its ends are ints."""

    low: float
    high: float
    log: bool


Space = dict[str, Range | list[Any]]  # For each flag, a range or the values to choose from.


def range_or_choices(flag: str, written: Any) -> Range | list[Any]:
    """From `LOW:HIGH`, `LOW:HIGH:log`, `A,B` or a list."""
    found = re.fullmatch(rf"{_NUMBER}:{_NUMBER}(?::\s*(\w+)\s*)?", str(written))
    if found is None:
        values = listed_values(flag, written) if isinstance(written, str) else written
        if not isinstance(values, list) or len(values) < 2:
            raise InputError(
                f"--search {flag} must be LOW:HIGH, LOW:HIGH:log or A,B,..., not {written!r}."
            )
        return [checked(flag, value) for value in values]
    *ends, scale = found.groups()
    whole = all(end.lstrip("+-").isdigit() for end in ends)
    kind = (int if whole else float) if "." in flag else DECLARATIONS[flag].kind
    if kind not in (int, float):
        raise InputError(f"--{flag} is not a number, so search it as {flag}=A,B.")
    try:
        low, high = (kind(float(end)) for end in ends if checked(flag, end) is not None)
    except (ValueError, OverflowError) as error:
        raise InputError(f"--search {flag}={written}: {error}") from error
    if low >= high or scale not in (None, "log") or (scale and low <= 0):
        raise InputError(
            f"--search {flag}={written} must be LOW:HIGH with LOW below HIGH, or LOW:HIGH:log "
            "with LOW above 0 as well."
        )
    return Range(low, high, bool(scale))


def extremes(space: Space) -> list[dict[str, Any]]:
    """A few points that between them take each end of each range, and each choice."""
    values = {f: list(x[:2]) if isinstance(x, Range) else x for f, x in space.items()}
    return [
        {flag: checked(flag, own[min(index, len(own) - 1)]) for flag, own in values.items()}
        for index in range(max(map(len, values.values())))
    ]
