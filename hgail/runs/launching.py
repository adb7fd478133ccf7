"""One spell of training, new or resumed: building its parts, and keeping status.json true."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from hgail.options.options import Options
from hgail.runs.display import say
from hgail.runs.folder import Run, resume_command
from hgail.runs.signals import Terminated, stopping_on_sigterm
from hgail.runs.task import Task

if TYPE_CHECKING:
    from hgail.hierarchy.level import Level
    from hgail.runs.trainer import Trainer


def make_trainer(
    options: Options, task: Task, levels: "Sequence[Level] | None" = None, starts: bool = True
) -> "tuple[Trainer, str | None]":
    """Build and check every part. Also says what of `levels` the options don't describe."""
    from hgail.core.backend import use_threads
    from hgail.hierarchy.build import build_hierarchy
    from hgail.hierarchy.state import altered_by_hand, check_levels, weights_of
    from hgail.runs.trainer import Trainer
    from hgail.runs.transfer import check_source

    options.threads = options.as_resolved["threads"] = use_threads(options.threads)
    built = build_hierarchy(options, task.env or task.spec, demonstrations=task.demonstrations)
    check_levels(built if levels is None else levels)
    trainer = Trainer(options, task, levels or built, given_levels=levels is not None)
    if options.init_from and starts:
        check_source(options, task, weights_of(trainer.fresh))
    return trainer, altered_by_hand(levels, built) if levels else None


def train_to_the_end(run: Run, trainer: "Trainer") -> Run:
    """The caller holds the run's lock."""
    quiet = trainer.options.quiet
    with stopping_on_sigterm():
        try:
            say(f"training {trainer.options.method} in {run}", quiet)
            reason = trainer.train(run)
        except BaseException as error:
            stopped = isinstance(error, KeyboardInterrupt | Terminated)
            cause = str(error) or type(error).__name__
            with suppress(OSError):  # The cause may be a full disk.
                run.write_status("interrupted" if stopped else "failed", cause)
            say(f"stopped. To go on from the last checkpoint: {resume_command(run.path)}", quiet)
            raise
    run.write_status("finished", reason)
    say(f"finished: {reason}", quiet)
    return run
