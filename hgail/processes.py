"""Worker processes, which read requests from standard input and reply on standard output.

Each is a new interpreter. Forking is unsafe with TensorFlow's threads, and `multiprocessing` would
run the user's script again.
"""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from typing import IO

# What a batch system and a closing terminal send. Windows has no SIGHUP.
STOP_SIGNALS = tuple(x for x in signal.Signals if x.name in ("SIGTERM", "SIGHUP"))
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_EXIT_TIMEOUT_SECONDS = 2


class Process(subprocess.Popen[bytes]):
    """Runs `python -m module` with the import path of this process."""

    stdin: IO[bytes]
    stdout: IO[bytes]

    def __init__(self, module: str, threads: int) -> None:
        variables = dict.fromkeys(_THREAD_VARIABLES, str(threads)) | dict(os.environ)
        super().__init__(
            [sys.executable, "-P", "-m", module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=variables | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            start_new_session=True,  # Only the parent gets Ctrl-C, since it must save the run.
        )

    def request(self, message: bytes) -> None:
        with suppress(BrokenPipeError):  # The reader of the reply reports a dead worker.
            self.stdin.write(message)
            self.stdin.flush()

    def stop(self) -> None:
        """Close the worker's input, which tells it to exit, and kill it if it does not."""
        with suppress(BrokenPipeError):
            self.stdin.close()
        try:
            self.wait(_EXIT_TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            self.kill()
            self.wait()


def take_pipes() -> tuple[IO[bytes], IO[bytes]]:
    """Return a worker's request and reply pipes, moved so that `input` and `print` miss them."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return requests, replies
