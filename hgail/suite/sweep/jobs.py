"""What a worker is asked to do, and the program that does it: `python -m hgail.suite.sweep.jobs`.

It reads a job from each line of its standard input, and answers each with a line, both in JSON.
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

from hgail.errors import InputError, RunError
from hgail.processes import take_pipes

_SECONDS_TO_OUTLIVE_THE_SWEEP = 1.0


class Job(NamedTuple):
    kind: str  # check or train
    arguments: dict[str, Any]  # For `train`.
    import_from: tuple[str, ...] = ()  # Folders to search first for the user's modules.


class Outcome(NamedTuple):
    error: str | None = None
    refused: bool = False  # The error is a mistake in the input.
    details: str = ""  # The traceback.


def as_line(message: Job | Outcome) -> bytes:
    return json.dumps(message).encode() + b"\n"


def perform(job: Job) -> Outcome:
    from hgail.runs.launching import make_trainer
    from hgail.runs.request import request_of
    from hgail.runs.task import prepare_task
    from hgail.runs.train import train

    sys.path[:0] = [folder for folder in job.import_from if folder not in sys.path]
    job.arguments["quiet"] = True  # The sweep has a display of its own.
    try:
        if job.kind == "train":
            train(**job.arguments)
        else:
            options = request_of(None, None, None, None, job.arguments).options
            task = prepare_task(options)
            make_trainer(options, task)
            if task.env:
                task.env.close()
    except Exception as error:
        readable = isinstance(error, InputError | RunError | OSError)
        text = str(error) if readable else f"{type(error).__name__}: {error}"
        return Outcome(text, isinstance(error, InputError), traceback.format_exc())
    return Outcome()


def _listen(requests: IO[bytes], jobs: "queue.SimpleQueue[Job | None]") -> None:
    """The input closes however the sweep ends. A worker that stayed would keep its run locked."""
    with suppress(ValueError):
        for line in requests:
            jobs.put(Job(*json.loads(line)))
    jobs.put(None)
    time.sleep(_SECONDS_TO_OUTLIVE_THE_SWEEP)
    os._exit(1)


def main() -> None:
    requests, replies = take_pipes()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # Training has a handler of its own.
    jobs: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, jobs), daemon=True).start()
    import hgail.runs.trainer  # noqa: F401  # TensorFlow loads while the sweep is planned.

    with suppress(BrokenPipeError), replies:
        while job := jobs.get():
            replies.write(as_line(perform(job)))
            replies.flush()


if __name__ == "__main__":
    main()
