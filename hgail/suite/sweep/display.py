"""The one progress display of a sweep: a bar on a terminal, and plain lines elsewhere."""

import sys
import time

from tqdm import tqdm

from hgail.runs.display import say
from hgail.suite.sweep.jobs import Outcome
from hgail.suite.sweep.pool import Event

_SECONDS_BETWEEN_LINES = 30.0


class Display:
    """Counts trials, with each that is under way counted by its share of iterations."""

    def __init__(self, total: int, done: int, quiet: bool) -> None:
        self.total, self.done, self.failed, self.quiet = total, done, 0, quiet
        self._shares: dict[str, float] = {}
        self._live, self._last_line = sys.stderr.isatty() and not quiet, time.monotonic()
        self._bar = tqdm(
            total=total,
            initial=done,
            desc=f"{done}/{total} trials",
            bar_format="{percentage:3.0f}%|{bar}| {desc}, {remaining} left",
            dynamic_ncols=True,
            miniters=0,
            smoothing=0,
            disable=not self._live or done == total,
        )

    def show(self, event: Event) -> None:
        name, news = event.trial.name, event.news
        if isinstance(news, str):
            say(f"{name} {news}", self.quiet)
        elif not isinstance(news, Outcome):
            self._shares[name] = min(1.0, news / max(1, event.trial.variant["n_itr"]))
        else:
            self._shares.pop(name, None)
            self.done, self.failed = self.done + 1, self.failed + bool(news.error)
            ending = f"failed: {news.error}" if news.error else "finished"
            self._line(f"[{self.done}/{self.total}] {name} {ending}", also_live=bool(news.error))
        counts = f"{self.done}/{self.total} trials, {len(self._shares)} running"
        if self.failed:
            counts += f", {self.failed} failed"
        progress = min(self.total, self.done + sum(self._shares.values()))
        self._bar.set_description_str(counts, refresh=False)
        self._bar.update(progress - self._bar.n)
        if time.monotonic() - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._line(f"{progress / self.total:.0%} done: {counts}")

    def close(self) -> None:
        self._bar.close()

    def _line(self, text: str, also_live: bool = False) -> None:
        say(text, self.quiet or (self._live and not also_live))
        self._last_line = time.monotonic()
