"""The values of one flag, as `--grid` and `--search` spell them."""

import json
import re
from typing import Any

from hgail.errors import InputError, did_you_mean
from hgail.options.options import DECLARATIONS, INCIDENTAL

Point = dict[str, Any]  # One value for each flag that is swept. `env_kwargs.g` counts as a flag.


def assignment(text: str, option: str) -> tuple[str, str]:
    """The two sides of `FLAG=...`."""
    flag, equals, values = text.partition("=")
    if not equals:
        raise InputError(
            f"--{option} takes FLAG=VALUES, but got {text!r}. Write a list in brackets and with "
            f"no spaces, as in policy_hidden=[64,64],[128,128]. A TOML file goes before the flags."
        )
    return flag, values


def flag_name(text: str) -> str:
    """The flag, or `flag.key` for one of its JSON arguments, if it can be swept."""
    name, dot, key = text.strip().lstrip("-").partition(".")
    name = name.replace("-", "_")
    if name not in DECLARATIONS:
        advice = did_you_mean(name, DECLARATIONS, "See hgail train --help.")
        raise InputError(f"There is no flag {name!r} to sweep. {advice}")
    if name in INCIDENTAL:
        raise InputError(f"--{name} has no bearing on a run's numbers, so it can't be swept.")
    if dot and DECLARATIONS[name].kind is not dict:
        raise InputError(f"--{name} is not a JSON object, so it has no part {key!r} to sweep.")
    return name + dot + key


def listed_values(flag: str, text: str) -> list[Any]:
    """`A,B`, where a value may be a list (`[64,64]` or `64 64`), JSON, or text in quotes."""
    texts = [value.strip() for value in _split(text, ",")]
    if "" in texts:
        raise InputError(
            f"{flag}={text} has an empty value. Join values with commas and no spaces."
        )
    return [_value(flag, value) for value in texts]


def checked(flag: str, value: Any) -> Any:
    name, dot, key = flag.partition(".")
    result = DECLARATIONS[name].check(name, {key: value} if dot else value)
    return result[key] if dot else result


def with_point(given: dict[str, Any], point: Point) -> dict[str, Any]:
    """`given`, overridden by `point`. JSON objects are merged."""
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
        return _unquoted(text)
    inner = text[1:-1] if text[0] + text[-1] in ("[]", "()") else text
    return [_unquoted(item) for item in _split(inner, ", ") if item]


def _argument(flag: str, text: str) -> Any:
    """JSON, a number such as `.5` that JSON has no spelling for, or else text."""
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
        return _unquoted(text)


def _unquoted(text: str) -> str:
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
