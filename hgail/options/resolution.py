"""From the options that a user gave to all of a run's options, checked against one another."""

import copy
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from hgail.errors import InputError, did_you_mean
from hgail.options.methods import METHODS
from hgail.options.options import DECLARATIONS, Options, add_options, given_options
from hgail.options.parser import Parser

MOST_LEVELS = 6


def parse_args(argv: Sequence[str] | None = None) -> Options:
    """The options of `hgail train`, from `argv` or else from the command line."""
    parser = Parser(description="Train a policy, from rewards or from demonstrations.")
    add_options(parser)
    return resolve(given_options(parser.parse_args(sys.argv[1:] if argv is None else argv)))


def resolve(given: Mapping[str, Any], has_demonstrations: bool = False) -> Options:
    """Check `given`, and fill in the rest from the method's defaults and then the general ones."""
    chosen = check_each(given)
    demonstrated = has_demonstrations or chosen.get("expert_filepath")
    method = chosen.get("method") or ("hgail" if demonstrated else "hrl")
    if not METHODS[method].learns:  # So that it can be given on top of any flag file.
        chosen = {name: value for name, value in chosen.items() if not _is_for_learning(name)}
    defaults = {name: declared.default for name, declared in DECLARATIONS.items()}
    values: dict[str, Any] = (
        copy.deepcopy(defaults | METHODS[method].defaults) | chosen | {"method": method}
    )

    n_levels = 1 + len(values["scheduler_k"]) if METHODS[method].layered else 1
    for name, declared in DECLARATIONS.items():
        if declared.per_level:
            if name not in chosen and isinstance(row := values[name], list):
                values[name] = (row + row[-1:] * n_levels)[:n_levels]
            values[name] = _one_each(name, declared.check(name, values[name]), n_levels, "level")
    if n_levels > 1:
        values["scheduler"] = _one_each(
            "scheduler", values["scheduler"], n_levels - 1, "upper level"
        )

    options = Options(**values, given=sorted(chosen))
    _fill_in(options)
    _check_together(options)
    options.as_resolved = copy.deepcopy({name: getattr(options, name) for name in DECLARATIONS})
    return options


def check_each(given: Mapping[str, Any]) -> dict[str, Any]:
    """The options in their own types, each checked by itself."""
    return {name: _declaration(name).check(name, value) for name, value in given.items()}


def chosen_in(options: Options) -> dict[str, Any]:
    """What the user set: the options that were given, and any that were assigned to since."""
    chosen = {}
    for name, resolved in options.as_resolved.items():
        value = getattr(options, name)
        if name in options.given or value != resolved:
            # One value for all levels stays so if the number of levels is then changed.
            same = DECLARATIONS[name].per_level or name == "scheduler"
            same = same and isinstance(value, list) and value.count(value[0]) == len(value)
            chosen[name] = value[:1] if same else value
    return chosen


def refreshed(options: Options) -> Options:
    """`options`, resolved again if any were assigned to."""
    if all(getattr(options, name) == value for name, value in options.as_resolved.items()):
        return options
    return resolve(chosen_in(options), METHODS[options.as_resolved["method"]].imitates)


def restored(variant: Mapping[str, Any], **changes: Any) -> Options:
    """A stored run's options, each as it was, whatever the defaults have since become."""
    options = resolve(_stored(variant) | changes)
    options.given = sorted({*variant["given"], *changes})
    return options


def left_open(variant: Mapping[str, Any]) -> dict[str, str]:
    """The options of a stored run that its warm start was to choose, each as "auto".

    The variant holds the choice, which may differ from seed to seed, or until then the default.
    """
    values = _stored(variant)
    is_ours = {"given", "scheduler_k"} <= variant.keys() and values["method"] in METHODS
    chooses_k = is_ours and Options(**values, given=variant["given"]).chooses_k
    return variant.get("meta_replaced_defaults", {}) | (
        {"scheduler_k": "auto"} if chooses_k else {}
    )


def _stored(variant: Mapping[str, Any]) -> dict[str, Any]:
    """A run that was stored before an option existed had that option's general default."""
    return {name: variant.get(name, declared.default) for name, declared in DECLARATIONS.items()}


def _is_for_learning(name: str) -> bool:
    playing = DECLARATIONS[name].group in ("task", "run", "sampling")
    return not playing or name in ("init_from", "init_levels", "checkpoint")


def _declaration(name: str) -> Any:
    if name not in DECLARATIONS:
        advice = did_you_mean(name, DECLARATIONS, "See hgail train --help.")
        raise InputError(f"There is no option {name}. {advice}")
    return DECLARATIONS[name]


def _one_each(name: str, values: list[Any], count: int, noun: str) -> list[Any]:
    if len(values) not in (1, count):
        raise InputError(
            f"--{name} has {len(values)} values, but there {'is' if count == 1 else 'are'} "
            f"{count} {noun}{'s' * (count > 1)}. Give one value for all, or one for each."
        )
    return values if len(values) == count else values * count


def _fill_in(options: Options) -> None:
    """Set the defaults that follow from other options."""
    if "n_envs" not in options.given:
        options.n_envs = min(options.n_envs, options.batch_size)
    if "batch_size" not in options.given:  # Many environments still each need a stretch of steps.
        options.batch_size = max(options.batch_size, 32 * options.n_envs)
    if options.bc_epochs is None and options.critic_input == "states":
        options.bc_epochs = 0
    uncloned = METHODS[options.method].imitates and options.bc_epochs == 0
    if uncloned and "sharpening" not in options.given:
        options.sharpening = [0.03] + [0.3] * (options.n_levels - 1)
    if options.init_log_std is None:
        options.init_log_std = -1.0 if options.clones else -0.5
    if options.gradient_penalty is None:
        options.gradient_penalty = 1.0 if options.critic_loss == "logistic" else 10.0
    options.pretrain_itr = _pretraining_length(options)
    if options.warmup_itr is None and options.init_from and _fine_tunes(options):
        options.warmup_itr = min(10, (options.n_itr + 1) // 2)
    if options.warmup_itr is None:
        options.warmup_itr = min(10, options.n_itr // 5) if options.clones else 0
    options.expert_filepath = [_absolute_if_found(path) for path in options.expert_filepath]
    options.init_from = options.init_from and _absolute_if_found(options.init_from)


def _pretraining_length(o: Options) -> int:
    if o.init_from or not METHODS[o.method].pretrains:
        return 0
    if o.pretrain_itr is not None:
        return o.pretrain_itr
    if o.start_itr[-1] > o.start_itr[0]:  # The user has set out the stages.
        return o.start_itr[-1]
    return min(10, (min(o.n_itr, o.end_itr[-1] or o.n_itr) + 1) // 3)


def _fine_tunes(o: Options) -> bool:
    """Whether a loaded level goes on learning, or a discriminator has to be fitted."""
    only_frozen = o.init_levels and set(o.init_levels) <= set(o.freeze_levels)
    return METHODS[o.method].imitates or not only_frozen


def _absolute_if_found(name: str) -> str:
    path = Path(name).expanduser()
    return str(path.resolve()) if path.exists() else name


def _check_together(options: Options) -> None:
    for mistaken, message in _mistakes(options):
        if mistaken:
            raise InputError(message)


def _mistakes(o: Options) -> list[tuple[Any, str]]:
    windows = zip(o.start_itr, o.end_itr, strict=True)
    name = o.exp_name
    pretrained = [d for d, start in enumerate(o.start_itr[:-1]) if start < (o.pretrain_itr or 0)]
    return [
        (
            METHODS[o.method].layered and not 2 <= o.n_levels <= MOST_LEVELS,
            f"--scheduler_k makes {o.n_levels} levels, but {o.method} takes 2 to {MOST_LEVELS}.",
        ),
        (
            o.n_envs > o.batch_size,
            f"--n_envs is {o.n_envs}, more than the --batch_size of {o.batch_size}.",
        ),
        (
            any(end is not None and end < start for start, end in windows),
            f"--end_itr {o.end_itr} comes before --start_itr {o.start_itr}.",
        ),
        (
            any(depth >= o.n_levels for depth in o.freeze_levels),
            f"--freeze_levels is {o.freeze_levels}, but the levels are 0 to {o.n_levels - 1}.",
        ),
        (
            any(depth >= o.n_levels for depth in o.init_levels),
            f"--init_levels is {o.init_levels}, but the levels are 0 to {o.n_levels - 1}.",
        ),
        (
            o.init_levels and not (o.init_from and {0, *o.freeze_levels} <= set(o.init_levels)),
            "--init_levels selects levels of --init_from, among them 0 and every frozen one.",
        ),
        (
            not (o.init_from or o.clones) and set(o.freeze_levels) - set(pretrained),
            "--freeze_levels would leave a level at random weights. Load it with --init_from RUN.",
        ),
        (
            o.method == "bc" and o.bc_epochs == 0,
            "--method bc clones actions, so it can't take --bc_epochs 0 or --critic_input states.",
        ),
        (
            o.method == "bc" and o.init_from,
            "--init_from skips the cloning that --method bc consists of. Fine-tune with gail.",
        ),
        (
            o.checkpoint != "latest" and not o.init_from,
            "--checkpoint selects a checkpoint of --init_from, which was not given.",
        ),
        (
            name is not None and not Path(name).name.strip("."),
            f"--exp_name {name!r} is not a name for a folder.",
        ),
    ]
