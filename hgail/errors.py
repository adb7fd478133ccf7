"""Errors meant for the user, which the command line prints without a traceback."""

import difflib
import importlib
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from types import ModuleType
from typing import Any


class InputError(ValueError):
    """A mistake in the flags, the files or the environment. The exit status is 2."""


class RunError(RuntimeError):
    """A failure during a run, such as an exception in the environment. The exit status is 1."""


def did_you_mean(wrong: str, known: Iterable[str], otherwise: str) -> str:
    """Suggest the closest of the `known` names, or return `otherwise` if none is close."""
    close = difflib.get_close_matches(wrong, known, n=1)
    return f"Did you mean {close[0]}?" if close else otherwise


def require_whole(name: str, value: object, low: int, high: int) -> None:
    """Refuse an argument that is not a whole number from `low` to `high`."""
    if isinstance(value, bool) or not (isinstance(value, Integral) and low <= int(value) <= high):
        raise InputError(f"{name} is {value!r}, but must be a whole number from {low} to {high:,}.")


def require_number(name: str, value: object, low: float, high: float) -> None:
    """Refuse an argument that is not a number from `low` to `high`."""
    if not (isinstance(value, Real) and low <= float(value) <= high):
        raise InputError(f"{name} is {value!r}, but must be a number from {low:g} to {high:,.10g}.")


def require_among(name: str, value: object, choices: Iterable[str | None]) -> None:
    """Refuse an argument that is not in `choices`. The message omits a choice of None."""
    if value not in (choices := tuple(choices)):
        names = ", ".join(filter(None, choices))
        raise InputError(f"{name} is {value!r}, but must be one of {names}.")


def require_values(returned: Any, method: str, *names: str) -> Any:
    """Return the result of a part's `method`, after checking that it has one value per name."""
    several = isinstance(returned, tuple | list)
    if not several or len(returned) != len(names):
        found = "None" if returned is None else f"one {type(returned).__name__}"
        found = f"{len(returned)} value{'s' * (len(returned) != 1)}" if several else found
        raise RunError(f"{method} returned {found}, but must return ({', '.join(names)}).")
    return returned


def with_metrics(returned: Any, method: str, *names: str) -> Any:
    """Check a result like `require_values`, but expect a dict of metrics as its last value."""
    *_, metrics = require_values(returned, method, *names, "metrics")
    if not isinstance(metrics, Mapping):
        raise RunError(
            f"{method} returned {metrics!r:.60} as its metrics, but they must be a dict of "
            "numbers, which may be empty."
        )
    return returned


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"{purpose} needs {module}, which could not be imported ({error}). "
            f'In the hgail folder, run: pip install ".[{extra}]"'
        ) from error
