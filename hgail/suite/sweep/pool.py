"""A queue of trials, served by local or remote slots that each train one trial at a time."""

import threading
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import NamedTuple, Protocol

from hgail.errors import InputError
from hgail.runs.progress import iterations_logged
from hgail.suite.sweep.jobs import Job, Outcome, Worker
from hgail.suite.sweep.trials import Trial

POLL_SECONDS = 0.25  # How long a blocking call waits before checking for interruptions.
_MAX_LOSSES = 3  # A trial that loses this many machines is probably crashing them.


class MachineLost(Exception):
    """A slot's machine was lost. Its trial can resume in another slot."""


class Slot(Protocol):
    def is_ready(self) -> bool:
        """Whether the slot can take a trial now. This may block briefly."""

    def perform(self, kind: str, trial: Trial) -> Iterator[int | Outcome]:
        """Check or train a trial, periodically yielding its iteration count, then its outcome."""

    def interrupt(self) -> None:
        """Make the running trial write a checkpoint and stop."""

    def close(self) -> None: ...


class LocalSlot(Worker):
    def __init__(self, threads: int) -> None:
        super().__init__(threads)
        self.default_threads = threads

    def is_ready(self) -> bool:
        return True

    def perform(self, kind: str, trial: Trial) -> Iterator[int | Outcome]:
        self.send(Job(kind, trial.arguments(self.default_threads)))
        while (outcome := self.outcome(POLL_SECONDS)) is None:
            yield iterations_logged(trial.folder / "progress.csv")
        yield outcome


class Event(NamedTuple):
    trial: Trial
    update: int | str | Outcome  # An iteration count, a message or the outcome.


class Pool:
    """Assigns trials to slots. Each slot is driven by its own thread."""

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
        """Yield events until every trial has an outcome, including those submitted meanwhile."""
        while self.unfinished:
            with suppress(Empty):  # Without a timeout, some systems would ignore Ctrl-C.
                event = self._events.get(timeout=POLL_SECONDS)
                self.unfinished -= isinstance(event.update, Outcome)
                yield event

    def stop(self) -> None:
        """Start no more trials, and make the running ones write a checkpoint."""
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
                    self._run_job(slot, *job)
        finally:
            slot.close()

    def _take(self) -> tuple[str, Trial] | None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._stopping)
            return None if self._stopping else self._waiting.popleft()

    def _run_job(self, slot: Slot, kind: str, trial: Trial) -> None:
        try:
            for update in slot.perform(kind, trial):
                self._events.put(Event(trial, update))
                if self._stopping and not isinstance(update, Outcome):
                    slot.interrupt()
        except MachineLost:
            self._retry(kind, trial)
        except Exception as error:  # Such as a full disk. The trial must still get an outcome.
            self._events.put(Event(trial, Outcome(str(error), isinstance(error, InputError))))

    def _retry(self, kind: str, trial: Trial) -> None:
        self._losses[trial.name] += 1
        if self._losses[trial.name] >= _MAX_LOSSES:
            self._events.put(Event(trial, Outcome(f"It lost its machine {_MAX_LOSSES} times.")))
            return
        self._events.put(Event(trial, "lost its machine, and resumes from its last checkpoint"))
        with self._changed:
            self._waiting.appendleft((kind, trial))
            self._changed.notify()
