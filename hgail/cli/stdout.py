"""Keeping standard output for a command's own answer."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout


@contextmanager
def prints_to_stderr() -> Iterator[None]:
    """For an environment's prints, be they from Python, a native library or a child process."""
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        if os.name == "posix":
            ctypes.CDLL(None).fflush(None)  # C would hold back what it printed until the exit.
        os.dup2(kept, 1)
        os.close(kept)
