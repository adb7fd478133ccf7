"""Errors meant for the user, which the command line prints without a traceback."""

import difflib
import importlib
import sysconfig
import traceback
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from pathlib import Path
from types import ModuleType
from typing import Any


class InputError(ValueError):
    """A mistake in the flags, the files or the environment. The exit status is 2."""


class RunError(RuntimeError):
    """A failure during a run, such as an exception in the environment. The exit status is 1."""


def with_user_line(message: str, error: BaseException, or_library: bool = False) -> str:
    """`message`, followed by the innermost line of the user's code that led to `error`.

    With `or_library`, a line of an installed package serves if there is none of the user's.
    """
    frames = [
        frame
        for frame in _frames_innermost_first(error)
        if not frame.filename.startswith("<") and not _is_under(frame, Path(__file__).parent)
    ]
    libraries = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]
    own = [frame for frame in frames if not any(_is_under(frame, path) for path in libraries)]
    shown = own or frames * or_library
    if not shown or '\n  File "' in message:
        return message
    return f"{message}\n{traceback.format_list(shown[:1])[0].rstrip()}"


def exit_as_error(who: str, error: SystemExit) -> RunError:
    """`sys.exit` in the user's code is a failure, whatever its status."""
    return RunError(with_user_line(f"{who} called sys.exit({error.code!r}).", error, True))


def _frames_innermost_first(error: BaseException) -> list[traceback.FrameSummary]:
    frames = [*reversed(traceback.extract_tb(error.__traceback__))]
    if isinstance(error, SyntaxError) and error.filename:
        frames.insert(0, traceback.FrameSummary(error.filename, error.lineno, "<module>"))
    return (_frames_innermost_first(error.__cause__) if error.__cause__ else []) + frames


def _is_under(frame: traceback.FrameSummary, folder: Path) -> bool:
    return Path(frame.filename).resolve().is_relative_to(folder.resolve())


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
