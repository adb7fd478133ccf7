"""Writing a file so that a kill or a full disk leaves the old one or the new one, never a part."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import filelock

from hgail.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        error.filename = error.filename or str(path)  # A full disk does not say which file.
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, data: dict[str, Any]) -> None:
    with replacing(path) as file:
        file.write(json.dumps(data, indent=1).encode())


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}.") from error
    except ValueError as error:
        raise InputError(f"{path} is not JSON: {error}. Mend it, or move it away.") from error
    if not isinstance(content, dict):
        raise InputError(f"{path} holds a {type(content).__name__}, but should hold an object.")
    return content


@contextmanager
def locked(path: Path, refusal: str | None = None) -> Iterator[None]:
    """The system holds the lock, and frees it however the process ends.

    If another process has it, this raises `refusal`, or with none it waits.
    """
    lock = filelock.FileLock(path, blocking=refusal is None)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise InputError(refusal) from None
    try:
        yield
    finally:
        lock.release()


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:12]
