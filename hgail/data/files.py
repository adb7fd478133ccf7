"""Access to data files, which may be gzipped, with errors that name the file."""

import gzip
import io
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from hgail.errors import InputError

MAX_CHARACTERS = 2**30


def existing(name: object, wanted: str) -> Path:
    """The absolute path of `name`. Symlinks are not resolved, since the suffix gives the format."""
    path = Path(str(name)).expanduser().absolute()
    if not path.exists():
        raise InputError(f"{name} does not exist. Give {wanted}.")
    return path


def require_writable(path: Path) -> None:
    """Check that `path` is writable before starting long work. Its folders need not exist yet."""
    parent = next(folder for folder in path.absolute().parents if folder.exists())
    if not parent.is_dir() or not any(os.access(place, os.W_OK) for place in (parent, path)):
        raise InputError(f"Can't write {path}: {parent} is not a folder that you can write to.")


def times_of_change(*paths: Path) -> tuple[int, ...]:
    """Modification times for use in a cache key, so that an edited file is read again."""
    return tuple(path.stat().st_mtime_ns for path in paths if path.exists())


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """Open a file for reading. Parsing errors in the block become `InputError`s that name it."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rb") as stream:
            yield stream
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text: {error}. Save it as UTF-8.") from error
    except (OSError, EOFError, zlib.error, ValueError, SyntaxError, RecursionError) as error:
        reason = getattr(error, "strerror", None) or str(error).strip()
        raise InputError(f"Can't read {path}: {reason}") from error


def read_text(path: Path, most: int = MAX_CHARACTERS) -> str:
    with opened(path) as stream, io.TextIOWrapper(stream, "utf-8-sig") as file:
        text = file.read(most + 1)
    if len(text) > most:
        raise InputError(f"{path} has over {most >> 20:,} MiB of text, the most allowed.")
    return text
