"""Ctrl-C and SIGTERM: raised where they arrive, or held back until an iteration is safe.

SIGHUP, which a closing terminal sends, is treated as SIGTERM is.
"""

import os
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from hgail.errors import RunError
from hgail.processes import STOP_SIGNALS

GRACE_SECONDS = 5.0  # Docker kills 10 seconds after its SIGTERM, and Slurm 30.
_overdue = threading.Event()  # While this is set, signals are no longer held back.


class Terminated(BaseException):
    """SIGTERM. Like `KeyboardInterrupt`, it passes through any `except Exception`."""

    def __init__(self, number: int) -> None:
        super().__init__(f"Stopped by {signal.Signals(number).name}.")


@contextmanager
def stopping_on_sigterm() -> Iterator[None]:
    """SIGTERM, which a batch system sends, unwinds the work inside and becomes a `RunError`."""

    def stop(number: int, _: Any) -> None:
        signal.signal(number, signal.SIG_IGN)  # A repeat must not cut the unwinding short.
        raise Terminated(number)

    try:
        with _handled(stop, *STOP_SIGNALS):
            yield
    except Terminated as error:
        raise RunError(str(error)) from None


@contextmanager
def deferred_signals() -> Iterator[Callable[[], BaseException | None]]:
    """Yields a function that gives what to raise, once a signal has come.

    A second Ctrl-C raises at once. A second SIGTERM does not, since one sent to a job often
    arrives both directly and through the parent.
    """
    pending: list[BaseException] = []

    def note(number: int, _: Any) -> None:
        pending.append(KeyboardInterrupt() if number == signal.SIGINT else Terminated(number))
        if _overdue.is_set() or (number == signal.SIGINT and len(pending) > 1):
            _overdue.clear()
            raise pending[-1]

    with _handled(note, signal.SIGINT, *STOP_SIGNALS):
        yield lambda: pending[0] if pending else None


@contextmanager
def sigterm_deadline(rescue: Callable[[Terminated], None]) -> Iterator[None]:
    """Stop work that is still inside `GRACE_SECONDS` after a SIGTERM.

    Another thread calls `rescue`, and interrupts the work. If that has no effect either, as in
    native code that never returns to Python, the process exits after as long again.
    """
    if os.name != "posix" or threading.current_thread() is not threading.main_thread():
        yield
        return
    # The interpreter writes each signal's number here, even if no Python handler gets to run.
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    done = threading.Event()
    watcher = threading.Thread(target=_watch, args=(reader, done, rescue), daemon=True)
    with reader, writer:
        before = signal.set_wakeup_fd(writer.fileno(), warn_on_full_buffer=False)
        watcher.start()
        try:
            yield
        finally:
            done.set()
            signal.set_wakeup_fd(before)
            writer.shutdown(socket.SHUT_WR)
            watcher.join()
            _overdue.clear()


def _watch(
    numbers: socket.socket, done: threading.Event, rescue: Callable[[Terminated], None]
) -> None:
    received = (byte[0] for byte in iter(lambda: numbers.recv(1), b""))
    number = next((number for number in received if number in STOP_SIGNALS), None)
    if number is None or done.wait(GRACE_SECONDS):
        return
    with suppress(Exception):  # A full disk must not keep the process from stopping.
        rescue(Terminated(number))
    if not done.is_set():
        _overdue.set()
        signal.pthread_kill(threading.main_thread().ident or 0, number)
    if not done.wait(GRACE_SECONDS):
        with suppress(OSError):
            os.write(2, f"hgail: {Terminated(number)} The run did not respond.\n".encode())
        os._exit(1)


@contextmanager
def _handled(handler: Callable[..., None], *numbers: int) -> Iterator[None]:
    """Signals that the caller ignores stay so. Only the main thread can handle any."""
    on_main_thread = threading.current_thread() is threading.main_thread()
    heard = [n for n in numbers if signal.getsignal(n) not in (signal.SIG_IGN, None)]
    before = {number: signal.signal(number, handler) for number in heard if on_main_thread}
    try:
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, previous)
