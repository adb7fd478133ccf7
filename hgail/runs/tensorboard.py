"""The metrics as TensorBoard events."""

import math
import os
import re
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from hgail.core.backend import tf
from hgail.hierarchy.level import Level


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
