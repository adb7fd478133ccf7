"""Ctrl-C and SIGTERM: raised where they arrive, or held back until an iteration is safe."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from hgail.errors import RunError


class Terminated(BaseException):
    """SIGTERM. Like `KeyboardInterrupt`, it passes through any `except Exception`."""


@contextmanager
def stopping_on_sigterm() -> Iterator[None]:
    """SIGTERM, which a batch system sends, unwinds the work inside and becomes a `RunError`."""

    def stop(*_: Any) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # A repeat must not cut the unwinding short.
        raise Terminated

    try:
        with _handled(stop, signal.SIGTERM):
            yield
    except Terminated:
        raise RunError("Stopped by SIGTERM.") from None


@contextmanager
def deferred_signals() -> Iterator[Callable[[], BaseException | None]]:
    """Yields a function that gives what to raise, once a signal has come.

    A second Ctrl-C raises at once. A second SIGTERM does not, since one sent to a job often
    arrives both directly and through the parent.
    """
    pending: list[BaseException] = []

    def note(number: int, _: Any) -> None:
        if pending and number == signal.SIGINT:
            raise KeyboardInterrupt
        pending.append(KeyboardInterrupt() if number == signal.SIGINT else Terminated())

    with _handled(note, signal.SIGINT, signal.SIGTERM):
        yield lambda: pending[0] if pending else None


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
