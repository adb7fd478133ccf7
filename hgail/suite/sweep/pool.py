"""Trials waiting for slots, each of which trains one at a time, here or on a cluster."""

import threading
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import NamedTuple, Protocol

from hgail.errors import InputError
from hgail.runs.progress import iterations_logged
from hgail.suite.sweep.jobs import Job, Outcome
from hgail.suite.sweep.trials import Trial
from hgail.suite.sweep.worker import Worker

PATIENCE = 0.25  # The seconds for which anything waits before it looks up.
_MOST_LOSSES = 3  # A trial that loses so many machines is probably what takes them down.


class Lost(Exception):
    """A slot's machine is gone. Its trial can go on in another slot."""


class Slot(Protocol):
    def is_ready(self) -> bool:
        """Whether it can take a trial now. It may wait a little."""

    def perform(self, kind: str, trial: Trial) -> Iterator[int | Outcome]:
        """Check or train. Yields the iterations done every so often, and lastly the outcome."""

    def interrupt(self) -> None:
        """Have the trial under way write a checkpoint and stop."""

    def close(self) -> None: ...


class LocalSlot(Worker):
    def __init__(self, threads: int) -> None:
        super().__init__(threads)
        self.default_threads = threads

    def is_ready(self) -> bool:
        return True

    def perform(self, kind: str, trial: Trial) -> Iterator[int | Outcome]:
        self.send(Job(kind, trial.arguments(self.default_threads)))
        while (outcome := self.outcome(PATIENCE)) is None:
            yield iterations_logged(trial.folder / "progress.csv")
        yield outcome


class Event(NamedTuple):
    trial: Trial
    news: int | str | Outcome  # Iterations done, a remark, or the end.


class Pool:
    """Each slot is served by a thread, which only waits for it."""

    def __init__(self, slots: Sequence[Slot]) -> None:
        self.size, self.unfinished = len(slots), 0
        self._waiting: deque[tuple[str, Trial]] = deque()
        self._changed, self._stopping = threading.Condition(), False
        self._events: SimpleQueue[Event] = SimpleQueue()
        self._losses: Counter[str] = Counter()
        self._threads = [threading.Thread(target=self._serve, args=[s], daemon=True) for s in slots]
        for thread in self._threads:
            thread.start()

    def submit(self, kind: str, trial: Trial) -> None:
        self.unfinished += 1
        with self._changed:
            self._waiting.append((kind, trial))
            self._changed.notify()

    def events(self) -> Iterator[Event]:
        """What happens until all that was submitted, before or meanwhile, has its outcome."""
        while self.unfinished:
            with suppress(Empty):  # With no timeout, Ctrl-C would go unheard on some systems.
                event = self._events.get(timeout=PATIENCE)
                self.unfinished -= isinstance(event.news, Outcome)
                yield event

    def stop(self) -> None:
        """Start no more trials, and have those under way write a checkpoint."""
        with self._changed:
            self._stopping = True
            self._changed.notify_all()

    def close(self) -> None:
        self.stop()
        for thread in self._threads:
            thread.join()

    def _serve(self, slot: Slot) -> None:
        try:
            while not self._stopping:
                if slot.is_ready() and (job := self._take()):
                    self._see_through(slot, *job)
        finally:
            slot.close()

    def _take(self) -> tuple[str, Trial] | None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._stopping)
            return None if self._stopping else self._waiting.popleft()

    def _see_through(self, slot: Slot, kind: str, trial: Trial) -> None:
        try:
            for news in slot.perform(kind, trial):
                self._events.put(Event(trial, news))
                if self._stopping and not isinstance(news, Outcome):
                    slot.interrupt()
        except Lost:
            self._try_again(kind, trial)
        except Exception as error:  # Such as a full disk. The sweep must still hear of the trial.
            self._events.put(Event(trial, Outcome(str(error), isinstance(error, InputError))))

    def _try_again(self, kind: str, trial: Trial) -> None:
        self._losses[trial.name] += 1
        if self._losses[trial.name] >= _MOST_LOSSES:
            self._events.put(Event(trial, Outcome(f"It lost its machine {_MOST_LOSSES} times.")))
            return
        self._events.put(Event(trial, "lost its machine, and goes on from its last checkpoint"))
        with self._changed:
            self._waiting.appendleft((kind, trial))
            self._changed.notify()
