"""Parsing the values of `--grid`, and the ranges of `--search`."""

import json
import re
from typing import Any, NamedTuple

from hgail.errors import InputError, did_you_mean
from hgail.options.options import DECLARATIONS, INCIDENTAL

Point = dict[str, Any]  # One value for each flag that is swept. `env_kwargs.g` counts as a flag.
_NUMBER = r"\s*([-+]?[\d.]+(?:[eE][-+]?\d+)?)\s*"


def split_assignment(text: str, option: str) -> tuple[str, str]:
    """Split `FLAG=VALUES` into its two sides."""
    flag, equals, values = text.partition("=")
    if not equals:
        raise InputError(
            f"--{option} takes FLAG=VALUES, but got {text!r}. Write a list in brackets and with "
            f"no spaces, as in policy_hidden=[64,64],[128,128]. A TOML file goes before the flags."
        )
    return flag, values


def flag_name(text: str) -> str:
    """Check that a flag can be swept, and normalise its name. `flag.key` is a JSON argument."""
    name, dot, key = text.strip().lstrip("-").partition(".")
    name = name.replace("-", "_")
    if name not in DECLARATIONS:
        advice = did_you_mean(name, DECLARATIONS, "See hgail train --help.")
        raise InputError(f"There is no flag {name!r} to sweep. {advice}")
    if name in INCIDENTAL:
        raise InputError(f"--{name} does not affect a run's results, so it can't be swept.")
    if dot and DECLARATIONS[name].kind is not dict:
        raise InputError(f"--{name} is not a JSON object, so it has no part {key!r} to sweep.")
    return name + dot + key


def parse_values(flag: str, text: str) -> list[Any]:
    """Parse `A,B`, where a value may be a list (`[64,64]` or `64 64`), JSON, or quoted text."""
    texts = [value.strip() for value in _split(text, ",")]
    if "" in texts:
        raise InputError(
            f"{flag}={text} has an empty value. Join values with commas and no spaces."
        )
    return [_value(flag, value) for value in texts]


def check_value(flag: str, value: Any) -> Any:
    name, dot, key = flag.partition(".")
    result = DECLARATIONS[name].check(name, {key: value} if dot else value)
    return result[key] if dot else result


def with_point(given: dict[str, Any], point: Point) -> dict[str, Any]:
    """Override `given` with `point`, merging JSON objects."""
    merged = dict(given)
    for flag, value in point.items():
        name, dot, key = flag.partition(".")
        if DECLARATIONS[name].kind is dict:
            value = merged.get(name, {}) | ({key: value} if dot else value)
        merged[name] = value
    return merged


def _value(flag: str, text: str) -> Any:
    if "." in flag:
        return _argument(flag, text)
    if not DECLARATIONS[flag].is_list:
        return _unquote(text)
    inner = text[1:-1] if text[0] + text[-1] in ("[]", "()") else text
    return [_unquote(item) for item in _split(inner, ", ") if item]


def _argument(flag: str, text: str) -> Any:
    """Parse a value as JSON, as a number such as `.5` that JSON disallows, or else as text."""
    if re.fullmatch(r"[-+]?(\d+\.\d*|\.\d+)([eE][-+]?\d+)?", text):
        return float(text)
    try:
        return json.loads(text.lower() if text in ("True", "False") else text)
    except ValueError as error:
        if text[0] + text[-1] in ("[]", "()", "{}"):
            raise InputError(
                f'{flag} got {text}, which is not JSON. Write a list as [1,2] or ["a","b"], '
                "or put text in quotes."
            ) from error
        return _unquote(text)


def _unquote(text: str) -> str:
    return text[1:-1] if text[0] == text[-1] and text[0] in "'\"" else text


def _split(text: str, separators: str) -> list[str]:
    """Split at the separators that stand outside all brackets and quotes."""
    pieces, depth = [""], 0
    for token in re.findall(r""""(?:\\.|[^"\\])*"|'[^']*'|.""", text, re.DOTALL):
        depth += (token in ("[", "{", "(")) - (token in ("]", "}", ")"))
        if depth == 0 and token in tuple(separators):
            pieces.append("")
        else:
            pieces[-1] += token
    if depth:
        raise InputError(f"The brackets in {text!r} don't match.")
    return pieces


class Range(NamedTuple):
    """A range to search. It holds only integers if its bounds are ints."""

    low: float
    high: float
    log: bool


Space = dict[str, Range | list[Any]]  # For each flag, a range or the values to choose from.


def range_or_choices(flag: str, written: Any) -> Range | list[Any]:
    """Parse `LOW:HIGH`, `LOW:HIGH:log`, `A,B` or a list."""
    found = re.fullmatch(rf"{_NUMBER}:{_NUMBER}(?::\s*(\w+)\s*)?", str(written))
    if found is None:
        values = parse_values(flag, written) if isinstance(written, str) else written
        if not isinstance(values, list) or len(values) < 2:
            raise InputError(
                f"--search {flag} must be LOW:HIGH, LOW:HIGH:log or A,B,..., not {written!r}."
            )
        return [check_value(flag, value) for value in values]
    *ends, scale = found.groups()
    whole = all(end.lstrip("+-").isdigit() for end in ends)
    kind = (int if whole else float) if "." in flag else DECLARATIONS[flag].kind
    if kind not in (int, float):
        raise InputError(f"--{flag} is not a number, so search it as {flag}=A,B.")
    try:
        low, high = (kind(float(end)) for end in ends if check_value(flag, end) is not None)
    except (ValueError, OverflowError) as error:
        raise InputError(f"--search {flag}={written}: {error}") from error
    if low >= high or scale not in (None, "log") or (scale and low <= 0):
        raise InputError(
            f"--search {flag}={written} must be LOW:HIGH with LOW below HIGH, or LOW:HIGH:log "
            "with LOW above 0 as well."
        )
    return Range(low, high, bool(scale))


def extremes(space: Space) -> list[dict[str, Any]]:
    """A few points that together cover both bounds of every range, and every choice."""
    values = {f: list(x[:2]) if isinstance(x, Range) else x for f, x in space.items()}
    return [
        {flag: check_value(flag, own[min(index, len(own) - 1)]) for flag, own in values.items()}
        for index in range(max(map(len, values.values())))
    ]
