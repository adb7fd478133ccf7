"""`resume`, and what it refuses so that one run never passes for another."""

import os
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from hgail.data.demonstrations import Demonstrations
from hgail.data.loader import load_demonstrations, located
from hgail.errors import InputError
from hgail.options.options import DECLARATIONS, Options
from hgail.options.resolution import restored
from hgail.runs.checkpoints import Checkpoints
from hgail.runs.display import say
from hgail.runs.files import file_hash
from hgail.runs.folder import Run
from hgail.runs.prepare import discover_skills
from hgail.runs.progress import iterations_in
from hgail.runs.request import Request
from hgail.runs.task import Task, prepare_task, require_same_spaces
from hgail.runs.trust import ALL_CODE, is_trusted, record_as_trusted, require_trust
from hgail.runs.user_code import code_hash, code_record
from hgail.runs.user_data import changed_data
from hgail.runs.variant import HASHES, PLACES, differences, init_hash, settings_of

if TYPE_CHECKING:
    from hgail.hierarchy.level import Level

OWN_DEMONSTRATIONS = "demonstrations.npz"  # In the run's folder, if they were given as arrays.


def resume(
    run: str | os.PathLike[str],
    n_itr: int | None = None,
    *,
    env: Any = None,
    demonstrations: Any = None,
    levels: "Sequence[Level] | None" = None,
    trust_code: bool = False,
    **changes: Any,
) -> Run:
    """Go on from a run's last whole checkpoint, to `n_itr` iterations in all if that is given.

    `changes` are options that don't alter its numbers, such as `expert_filepath` for files that
    moved. What was given to `train` as an object with no name must be given again.
    `trust_code` lets a run that this account did not make import the code that it names.
    """
    opened = Run.open(run)
    if isinstance(env, str) and opened.variant["env"]:
        changes["env"], env = env, None
    given_again = {*changes, *(() if env is None else ("env",))}
    require_trust(opened, set(ALL_CODE) - given_again, trust_code)
    return _resume(opened, n_itr, env, demonstrations, levels, changes)


def _resume(
    opened: Run,
    n_itr: int | None,
    env: Any,
    demonstrations: Any,
    levels: "Sequence[Level] | None",
    changes: dict[str, Any],
) -> Run:
    if isinstance(demonstrations, str | os.PathLike | list | tuple):
        changes["expert_filepath"], demonstrations = demonstrations, None
    with opened.locked():
        stored = opened.variant
        for path in changed_data([stored]):
            warnings.warn(f"{path} has changed since {opened} began with it.", stacklevel=2)
        changes = _allowed(stored, changes)
        done, stopped = _last_whole(opened)
        _require_checkpoint_of_log(opened, done)
        over = done is not None and (stopped or done >= stored["n_itr"])
        if over and n_itr in (None, done) and opened.state == "finished":
            say(f"{opened} is already finished. --n_itr extends it.", bool(changes.get("quiet")))
            return opened
        if n_itr is not None:
            changes |= _extension(opened, n_itr, done or 0, stopped)

        options = restored(stored, **changes)
        task = _task_again(opened, options, env, demonstrations)
        _check_parts(opened, options, levels, starts=done is None)
        skills = discover_skills(options, task, levels, done is None)

        from hgail.runs.trainer import Trainer

        trainer = Trainer(options, task, levels, starts=done is None)
        kept = {name: getattr(options, name) for name in {*changes, "scheduler_k"} - {"quiet"}}
        # A length that was given for an extension must hold if that is interrupted.
        kept["given"] = sorted({*stored["given"], *changes.keys() & {"n_itr"}})
        variant = stored | kept | code_record(vars(options))
        if is_trusted(stored) or env is None:  # An object in its place does not vouch for `env`.
            record_as_trusted(variant)
        opened.write_status("running")
        opened.write_variant(variant)
        if done is not None:
            say(f"resuming from checkpoint {done}", options.quiet)
        return trainer.train(opened, skills)


def resume_if_same(run: Run, request: Request, task: Task) -> Run:
    """`--resume_if_exists`: go on with `run` if it is the one that `request` asks for."""
    stored, options = run.variant, request.options
    # What was typed as "auto" is compared as it was typed, and not as it was then chosen.
    replaced = stored.get("meta_replaced_defaults", {})
    stored |= {name: value for name, value in replaced.items() if name in stored["given"]}
    wanted = settings_of(options, task.digest, None)
    # The run keeps its defaults, which followed from the machine and the length that it first had.
    typed = (set(stored["given"]) - {"threads"}) | set(options.given)
    binding = (typed | {"method", *HASHES}) - {"n_itr"}
    if changed := [name for name in differences(stored, wanted) if name in binding]:
        found = "; ".join(
            f"{HASHES[name]} changed"
            if name in HASHES
            else f"{name} is {stored[name]}, not {wanted[name]}"
            for name in changed
        )
        raise InputError(f"{run} exists with other settings ({found}). Choose another --exp_name.")
    # A job that is requeued must neither shorten a run nor take it past its target.
    longer = options.n_itr > stored["n_itr"]
    if longer and (stored["target_return"] is not None or stored["callback"]):
        with run.locked():
            longer = not _last_whole(run)[1]
    moved = {name: wanted[name] for name in PLACES if wanted[name] != stored.get(name)}
    # Every reference is now the request's own. Only the stored arguments can differ from it.
    inherited = ["env_kwargs"] if stored["env_kwargs"] != wanted["env_kwargs"] else []
    require_trust(run, inherited, options.trust_code)
    n_itr, changes = options.n_itr if longer else None, moved | {"quiet": options.quiet}
    return _resume(run, n_itr, request.env, request.demonstrations, request.levels, changes)


def _allowed(stored: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """`changes`, resolved, if none of them would alter the run's numbers."""
    options = restored(stored, **changes)
    resolved = {name: getattr(options, name) for name in DECLARATIONS if name in changes}
    if fixed := differences(stored, resolved):
        raise InputError(f"A resumed run can't change {', '.join(fixed)}.")
    return resolved


def _last_whole(run: Run) -> tuple[int | None, bool]:
    """The iterations in the last whole checkpoint, and whether a callback ended the run there."""
    state = Checkpoints(run.path).read_last_whole()
    return (state["itr"], bool(state["stopped"])) if state else (None, False)


def _require_checkpoint_of_log(run: Run, done: int | None) -> None:
    """Refuse to train over a log whose checkpoints were deleted. Only a kill leaves it ahead."""
    logged, finished = iterations_in(run.path / "progress.csv"), run.state == "finished"
    written = Checkpoints(run.path).last_written or 0
    if (done is None and (logged or finished)) or (finished and written < logged):
        has = "no checkpoint" if done is None else f"no checkpoint after iteration {done}"
        raise InputError(
            f"{run} has logged {logged} iterations, but has {has}, so resuming would replace its "
            "log. Put its checkpoints back, or train again under another --exp_name."
        )


def _extension(run: Run, n_itr: int, done: int, stopped: bool) -> dict[str, Any]:
    planned = run.variant["n_itr"]
    if n_itr < done or (stopped and done < n_itr == planned):
        raise InputError(
            f"{run} has done {done} of {planned} iterations. --n_itr is the new total, so to go "
            f"on, give more than {planned if stopped else done}."
        )
    # A run that reached its target would stop again at once.
    return {"n_itr": n_itr} | ({"target_return": None} if stopped and n_itr > done else {})


def _task_again(run: Run, options: Options, env: Any, demos: Demonstrations | None) -> Task:
    """The run's task, if its environment and its demonstrations are still what they were."""
    stored, own = run.variant, run.path / OWN_DEMONSTRATIONS
    if env is None and stored["env"] is None and stored["meta_env_name"]:
        raise InputError(
            f"The environment of {run} was a Python object with no importable name. "
            "Pass it again: hgail.resume(run, env=...)."
        )
    for name in options.expert_filepath if demos is None else ():
        try:
            located(name)
        except InputError:
            raise InputError(
                f"{run} learns from {name}, which is not there. If the demonstrations have "
                "moved, say where they are with --expert_filepath."
            ) from None
    if demos is None and not options.expert_filepath and own.exists():
        task = prepare_task(options, env, load_demonstrations(own, obs_keys=options.obs_keys))
        same = file_hash(own) == stored.get("meta_own_demonstrations")
    else:
        task = prepare_task(options, env, demos)
        same = task.digest == stored["demonstrations_hash"]
    if not same:
        source = task.demonstrations.source if task.demonstrations else "What was given"
        raise InputError(
            f"{source} has changed: it is not what {run} was trained on. Give the original "
            "demonstrations with --expert_filepath, or start a new run with --init_from."
        )
    require_same_spaces(task.spec, task.env.name if task.env else "It", run.spec, str(run))
    return task


def _check_parts(run: Run, options: Options, levels: Any, starts: bool) -> None:
    stored = run.variant
    if stored["meta_by_hand"] and levels is None:
        raise InputError(
            f"The levels of {run} were built by hand, so its options can't rebuild them. "
            "Pass the same levels: hgail.resume(run, levels=levels)."
        )
    if starts and differences(stored, {"init_hash": init_hash(options)}):
        raise InputError(
            f"{run} was to start from a checkpoint of {options.init_from} that has since changed. "
            "Nothing was trained yet, so start a new run."
        )
    # Not refused, since mending the code that crashed a run is a good reason to resume it.
    if differences(stored, {"code_hash": code_hash(vars(options))}):
        warnings.warn(f"The source files that {run} names have changed.", stacklevel=3)
