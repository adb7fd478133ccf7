"""Worker processes: their messages, the sweep's handle on one, and the program that it runs.

A worker, `python -m hgail.suite.sweep.jobs`, reads one JSON job per line of its standard input, and
answers each with one line of JSON.
"""

import json
import os
import queue
import signal
import sys
import threading
import time
import traceback
from contextlib import suppress
from typing import IO, Any, NamedTuple

from hgail.errors import InputError, RunError, with_user_line
from hgail.processes import Process, take_pipes
from hgail.runs.signals import stopping_on_sigterm

_SECONDS_TO_OUTLIVE_THE_SWEEP = 1.0


class Job(NamedTuple):
    kind: str  # check or train
    arguments: dict[str, Any]  # The keyword arguments of `train`.
    import_from: tuple[str, ...] = ()  # Folders to search first for the user's modules.


class Outcome(NamedTuple):
    error: str | None = None
    refused: bool = False  # Whether the error is an `InputError`.
    details: str = ""  # The traceback.


def as_line(message: Job | Outcome) -> bytes:
    return json.dumps(message).encode() + b"\n"


def perform(job: Job) -> Outcome:
    from hgail.core.backend import use_threads
    from hgail.runs.prepare import choose_defaults
    from hgail.runs.request import request_of
    from hgail.runs.task import prepare_task
    from hgail.runs.train import train
    from hgail.runs.trainer import Trainer

    sys.path[:0] = [folder for folder in job.import_from if folder not in sys.path]
    job.arguments["quiet"] = True  # The sweep has a display of its own.
    try:
        if job.kind == "train":
            train(**job.arguments)
        else:
            options = request_of(None, None, None, None, job.arguments).options
            task = prepare_task(options)
            use_threads(options.threads)
            choose_defaults(options, task)
            Trainer(options, task, None)
            if task.env:
                task.env.close()
    except Exception as error:
        readable = isinstance(error, InputError | RunError | OSError)
        text = str(error) if readable else f"{type(error).__name__}: {error}"
        refused = isinstance(error, InputError)
        return Outcome(with_user_line(text, error), refused, traceback.format_exc())
    return Outcome()


def _listen(requests: IO[bytes], jobs: "queue.SimpleQueue[Job | None]") -> None:
    """Queue jobs until the input closes, then exit, so that no orphan keeps its run locked."""
    with suppress(ValueError):
        for line in requests:
            jobs.put(Job(*json.loads(line)))
    jobs.put(None)
    time.sleep(_SECONDS_TO_OUTLIVE_THE_SWEEP)
    os._exit(1)


def main() -> None:
    requests, replies = take_pipes()
    jobs: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, jobs), daemon=True).start()
    import hgail.runs.trainer  # noqa: F401  # TensorFlow loads while the sweep is planned.

    try:
        with suppress(BrokenPipeError), stopping_on_sigterm(), replies:
            while job := jobs.get():
                replies.write(as_line(perform(job)))
                replies.flush()
    except RunError:  # A SIGTERM outside training, which has a handler of its own.
        sys.exit(1)


class Worker:
    """A process that runs jobs in turn, reusing its compiled kernels.

    It is restarted if it dies, or if a job needs a different number of threads.
    """

    def __init__(self, threads: int) -> None:
        self._start(threads)

    def send(self, job: Job) -> None:
        if self._process.poll() is not None or job.arguments["threads"] != self._threads:
            self.close()
            self._start(job.arguments["threads"])
        self._process.request(as_line(job))

    def outcome(self, seconds: float) -> Outcome | None:
        """Wait up to `seconds` for the job's outcome, and return None if it is still running."""
        with suppress(queue.Empty):
            return self._outcomes.get(timeout=seconds)
        if self._process.poll() is None:
            return None
        self._reader.join(seconds)  # It may have answered just before it ended.
        if not self._outcomes.empty():
            return self._outcomes.get()
        status = self._process.returncode
        how = (
            f"signal {-status} ({signal.strsignal(-status)})" if status < 0 else f"status {status}"
        )
        return Outcome(f"Its process died with {how}.")

    def interrupt(self) -> None:
        """Make the running trial write a checkpoint and stop."""
        self._process.terminate()

    def close(self) -> None:
        self._process.stop()

    def _start(self, threads: int) -> None:
        self._threads, self._outcomes = threads, queue.SimpleQueue[Outcome]()
        self._process = Process("hgail.suite.sweep.jobs", threads)
        pipe = self._process.stdout, self._outcomes
        self._reader = threading.Thread(target=_read_outcomes, args=pipe, daemon=True)
        self._reader.start()


def _read_outcomes(replies: IO[bytes], outcomes: "queue.SimpleQueue[Outcome]") -> None:
    with replies, suppress(ValueError):
        for line in replies:
            outcomes.put(Outcome(*json.loads(line)))


if __name__ == "__main__":
    main()
