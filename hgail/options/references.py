"""References to users' own code: `file.py:name` or `module:name`, with JSON arguments."""

import importlib
import inspect
import json
import sys
from annotationlib import Format
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hgail.errors import InputError
from hgail.options.user_modules import import_file

# A stored run names a built-in class by the module that held it when the run was made.
_MOVED_MODULES = {
    "hgail.algos.replay_learning": "hgail.algos.self_imitation",
    "hgail.domains.driving.making": "hgail.domains.driving.environment",
    "hgail.domains.textworld.playing": "hgail.domains.textworld.environment",
    "hgail.rewards.critic": "hgail.rewards.discriminator",
}


@dataclass(frozen=True)
class Reference:
    """A name and its arguments, written `name` or `name{"argument": 1}`."""

    name: str
    arguments: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def parse(cls, text: str) -> "Reference":
        name, brace, rest = text.partition("{")
        try:
            return cls(name.strip().rstrip(":="), json.loads(brace + rest) if brace else {})
        except json.JSONDecodeError as error:
            raise InputError(f"The arguments of {text} are not JSON: {error}.") from error

    @classmethod
    def to(cls, value: Any) -> "Reference":
        """The reference to a class or function that is defined at the top of a module."""
        if not hasattr(value, "__qualname__"):
            raise InputError(
                f"{value!r:.80} is already made. Give its class, or a function that makes it."
            )
        module, name = sys.modules[value.__module__], value.__qualname__
        if getattr(module, name, None) is not value:
            raise InputError(
                f"{name} must be defined at the top of a module, so that it has a name."
            )
        return cls(f"{module.__name__}:{name}")

    def __str__(self) -> str:
        return self.name + (json.dumps(self.arguments, sort_keys=True) if self.arguments else "")

    @property
    def file(self) -> Path | None:
        """The source file, if the name is of the form `file.py:name`."""
        source = self.name.rpartition(":")[0]
        return Path(source) if source.endswith(".py") else None

    def with_file(self, file: Path) -> "Reference":
        return Reference(f"{file}:{self.name.rpartition(':')[2]}", self.arguments)

    def load(self, built_in: Mapping[str, str] | None = None) -> Any:
        """The object named. `built_in` maps short names to references."""
        if built_in and self.name in built_in:
            return Reference(built_in[self.name]).load()
        source, _, attribute = self.name.rpartition(":")
        if not source:
            choices = "".join(f"{name}, " for name in built_in or ())
            raise InputError(
                f"Unknown name {self.name!r}. Give {choices}file.py:name or module:name."
            )
        source = _MOVED_MODULES.get(source, source)
        try:
            module = import_file(self.file) if self.file else importlib.import_module(source)
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"Importing {source} failed: {error!r}.") from error
        if source == "__main__" and not hasattr(module, attribute):
            raise InputError(
                f"{attribute} was defined in a notebook or a script, and this process does not "
                f"have it. Put it in a file, and name it as file.py:{attribute}."
            )
        if not hasattr(module, attribute):
            raise InputError(f"{source} defines no {attribute!r}.")
        return getattr(module, attribute)

    def build(self, built_in: Mapping[str, str] | None = None, /, *given: Any, **named: Any) -> Any:
        """Call the object named, with those of `named` that it takes, and the JSON arguments."""
        factory = self.load(built_in)
        try:
            taken = {name: value for name, value in named.items() if accepts(factory, name)}
            return factory(*given, **taken | self.arguments)
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"Making {self} failed: {error!r}.") from error


def accepts(function: Any, keyword: str) -> bool:
    parameters = inspect.signature(function, annotation_format=Format.STRING).parameters
    return keyword in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())
