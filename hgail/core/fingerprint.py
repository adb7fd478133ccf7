"""A hash of all the Python that some of hgail's functions and classes can reach, as it is now.

It follows the names in their code, so it changes with a patched constant, method or default. Any
other code may read a file or the environment, so what reaches such code has no fingerprint.
"""

import dataclasses
import functools
import hashlib
import re
import sys
from collections.abc import Iterable
from enum import Enum
from pathlib import PurePath
from types import CodeType, FunctionType, GenericAlias, ModuleType, UnionType
from typing import Any, TypeAliasType

import gymnasium
import numpy as np

from hgail.data.spaces import space_to_json

# These are known by name and version alone. So is the code that runs kernels, which holds the
# state of the process and adds nothing to a graph.
_DEPENDENCIES = {"gymnasium", "numpy", "optree", "PIL", "scipy", "tensorflow"}
_LIBRARIES = sys.stdlib_module_names | _DEPENDENCIES
_MACHINERY = {f"hgail.core.{name}" for name in ("backend", "kernel", "phases", "program")}
_LITERALS = (
    *(type(None), int, float, complex, str, bytes, range, slice, type(...), Enum, PurePath),
    *(np.generic, np.dtype, np.ufunc, re.Pattern, GenericAlias, UnionType, TypeAliasType),
)
# Python makes objects of these types for the fields of classes. They hold no behaviour.
_FIELD_TYPES = {"_HAS_DEFAULT_FACTORY_CLASS", "_tuplegetter", "getset_descriptor"}
_IMMUTABLE_TYPE = 1 << 8  # The flag of a class that is not written in Python.


class _ForeignCodeError(Exception):
    """Something was reached whose behaviour its description would not determine."""


def fingerprint(roots: Iterable[Any]) -> str | None:
    """Return the hash, or None if `roots` reach anything but hgail, its libraries and data."""
    walk = _Walk()
    try:
        walk.add_all(roots)
    except _ForeignCodeError:
        return None
    versions = sys.version, np.__version__, gymnasium.__version__
    return hashlib.sha256("\0".join((*versions, *walk.words)).encode()).hexdigest()


class _Walk:
    """Describes objects in `words`, which are the same in any process that has the same code."""

    def __init__(self) -> None:
        self.words: list[str] = []
        self._seen: dict[int, tuple[str, Any]] = {}  # It holds each object, so no id is reused.

    def add_all(self, values: Iterable[Any]) -> None:
        for value in values:
            kind: type = type(value)
            if _is_literal(kind):
                self.words.append(repr(value))
            elif id(value) in self._seen:
                self.words.append(self._seen[id(value)][0])
            else:
                self._seen[id(value)] = f"#{len(self._seen)}", value
                self.words.append(kind.__name__)
                self.add_all(_contents(value))
        self.words.append(")")


def _contents(value: Any) -> Iterable[Any]:
    """Return all that determines what `value` does."""
    match value:
        case FunctionType():
            return _function_contents(value)
        case type() if _is_followed(value.__module__):
            return value.__qualname__, *value.__bases__, *_members(value)
        case type() if value.__flags__ & _IMMUTABLE_TYPE or _is_from_library(value):
            return value.__module__, value.__qualname__
        case ModuleType() if _is_followed(value.__name__):
            return _members(value)
        case ModuleType() if _is_known(value.__name__):
            return (value.__name__,)
        case _ if not _is_known(type(value).__module__):
            raise _ForeignCodeError
        case tuple() | list():
            return type(value), *value
        case dict():
            return type(value), *value, *value.values()
        case set() | frozenset():
            return sorted(value, key=repr)
        case np.ndarray() if value.dtype != object:
            return value.dtype, repr(value.shape), hashlib.sha256(value.tobytes()).hexdigest()
        case gymnasium.Space():
            return type(value), repr(space_to_json(value))
        case property():
            return (value.fget,)
        case functools.cached_property():
            return (value.func,)
        case functools.partial():
            return value.func, value.args, value.keywords
        case staticmethod() | classmethod() | functools._lru_cache_wrapper():
            return (value.__wrapped__,)
        case _ if dataclasses.is_dataclass(value) and _is_followed(type(value).__module__):
            return type(value), *(getattr(value, f.name) for f in dataclasses.fields(value))
        case _ if type(value).__name__ in _FIELD_TYPES:
            return ()
        case _ if _is_from_library(value):
            return value.__module__, value.__name__
    raise _ForeignCodeError


def _function_contents(function: FunctionType) -> Iterable[Any]:
    # `__module__` would not do, since a wrapper copies it from the function that it wraps.
    namespace, code = function.__globals__, function.__code__
    module = namespace.get("__name__", "")
    defaults = *(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()
    if module.startswith("namedtuple_"):
        return code.co_varnames, *defaults
    if _is_followed(module):
        digest, names = _read_code(code)
        closure = [cell.cell_contents for cell in function.__closure__ or ()]
        return digest, *defaults, *closure, *(namespace[x] for x in names if x in namespace)
    if _is_known(module):
        return module, function.__qualname__, getattr(function, "__wrapped__", None)
    raise _ForeignCodeError


def _members(owner: type | ModuleType) -> list[Any]:
    """Return names and values in turn, without those that Python adds for its own purposes."""
    return [
        entry
        for name, value in vars(owner).items()
        if not name.startswith(("__", "_abc_"))
        or (isinstance(value, FunctionType) and not name.startswith("__annotate"))
        for entry in (name, value)
    ]


@functools.cache
def _read_code(code: CodeType) -> tuple[str, tuple[str, ...]]:
    """Return a hash of `code` and of the functions nested in it, and the names that they use."""
    names, constants = list(code.co_names), list[Any]()
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            constant, inner_names = _read_code(constant)
            names += inner_names
        constants.append(sorted(map(repr, constant)) if type(constant) is frozenset else constant)
    text = repr((code.co_code, code.co_names, code.co_varnames, constants))
    return hashlib.sha256(text.encode()).hexdigest(), tuple(dict.fromkeys(names))


def _is_from_library(value: Any) -> bool:
    """Whether a library gives this class or function under its own name."""
    module, name = getattr(value, "__module__", None) or "", getattr(value, "__name__", "")
    return _is_known(module) and getattr(sys.modules.get(module), name, None) is value


@functools.lru_cache(256)
def _is_literal(kind: type) -> bool:
    return issubclass(kind, _LITERALS) and _is_known(kind.__module__)


def _is_followed(module: str) -> bool:
    return module.startswith("hgail.") and module not in _MACHINERY


@functools.cache
def _is_known(module: str) -> bool:
    return module.startswith("hgail.") or module.partition(".")[0] in _LIBRARIES
