"""Worker processes, which read requests from their standard input and answer on their output.

Each is a fresh interpreter. Forking is unsafe beside TensorFlow's threads, and `multiprocessing`
would run the user's script again.
"""

import os
import subprocess
import sys
from contextlib import suppress
from typing import IO

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_SECONDS_TO_LEAVE = 2


class Process(subprocess.Popen[bytes]):
    """`python -m module`, which can import whatever this process can."""

    stdin: IO[bytes]
    stdout: IO[bytes]

    def __init__(self, module: str, threads: int) -> None:
        variables = dict.fromkeys(_THREAD_VARIABLES, str(threads)) | dict(os.environ)
        super().__init__(
            [sys.executable, "-P", "-m", module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=variables | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            start_new_session=True,  # Ctrl-C is for the parent, which still has a run to save.
        )

    def request(self, message: bytes) -> None:
        with suppress(BrokenPipeError):  # Whoever waits for the answer reports the death.
            self.stdin.write(message)
            self.stdin.flush()

    def stop(self) -> None:
        """End its input, which tells it to leave, and kill it if it does not."""
        with suppress(BrokenPipeError):
            self.stdin.close()
        try:
            self.wait(_SECONDS_TO_LEAVE)
        except subprocess.TimeoutExpired:
            self.kill()
            self.wait()


def take_pipes() -> tuple[IO[bytes], IO[bytes]]:
    """In the worker: its requests and its replies, out of reach of code that reads or prints."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return requests, replies
