"""Whether a run may import the code that its variant.json names.

Owning a run's files proves nothing, since a download is owned too. So the home folder holds a hash
for each run that this account made or has trusted. It covers the run's id and all that can name
code, and so survives a move or a copy, but not an edit of those names.
"""

import hashlib
import json
import re
import warnings
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from hgail.envs.registry import BUILT_IN_FACTORIES, PROGRAM_ARGUMENTS
from hgail.errors import InputError
from hgail.options.references import Reference
from hgail.options.resolution import restored
from hgail.runs.folder import Run
from hgail.runs.user_code import REFERENCES, references

ALL_CODE = (*REFERENCES, "env_kwargs")
POLICY_CODE = ("policy", "encoder", "scheduler")
ENVIRONMENT_CODE = ("env", "env_kwargs", "env_wrapper")

# Other modules of hgail hold functions that import or start whatever they are told to.
_PART_MODULES = re.compile(
    r"hgail\.(algos|rewards|policies|domains|envs\.compiled|envs\.adapter|core\.encoders"
    r"|runs\.callbacks)(\.[a-z]\w*)*"
)
_PART_METHODS = ("init", "step", "update")


def require_trust(
    run: Run,
    names: Collection[str],
    trust_code: bool,
    stored: Mapping[str, Any] | None = None,
) -> None:
    """Refuse a stranger's run if its options `names` name any code but hgail's own parts.

    `stored` replaces the run's variant, to leave out what the user has given again. `trust_code`
    is the user's own word, and must never be read from a run.
    """
    variant = run.variant
    if is_trusted(variant):
        return
    if trust_code:
        record_as_trusted(variant)
        return
    options = restored(variant if stored is None else stored)  # As the rest of hgail will read it.
    values = {name: getattr(options, name) for name in ALL_CODE if name in names}
    found = [*_code_among(values.get("env_kwargs"))]
    for reference in references(values):
        found += _code_in(reference)
    if found:
        named = ", ".join(map(repr, dict.fromkeys(found)))
        raise InputError(
            f"{run} names code that is not hgail's own: {named}. "
            "There is no record that this account made the run, so none of that was run. If you "
            "trust it, give --trust_code once, or in Python trust_code=True."
        )


def is_trusted(variant: Mapping[str, Any]) -> bool:
    return _entry(variant).exists()


def record_as_trusted(variant: Mapping[str, Any]) -> None:
    entry = _entry(variant)
    try:
        entry.parent.mkdir(parents=True, exist_ok=True)
        entry.touch()
    except OSError as error:
        warnings.warn(
            f"Can't write to {entry.parent} ({error.strerror}), so opening the run may need "
            "--trust_code.",
            stacklevel=2,
        )


def _entry(variant: Mapping[str, Any]) -> Path:
    covered = {name: variant[name] for name in ("meta_id", *ALL_CODE) if name in variant}
    digest = hashlib.sha256(json.dumps(covered, sort_keys=True).encode()).hexdigest()
    return Path("~/.local/state/hgail/trusted", digest).expanduser()


def _code_in(reference: Reference) -> Iterator[str]:
    """A name with no colon is a built-in part's, or an id that is registered already."""
    if ":" in reference.name and not _is_built_in(reference.name):
        yield reference.name
    yield from _code_among(reference.arguments)


def _code_among(arguments: Any) -> Iterator[str]:
    """The texts among JSON arguments that may be imported or started."""
    if isinstance(arguments, str):
        if ":" in arguments and not _is_built_in(arguments):
            yield arguments
    elif isinstance(arguments, list):
        for item in arguments:
            yield from _code_among(item)
    elif isinstance(arguments, dict):
        for key, item in arguments.items():
            yield from [str(item)] if key in PROGRAM_ARGUMENTS and item else _code_among(item)


def _is_built_in(name: str) -> bool:
    """Whether `module:name` is one of hgail's parts or environments. Only hgail is imported."""
    module = name.rpartition(":")[0]
    if name in BUILT_IN_FACTORIES or re.fullmatch(r"hgail:[\w/]+-v\d+", name):
        return True
    if Reference(name).file or not (module == "hgail" or _PART_MODULES.fullmatch(module)):
        return False
    with suppress(InputError):
        part = Reference(name).load()
        # A module also holds the names that it imports, so what counts is where it was defined.
        if isinstance(part, type) and _PART_MODULES.fullmatch(part.__module__):
            return any(hasattr(part, method) for method in _PART_METHODS)
    return False
