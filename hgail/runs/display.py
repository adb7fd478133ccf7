"""What training shows: a bar on a terminal or in a notebook, and plain lines elsewhere."""

import math
import sys
import time
from collections.abc import Mapping

from tqdm import tqdm

_SECONDS_BETWEEN_LINES = 5.0


def say(text: str, quiet: bool = False) -> None:
    if not quiet:
        tqdm.write(text, file=sys.stderr)


def _bar(done: int, total: int) -> tqdm | None:
    if not (sys.stderr.isatty() or "ipykernel" in sys.modules):
        return None
    layout = "{percentage:3.0f}%|{bar}| {n}/{total}{postfix}, {remaining} left"
    return tqdm(total=total, initial=done, bar_format=layout, dynamic_ncols=True)


class WarmStartDisplay:
    """The progress of skill discovery and cloning, once they have taken some seconds."""

    def __init__(self, quiet: bool) -> None:
        self._quiet, self._last_line, self._stage = quiet, time.monotonic(), ""
        self._bar: tqdm | None = None

    def show(self, stage: str, done: int, total: int, loss: float | None) -> None:
        is_due = time.monotonic() - self._last_line >= _SECONDS_BETWEEN_LINES
        if self._quiet or (self._bar is None and not is_due):
            return
        remark = "" if loss is None else f", loss {loss:.3g}"
        if self._bar is None:
            self._bar = _bar(done, total)
        if self._bar is None:
            say(f"  {stage} {done:,}/{total:,}{remark}")
            self._last_line = time.monotonic()
            return
        if (stage, total) != (self._stage, self._bar.total) or done < self._bar.n:
            self._stage, self._bar.initial = stage, 0
            self._bar.reset(total)
        self._bar.set_postfix_str(stage + remark, refresh=False)
        self._bar.update(done - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


class Display:
    def __init__(self, done: int, total: int, quiet: bool) -> None:
        self.total, self.quiet = total, quiet
        self._bar = _bar(done, total) if not quiet and done < total else None
        self._return, self._last_line, self._unsaid = math.nan, -math.inf, ""

    def show(self, metrics: Mapping[str, float]) -> None:
        if not math.isnan(metrics["AverageReturn"]):
            self._return = metrics["AverageReturn"]
        score = "no episode has ended" if math.isnan(self._return) else f"return {self._return:.5g}"
        news = f"{metrics['EnvSteps']:,.0f} steps, {score}"
        done = int(metrics["Iteration"]) + 1
        for name, value in metrics.items():
            if name.endswith("NotFinite") and value:
                remark = f"the step was not finite and was not taken ({name})"
                say(f"iteration {done}: {remark}", self.quiet)
        if self._bar is not None:
            self._bar.set_postfix_str(news, refresh=False)
            self._bar.update()
            return
        self._unsaid = f"iteration {done}/{self.total}, {news}"
        if time.monotonic() - self._last_line >= _SECONDS_BETWEEN_LINES:
            left = tqdm.format_interval((self.total - done) * metrics["ItrTime"])
            is_first = math.isinf(self._last_line)  # It compiles, so it can't tell the time left.
            say(self._unsaid if is_first else f"{self._unsaid}, {left} left", self.quiet)
            self._last_line, self._unsaid = time.monotonic(), ""

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
        elif self._unsaid:
            say(self._unsaid, self.quiet)
