"""What an option is: its type, range and help, and how typed text or a Python value is checked."""

import dataclasses
import json
import math
import numbers
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from hgail.errors import InputError
from hgail.options.references import Reference

_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


@dataclass(frozen=True)
class Declaration:
    """`kind` is the type of one value. `many` makes a list, and `per_level` one for each level."""

    kind: type
    default: Any
    group: str
    help: str
    low: float | None = None
    high: float | None = None
    above: float | None = None
    choices: tuple[str, ...] = ()
    many: bool = False
    per_level: bool = False

    @property
    def is_list(self) -> bool:
        return self.many or self.per_level

    @property
    def allowed(self) -> str:
        """The range or the choices in words, or nothing."""
        limits = {"above": self.above, "at least": self.low, "at most": self.high}
        words = " and ".join(f"{text} {x:,}" for text, x in limits.items() if x is not None)
        return words or (f"one of {', '.join(self.choices)}" if self.choices else "")

    def check(self, name: str, value: Any) -> Any:
        """`value`, which may be text, in the form that JSON and the rest of hgail take."""
        if not self.is_list:
            return self._check_one(name, value)
        several = isinstance(value, Sequence) and not isinstance(value, str)
        several = several or getattr(value, "ndim", None) == 1  # A NumPy array.
        values = list(value) if several else [] if value is None and self.many else [value]
        if self.kind is int or self.kind is float:  # `64,64` is taken for `64 64`.
            values = [x for v in values for x in (v.split(",") if isinstance(v, str) else [v])]
        return [self._check_one(name, item) for item in values if item != ""]

    def _check_one(self, name: str, value: Any) -> Any:
        unset = value is None or (isinstance(value, str) and value.lower() == "none")
        if unset and self.default is None:
            return None
        try:
            result = _CONVERTERS[self.kind](value)
        except InputError as error:
            raise InputError(f"--{name}: {error}") from error
        except (ValueError, TypeError, KeyError, OverflowError) as error:
            raise InputError(f"--{name} must be {_NOUNS[self.kind]}, not {value!r}.") from error
        result = result.lower() if self.choices else result
        if not self._admits(result):
            raise InputError(f"--{name} must be {self.allowed}, not {value}.")
        return result

    def _admits(self, value: Any) -> bool:
        return (
            (not self.choices or value in self.choices)
            and (self.low is None or value >= self.low)
            and (self.high is None or value <= self.high)
            and (self.above is None or value > self.above)
        )


def option(kind: type, default: Any, group: str, help: str, **limits: Any) -> Any:
    """A field of `Options`."""
    declaration = Declaration(kind, default, group, help, **limits)
    return dataclasses.field(metadata={"declaration": declaration})


def _to_json(value: Any) -> Any:
    """A NumPy number or a path. An array is refused, since it would come back as a list."""
    return value.item() if getattr(value, "shape", None) == () else os.fspath(value)


def _to_float(value: Any) -> float:
    if isinstance(value, bool) or not math.isfinite(float(value)):
        raise ValueError(value)
    return float(value)


def _to_int(value: Any) -> int:
    """A whole number, which may be written as 1e6."""
    if str(value).isdigit() or (isinstance(value, numbers.Integral) and type(value) is not bool):
        return int(value)
    if not _to_float(value).is_integer():
        raise ValueError(value)
    return int(float(value))


def _to_dict(value: Any) -> dict[str, Any]:
    """A JSON object, or several, with later ones merged over earlier ones."""
    if isinstance(value, list):
        return {key: item for part in value for key, item in _to_dict(part).items()}
    data = json.loads(value if isinstance(value, str) else json.dumps(value, default=_to_json))
    if not isinstance(data, dict):
        raise ValueError(value)
    return data


def _to_reference(value: Any) -> str:
    """A reference as text, with an absolute path so that the run works from any folder."""
    reference = Reference.parse(value) if isinstance(value, str) else Reference.to(value)
    return str(reference.with_file(reference.file.resolve()) if reference.file else reference)


_CONVERTERS: dict[type, Any] = {
    int: _to_int,
    float: _to_float,
    str: lambda value: str(value) if isinstance(value, int) else os.fspath(value),
    bool: lambda value: _TRUTH[str(value).lower()],
    dict: _to_dict,
    Reference: _to_reference,
}
_NOUNS = {
    int: "a whole number",
    float: "a finite number",
    str: "text",
    bool: "true or false",
    dict: "a JSON object, such as '{\"g\": 9.8}'",
    Reference: "a name, file.py:name or module:name",
}
