"""Everywhere that an iteration's numbers go."""

from collections.abc import Mapping, Sequence

from hgail.core.phases import Span
from hgail.hierarchy.level import Level
from hgail.options.options import Options
from hgail.runs.display import Display
from hgail.runs.folder import Run
from hgail.runs.profile import Profile
from hgail.runs.progress import ProgressFile
from hgail.runs.tensorboard import EventFile, write_to_own_writers


class Logbook:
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
