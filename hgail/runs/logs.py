"""Where an iteration's numbers go: progress.csv, TensorBoard, the profile and the display."""

import json
import math
import os
import re
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from hgail.core.backend import tf
from hgail.core.phases import Span
from hgail.hierarchy.level import Level
from hgail.options.options import Options
from hgail.runs.display import Display
from hgail.runs.files import replacing
from hgail.runs.folder import Run
from hgail.runs.progress import ProgressFile

_MOST_EVENTS = 100_000


class Logs:
    """A run's logs, opened after `done` iterations."""

    def __init__(self, run: Run, options: Options, levels: Sequence[Level], done: int) -> None:
        self.levels = levels
        self.progress = ProgressFile(run.path / "progress.csv", done)
        self.events = EventFile(run.path / "tensorboard", done)
        self.profile = Profile(run.path / "trace.json") if options.profile else None
        self.display = Display(done, options.n_itr, options.quiet)

    def append(self, metrics: Mapping[str, float], spans: Sequence[Span]) -> None:
        row = {**metrics, **(self.profile.add(spans) if self.profile else {})}
        itr = int(row["Iteration"])
        self.progress.append(row)
        self.events.append(itr, row)
        write_to_own_writers(self.levels, itr, row)
        self.display.show(row)

    def sync(self) -> None:
        """Make all that is logged safe, before a checkpoint."""
        self.progress.sync()
        if self.profile:
            self.profile.write()

    def close(self) -> None:
        self.display.close()
        self.events.close()


class EventFile:
    """One event for each iteration. `tf.summary.scalar` would take as long as the iteration did."""

    def __init__(self, folder: Path, done: int) -> None:
        folder.mkdir(exist_ok=True)
        self._path = folder / f"events.out.tfevents.{time.time_ns()}.{os.getpid()}"
        self._records = tf.io.TFRecordWriter(str(self._path))
        self._write(file_version="brain.Event:2")
        # This has TensorBoard drop what an earlier process logged after the checkpoint.
        self._write(step=done, session_log={"status": "START"})

    def append(self, itr: int, metrics: Mapping[str, float]) -> None:
        values = [{"tag": k, "simple_value": v} for k, v in metrics.items() if not math.isnan(v)]
        self._write(step=itr, summary={"value": values})

    def close(self) -> None:
        try:
            self._records.close()
        except tf.errors.OpError as error:
            raise OSError(error.message) from error

    def _write(self, **fields: object) -> None:
        try:
            self._records.write(
                tf.compat.v1.Event(wall_time=time.time(), **fields).SerializeToString()
            )
            self._records.flush()
        except tf.errors.OpError as error:
            raise OSError(error.message) from error


def write_to_own_writers(levels: Sequence[Level], itr: int, metrics: Mapping[str, float]) -> None:
    """Give each level's `writer`, if it has one, that level's metrics. Level 0 takes the rest."""
    for level in levels:
        if level.writer is not None:
            with level.writer.as_default(step=itr):
                for name, value in metrics.items():
                    if _belongs_to(level, name) and not math.isnan(value):
                        tf.summary.scalar(name, value)
            level.writer.flush()


def _belongs_to(level: Level, metric: str) -> bool:
    return metric.startswith(level.prefix) if level.depth else not re.match(r"level_\d+/", metric)


class Profile:
    """`--profile`: each phase's time as columns, and as a trace that opens in Perfetto."""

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
