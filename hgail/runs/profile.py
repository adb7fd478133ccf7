"""`--profile`: each phase's time as columns, and as a trace that opens in Perfetto."""

import json
import os
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from hgail.core.phases import Span
from hgail.runs.files import replacing

_MOST_EVENTS = 100_000


class Profile:
    def __init__(self, path: Path) -> None:
        self.path, self.events = path, []
        if path.exists():
            self.events = json.loads(path.read_bytes())["traceEvents"]
        self._epoch = time.time() - time.perf_counter()

    def add(self, spans: Sequence[Span]) -> dict[str, float]:
        """Keep the spans for the trace, and return their seconds as `time/...` columns."""
        if len(self.events) < _MOST_EVENTS:
            self.events += [self._event(span) for span in spans]
        seconds: dict[str, float] = defaultdict(float)
        for span in spans:
            seconds[f"time/{span.name}"] += span.duration
        return seconds

    def write(self) -> None:
        with replacing(self.path) as file:
            file.write(json.dumps({"traceEvents": self.events, "displayTimeUnit": "ms"}).encode())

    def _event(self, span: Span) -> dict[str, object]:
        start, end = (round((self._epoch + span.start + t) * 1e6) for t in (0, span.duration))
        return {
            "name": span.name,
            "ph": "X",
            "ts": start,
            "dur": end - start,
            "pid": os.getpid(),
            "tid": 0,
        }
