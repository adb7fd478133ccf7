"""The user's source files that a run's options name, with those of theirs that these import."""

import hashlib
import importlib.util
import sysconfig
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from hgail.options.options import DECLARATIONS
from hgail.options.references import Reference
from hgail.options.user_modules import files_of, imported_files

REFERENCES = tuple(name for name, declared in DECLARATIONS.items() if declared.kind is Reference)


def user_files(values: Mapping[str, Any]) -> dict[Path, Path]:
    """Each file, with the folder that it is imported from. Nothing is run to find them."""
    named = [entry for reference in references(values) for entry in _named_by(reference)]
    return {each: root for file, root in named for each in imported_files(file, root)}


def code_hash(values: Mapping[str, Any]) -> str | None:
    """Changes with the content of any of the files, and not with the place where they lie."""
    files = sorted(
        (file.relative_to(root).as_posix(), file.read_bytes())
        for file, root in user_files(values).items()
    )
    return hashlib.sha256(repr(files).encode()).hexdigest()[:12] if files else None


def with_files_moved(values: Mapping[str, Any], move: Callable[[Path], Path]) -> dict[str, Any]:
    """`values`, with each `file.py:name` pointing to `move(file)`."""

    def moved(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(moved, value))
        reference = Reference.parse(value or "")
        return str(reference.with_file(move(reference.file))) if reference.file else value

    return {name: moved(value) if name in REFERENCES else value for name, value in values.items()}


def references(values: Mapping[str, Any]) -> Iterator[Reference]:
    for name in REFERENCES:
        value = values.get(name) or []
        yield from map(Reference.parse, value if isinstance(value, list) else [value])


def _named_by(reference: Reference) -> list[tuple[Path, Path]]:
    if reference.file:
        return [(reference.file, reference.file.parent)] if reference.file.is_file() else []
    module = reference.name.rpartition(":")[0]
    return [(file, root) for root in _roots(module) for file in files_of(module, root)]


def _roots(module: str) -> list[Path]:
    """Where a module is imported from, unless it is hgail's or an installed library's."""
    package, spec = module.partition(".")[0], None
    with suppress(ValueError):
        spec = importlib.util.find_spec(package) if package not in ("", "hgail") else None
    if spec is None:
        return []
    places = spec.submodule_search_locations or ([str(spec.origin)] if spec.has_location else [])
    roots = [Path(place).resolve().parent for place in places]
    standard = Path(sysconfig.get_path("stdlib")).resolve()
    return [r for r in roots if r.name not in ("site-packages", "dist-packages") and r != standard]
