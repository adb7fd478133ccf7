"""A process that does one job after another, and so keeps its compiled kernels."""

import json
import queue
import signal
import threading
from contextlib import suppress
from typing import IO

from hgail.processes import Process
from hgail.suite.sweep.jobs import Job, Outcome, as_line


class Worker:
    """A new process takes over if one dies, or if a job needs another number of threads."""

    def __init__(self, threads: int) -> None:
        self._start(threads)

    def send(self, job: Job) -> None:
        if self._process.poll() is not None or job.arguments["threads"] != self._threads:
            self.close()
            self._start(job.arguments["threads"])
        self._process.request(as_line(job))

    def outcome(self, seconds: float) -> Outcome | None:
        """The job's, or None if it is still under way after `seconds`."""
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
        """Have the trial under way write a checkpoint and stop."""
        self._process.terminate()

    def close(self) -> None:
        self._process.stop()

    def _start(self, threads: int) -> None:
        self._threads, self._outcomes = threads, queue.SimpleQueue[Outcome]()
        self._process = Process("hgail.suite.sweep.jobs", threads)
        pipe = self._process.stdout, self._outcomes
        self._reader = threading.Thread(target=_read, args=pipe, daemon=True)
        self._reader.start()


def _read(replies: IO[bytes], outcomes: "queue.SimpleQueue[Outcome]") -> None:
    with replies, suppress(ValueError):
        for line in replies:
            outcomes.put(Outcome(*json.loads(line)))
