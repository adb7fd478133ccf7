"""The user's source files that a run's options name, with those of theirs that these import."""

import hashlib
import importlib.util
import sysconfig
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from hgail.options.options import DECLARATIONS
from hgail.options.references import Reference
from hgail.options.user_modules import files_of, imported_files
from hgail.runs.files import file_hash
from hgail.runs.folder import Run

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


def code_record(values: Mapping[str, Any]) -> dict[str, Any]:
    """The entries of a variant by which a change to its source files is noticed."""
    hashes = sorted(map(file_hash, user_files(values)))
    return {"code_hash": code_hash(values), "meta_code": hashes}


def warn_of_edits(run: Run, values: Mapping[str, Any], names: Collection[str]) -> None:
    """Point out the source files of the options `names` that the run did not train with."""
    stored, files = run.variant, user_files({name: values.get(name) for name in names})
    if "meta_code" in stored:
        edited = [str(file) for file in files if file_hash(file) not in stored["meta_code"]]
    else:  # An older run has only one hash for all of its files.
        differs = files and code_hash(values) != stored.get("code_hash")
        edited = [f"{min(files)} or another of its source files"] if differs else []
    for name in edited:
        warnings.warn(f"{name} has changed since {run} was trained.", stacklevel=2)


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
