"""Times the phases of an iteration, for `--profile`."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple


class Span(NamedTuple):
    name: str  # The names of nested phases are joined by a slash.
    start: float  # In seconds, from `time.perf_counter`.
    duration: float


_recording: ContextVar[tuple[list[Span], str] | None] = ContextVar("recording", default=None)


@contextmanager
def recorded_phases() -> Iterator[list[Span]]:
    """Collect every phase that ends inside this context."""
    spans: list[Span] = []
    token = _recording.set((spans, ""))
    try:
        yield spans
    finally:
        _recording.reset(token)


def is_profiling() -> bool:
    return _recording.get() is not None


@contextmanager
def phase(name: str) -> Iterator[None]:
    recording = _recording.get()
    if recording is None or not name:
        yield
        return
    spans, outer = recording
    token, start = _recording.set((spans, f"{outer}{name}/")), time.perf_counter()
    try:
        yield
    finally:
        spans.append(Span(outer + name, start, time.perf_counter() - start))
        _recording.reset(token)
