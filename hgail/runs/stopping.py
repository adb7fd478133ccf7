"""Ctrl-C and SIGTERM, held back until the iteration under way is safe."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from hgail.errors import RunError


class Terminated(RunError):
    """SIGTERM, as a batch system sends before it takes a machine away."""


@contextmanager
def deferred_signals() -> Iterator[Callable[[], BaseException | None]]:
    """Yields a function that gives what to raise, once a signal has come. A second raises at once."""
    pending: list[BaseException] = []

    def note(number: int, _: Any) -> None:
        interrupt = number == signal.SIGINT
        pending.append(KeyboardInterrupt() if interrupt else Terminated("Stopped by SIGTERM."))
        if len(pending) > 1:
            raise pending[-1]

    on_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if on_main_thread else ()
    handled = [n for n in numbers if signal.getsignal(n) not in (signal.SIG_IGN, None)]
    before = {number: signal.signal(number, note) for number in handled}
    try:
        yield lambda: pending[0] if pending else None
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
