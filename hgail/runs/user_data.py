"""The files and folders that JSON arguments name, as in `--env_kwargs '{"data": "scenes/"}'`.

Nothing tells a path that a part reads from one that it writes to, such as a log. So a change is
pointed out, and never refused.
"""

import hashlib
import itertools
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from hgail.data.tree import leaves
from hgail.runs.files import file_hash
from hgail.runs.user_code import references

# A folder is judged by its first files, and beyond so many bytes a file by its size alone.
_MOST_FILES, _MOST_BYTES = 20_000, 2**30


def data_paths(values: Mapping[str, Any]) -> list[str]:
    """The texts among the options' JSON arguments that are the path of something."""
    arguments = [values["env_kwargs"], *(named.arguments for named in references(values))]
    return sorted({text for text in leaves(arguments) if isinstance(text, str) and found_at(text)})


def data_hashes(values: Mapping[str, Any]) -> dict[str, str]:
    return {text: digest for text in data_paths(values) if (digest := _hash(text))}


def changed_data(variants: Iterable[Mapping[str, Any]]) -> list[str]:
    """The paths that no longer hold what they did when these runs were trained."""
    stored = {pair for variant in variants for pair in variant.get("meta_data", {}).items()}
    now = {text: _hash(text) for text in dict(stored)}
    return sorted({text for text, digest in stored if now[text] != digest})


def found_at(text: str) -> Path | None:
    with suppress(OSError, ValueError, RuntimeError):  # Most texts are no paths, and some can't be.
        path = Path(text).expanduser().resolve(strict=True)
        if not Path.cwd().is_relative_to(path):  # As "" and "." are, which hold the runs too.
            return path
    return None


def _hash(text: str) -> str | None:
    with suppress(OSError):
        if (path := found_at(text)) and (marks := list(_marks(path))):
            return hashlib.sha256(repr(marks).encode()).hexdigest()[:12]
    return None


def _marks(path: Path) -> Iterator[tuple[str, str | int]]:
    """Each file's name within `path`, with its hash or its size."""
    found = itertools.islice(path.rglob("[!.]*"), _MOST_FILES) if path.is_dir() else [path]
    left = _MOST_BYTES
    for file in sorted(filter(Path.is_file, found)):
        size = file.stat().st_size
        left -= size
        yield file.relative_to(path).as_posix(), file_hash(file) if left >= 0 else size
