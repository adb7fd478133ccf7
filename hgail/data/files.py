"""The files of an environment's data, which may be gzipped. Every fault names its file."""

import gzip
import io
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from hgail.errors import InputError

MOST_CHARACTERS = 2**30


def existing(name: object, wanted: str) -> Path:
    """`name` as an absolute path. A link keeps its own name, whose ending tells the format."""
    path = Path(str(name)).expanduser().absolute()
    if not path.exists():
        raise InputError(f"{name} does not exist. Give {wanted}.")
    return path


def require_writable(path: Path) -> None:
    """Call this before long work that ends in writing `path`. Its folders need not exist yet."""
    parent = next(folder for folder in path.absolute().parents if folder.exists())
    if not parent.is_dir() or not any(os.access(place, os.W_OK) for place in (parent, path)):
        raise InputError(f"Can't write {path}: {parent} is not a folder that you can write to.")


def times_of_change(*paths: Path) -> tuple[int, ...]:
    """For the key of a cache, so that a file is read again once it has been edited."""
    return tuple(path.stat().st_mtime_ns for path in paths if path.exists())


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """A `ValueError` in the block, or the `SyntaxError` of bad XML, is put down to the file."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rb") as stream:
            yield stream
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text: {error}. Save it as UTF-8.") from error
    except (OSError, EOFError, zlib.error, ValueError, SyntaxError, RecursionError) as error:
        reason = getattr(error, "strerror", None) or str(error).strip()
        raise InputError(f"Can't read {path}: {reason}") from error


def read_text(path: Path, most: int = MOST_CHARACTERS) -> str:
    with opened(path) as stream, io.TextIOWrapper(stream, "utf-8-sig") as file:
        text = file.read(most + 1)
    if len(text) > most:
        raise InputError(f"{path} has over {most >> 20:,} MiB of text, the most allowed.")
    return text
