"""`train` and `resume`. TensorFlow is imported only once the flags and the files are known good."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hgail.data.demonstrations import Demonstrations
from hgail.data.loading import load_demonstrations
from hgail.data.saving import save_demonstrations
from hgail.errors import InputError
from hgail.options.options import Options
from hgail.options.resolving import restored
from hgail.runs.checkpoints import Checkpoints
from hgail.runs.display import say
from hgail.runs.folder import Run, already_exists, is_taken
from hgail.runs.request import Request, request_of
from hgail.runs.stopping import Terminated
from hgail.runs.task import Task, prepare_task, require_same_spaces
from hgail.runs.variant import differences, settings_of, variant_of

if TYPE_CHECKING:
    from hgail.hierarchy.level import Level
    from hgail.runs.trainer import Trainer

_OWN_DEMONSTRATIONS = "demonstrations.npz"  # In the run's folder, if they were given as arrays.


def train(
    args: Options | None = None,
    *,
    env: Any = None,
    demonstrations: Any = None,
    levels: "Sequence[Level] | None" = None,
    **options: Any,
) -> Run:
    """Train a new run. `options` are the flags of `hgail train`, and override `args`.

    `env` is an id, a reference, a factory or an instance. `demonstrations` are paths or a
    `Demonstrations`. `levels` is a stack that was built or altered by hand.
    """
    request = request_of(args, env, demonstrations, levels, options)
    settings = request.options
    target = Path(settings.exp_dir, settings.exp_name).expanduser() if settings.exp_name else None
    if target and is_taken(target) and not settings.resume_if_exists:
        raise already_exists(target)
    task = prepare_task(settings, request.env, request.demonstrations)
    if target and is_taken(target):
        return _go_on_if_same(Run.open(target), request, task)

    trainer, by_hand = make_trainer(settings, task, levels)

    def fill(draft: Run) -> None:
        draft.write_variant(variant_of(settings, task, by_hand))
        draft.write_status("running")
        if request.demonstrations is not None:
            save_demonstrations(request.demonstrations, draft.path / _OWN_DEMONSTRATIONS)

    stem = f"{task.env.name.rpartition(':')[2] if task.env else 'demonstrations'}-{settings.method}"
    run = Run.create(settings, stem, fill)
    with run.locked():
        return _train_to_the_end(run, trainer)


def resume(
    run: str | os.PathLike[str],
    n_itr: int | None = None,
    *,
    env: Any = None,
    demonstrations: Any = None,
    levels: "Sequence[Level] | None" = None,
    **changes: Any,
) -> Run:
    """Go on from a run's last whole checkpoint, to `n_itr` iterations in all if that is given.

    `changes` are options that don't alter its numbers, such as `expert_filepath` for files that
    moved. What was given to `train` as an object with no name must be given again.
    """
    opened = Run.open(run)
    with opened.locked():
        stored, finished = opened.variant, opened.status["state"] == "finished"
        done = max(Checkpoints(opened.path).iterations, default=0)
        if n_itr is not None and (n_itr < done or (finished and done < n_itr == stored["n_itr"])):
            raise InputError(
                f"{opened} finished {done} of {stored['n_itr']} iterations. --n_itr is the new "
                f"total, so to go on, give more than {max(done, stored['n_itr'] * finished)}."
            )
        if finished and n_itr in (None, done):
            say(f"{opened} is already finished. --n_itr extends it.", bool(changes.get("quiet")))
            return opened
        if isinstance(demonstrations, str | os.PathLike | list):
            changes["expert_filepath"], demonstrations = demonstrations, None
        if fixed := differences(stored, changes):
            raise InputError(f"A resumed run can't change {', '.join(fixed)}.")
        if n_itr is not None:
            changes["n_itr"] = n_itr
        if finished and done < stored["n_itr"]:  # It reached its target, and would stop at once.
            changes["target_return"] = None
        options = restored(stored, **changes)
        task = _task_again(opened, options, env, demonstrations)
        if stored["meta_by_hand"] and levels is None:
            raise InputError(
                f"The levels of {opened} were built by hand, so its options can't rebuild them. "
                "Pass the same levels: hgail.resume(run, levels=levels)."
            )
        trainer, _ = make_trainer(
            options, task, levels, starts=not Checkpoints(opened.path).iterations
        )
        opened.write_status("running")
        opened.write_variant(
            stored | {name: getattr(options, name) for name in changes if name != "quiet"}
        )
        return _train_to_the_end(opened, trainer)


def make_trainer(
    options: Options, task: Task, levels: "Sequence[Level] | None" = None, starts: bool = True
) -> "tuple[Trainer, str | None]":
    """Build and check every part. Also says what of `levels`, if any, the options don't describe."""
    from hgail.core.backend import use_threads
    from hgail.hierarchy.build import build_hierarchy
    from hgail.hierarchy.state import altered_by_hand, check_levels, weights_of
    from hgail.runs.trainer import Trainer
    from hgail.runs.transfer import check_source

    options.threads = options.as_resolved["threads"] = use_threads(options.threads)
    built = build_hierarchy(options, task.env or task.spec)
    check_levels(built if levels is None else levels)
    trainer = Trainer(options, task, levels or built)
    if options.init_from and starts:
        check_source(options, task, weights_of(trainer.fresh))
    return trainer, altered_by_hand(levels, built) if levels else None


def _train_to_the_end(run: Run, trainer: "Trainer") -> Run:
    quiet = trainer.options.quiet
    say(f"training {trainer.options.method} in {run}", quiet)
    try:
        reason = trainer.train(run)
    except BaseException as error:
        stopped = isinstance(error, KeyboardInterrupt | Terminated)
        with suppress(OSError):  # The cause may be a full disk.
            run.write_status(
                "interrupted" if stopped else "failed", str(error) or type(error).__name__
            )
        say(f"stopped. To go on from the last checkpoint: hgail resume {run}", quiet)
        raise
    run.write_status("finished", reason)
    say(f"finished: {reason}", quiet)
    return run


def _go_on_if_same(run: Run, request: Request, task: Task) -> Run:
    """`--resume_if_exists`, which must never pass one run off as another."""
    stored, options = run.variant, request.options
    wanted = settings_of(options, task)
    loose = {"threads", "n_itr", "warmup_itr"} - ({"threads", "warmup_itr"} & set(options.given))
    if changed := [name for name in differences(stored, wanted) if name not in loose]:
        found = "; ".join(f"{name} is {stored.get(name)}, not {wanted[name]}" for name in changed)
        raise InputError(f"{run} exists with other settings ({found}). Choose another --exp_name.")
    return resume(
        run,
        options.n_itr if options.n_itr != stored["n_itr"] else None,
        env=request.env,
        demonstrations=request.demonstrations,
        levels=request.levels,
        quiet=options.quiet,
        expert_filepath=options.expert_filepath,
    )


def _task_again(run: Run, options: Options, env: Any, demos: Demonstrations | None) -> Task:
    """The run's task, if its environment and its demonstrations are still what they were."""
    stored, own = run.variant, run.path / _OWN_DEMONSTRATIONS
    if env is None and stored["env"] is None and stored["meta_env_name"]:
        raise InputError(
            f"The environment of {run} was a Python object with no importable name. "
            "Pass it again: hgail.resume(run, env=...)."
        )
    from_own_copy = demos is None and not options.expert_filepath and own.exists()
    task = prepare_task(options, env, load_demonstrations(own) if from_own_copy else demos)
    if task.digest != stored["demonstrations_hash"] and not from_own_copy:
        source = task.demonstrations.source if task.demonstrations else "What was given"
        raise InputError(
            f"{source} has changed: it is not what {run} was trained on. Give the original "
            "demonstrations with --expert_filepath, or start a new run with --init_from."
        )
    require_same_spaces(task.spec, task.env.name if task.env else "It", run.spec, str(run))
    return task
