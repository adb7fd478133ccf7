"""The worker process, which serves a `LocalVector` over its standard input and output."""

import os
import pickle
import signal
import sys
import threading
import time
import warnings
from contextlib import suppress
from typing import IO, Any

from hgail.envs.registry import adopt_registrations
from hgail.envs.vector.local import LocalVector
from hgail.envs.vector.trial import run_trial
from hgail.errors import InputError, RunError
from hgail.processes import STOP_SIGNALS, take_pipes


def send(pipe: IO[bytes], message: Any) -> None:
    pipe.write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
    pipe.flush()


def serve(requests: IO[bytes], replies: IO[bytes]) -> None:
    """Reply to the recipe with a trial's digest, then handle `(method, argument)` requests."""
    registrations, pickled = pickle.load(requests)
    try:
        with warnings.catch_warnings(action="ignore"):  # The parent has already shown them.
            adopt_registrations(registrations)
            recipe, spec = pickle.loads(pickled)
            digest = run_trial(recipe, spec).digest
    except Exception as error:
        send(replies, RunError(str(error)))
        return
    send(replies, digest)
    vector = LocalVector(recipe, spec)
    try:
        while True:
            method, argument = pickle.load(requests)
            try:
                send(replies, getattr(vector, method)(argument))
            except (InputError, RunError) as error:
                send(replies, error)
    finally:
        vector.close()


def _exit_with_parent(parent: int) -> None:
    """Exit when the parent does, since a step that hangs would not notice the closed pipe."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # A batch system signals the whole job, and the parent needs this process to finish its
    # iteration. Unlike SIG_IGN, a handler is not inherited by a simulator that is started here.
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: None)
    threading.Thread(target=_exit_with_parent, args=[os.getppid()], daemon=True).start()
    requests, replies = take_pipes()
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError), replies:
        serve(requests, replies)
    sys.stdout.flush()


if __name__ == "__main__":
    main()
