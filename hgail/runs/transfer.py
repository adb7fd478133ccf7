"""`--init_from`: starting from another run's policies."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from hgail.data.tree import Tree, map_tree
from hgail.errors import InputError
from hgail.options.methods import METHODS
from hgail.options.options import DECLARATIONS, Options
from hgail.runs.checkpoints import Checkpoints, read_for_use
from hgail.runs.display import say
from hgail.runs.folder import Run
from hgail.runs.task import Task, require_same_spaces
from hgail.runs.trust import require_trust

_SHAPE_OF_POLICIES = (
    *("policy_hidden", "policy_head", "action_chunk", "encoder"),
    *("scheduler_k", "scheduler", "env_H"),
)
_SHAPE_OF_LEVELS = ("latent_dim", "latent_type", "memory_size", "policy")
_TASK = ("env", "env_kwargs", "env_wrapper")


class _Latent(NamedTuple):
    kind: str
    size: int


def with_inherited(given: Mapping[str, Any], has_demonstrations: bool) -> dict[str, Any]:
    """`given`, over the options that shape the policies of the run that it starts from."""
    if not given.get("init_from"):
        return dict(given)
    run = Run.open(given["init_from"])
    source = run.options
    inherited = {name: getattr(source, name) for name in _SHAPE_OF_POLICIES}
    method = DECLARATIONS["method"].check("method", given.get("method")) or _nearest_method(
        source, has_demonstrations
    )
    intervals = DECLARATIONS["scheduler_k"].check(
        "scheduler_k", given.get("scheduler_k", source.scheduler_k)
    )
    if len(intervals) != len(source.scheduler):
        del inherited["scheduler"]
    depth = 1 + len(intervals) * METHODS[method].layered
    for name in _SHAPE_OF_LEVELS:
        values = getattr(source, name)
        inherited[name] = (values + values[-1:] * depth)[:depth]
    frozen = DECLARATIONS["freeze_levels"].check("freeze_levels", given.get("freeze_levels", []))
    if frozen and not METHODS[method].imitates and _is_new_task(given, source):
        # A manager that has settled on the old goal would never try the way to another.
        inherited["init_levels"] = list(range(min(max(frozen) + 1, depth)))
    trusts = DECLARATIONS["trust_code"].check("trust_code", given.get("trust_code", False))
    require_trust(run, inherited.keys() - given.keys(), trusts)
    return inherited | dict(given) | {"method": method}


def check_source(options: Options, task: Task, levels: Sequence[Any], fresh: Tree) -> None:
    """Refuse a run that can't be started from, before any work, and say what is taken from it."""
    assert options.init_from
    source = Run.open(options.init_from)
    name = task.env.name if task.env else "The demonstration set"
    require_same_spaces(task.spec, name, source.spec, str(source))
    pairs = zip(
        inherited_weights(options, levels, fresh)["policies"], fresh["policies"], strict=True
    )
    fates = [
        f"level {depth} {'starts anew' if taken is own else 'is loaded'}"
        for depth, (taken, own) in enumerate(pairs)
    ]
    number = Checkpoints(source.path).number(options.checkpoint)
    say(f"from {source}, checkpoint {number}: {', '.join(fates)}", options.quiet)


def inherited_weights(options: Options, levels: Sequence[Any], fresh: Tree) -> Tree:
    """The source's normaliser, and its policy on each level where that can take `fresh`'s place.

    Level 0, the frozen levels and `--init_levels` must fit. Another that does not starts anew.
    """
    from hgail.policies.greedy import without_epsilon  # It loads TensorFlow.

    assert options.init_from
    source = Run.open(options.init_from)
    stored = read_for_use(source, options.checkpoint)
    policies = list(fresh["policies"])
    for depth in options.init_levels or range(len(policies)):
        taken = None
        if depth < len(stored["levels"]):
            theirs = stored["levels"][depth]["algo"]["policy"]
            greedy = getattr(levels[depth].algo, "acts_greedily", False)
            if depth not in options.freeze_levels and not greedy:
                theirs = without_epsilon(
                    theirs
                )  # Its algo samples from the distribution it trains.
            taken = _under_new_latent(theirs, depth, source.options, options)
        if taken is not None and _shapes(without_epsilon(taken)) == _shapes(policies[depth]):
            policies[depth] = taken
        elif depth in (0, *options.freeze_levels, *options.init_levels):
            raise InputError(
                f"Level {depth} of {source} is missing, or has another latent or network. Leave "
                "out --method and the flags that shape policies, and they are taken from that run."
            )
    if _base_shape(options) != _base_shape(source.options):
        raise InputError(
            f"{source} has another --action_chunk, --policy_head or --policy_hidden. Leave those "
            "flags out, and they are taken from that run."
        )
    if base := stored.get("base"):
        base |= {"network": _under_new_latent(base["network"], 0, source.options, options)}
    return {"normalizer": stored["normalizer"], "policies": policies, "base": base}


def _base_shape(o: Options) -> tuple | None:
    if not o.has_base_policy:
        return None
    return o.action_chunk or 1, o.policy_head == "flow", o.policy_hidden


def _under_new_latent(weights: Tree, depth: int, source: Options, target: Options) -> Tree:
    """A policy that acts as it did, though it gains a latent or loses a style. None if it can't.

    It ignores a new latent at first. Without its style, it keeps to the one that `predict` takes.
    """
    old, new = _latent(source, depth), _latent(target, depth)
    if depth and _latent(source, depth - 1) != _latent(target, depth - 1):
        return None
    if old == new:
        return weights
    if "layers" not in weights:  # A policy of the user's own.
        return None
    first, *others = weights["layers"]
    w, b = first["w"], first["b"]
    end = len(w) - (source.latent_dim[depth - 1] if depth else 0)  # Its previous choice is last.
    if new and not old:
        w = np.insert(w, [end] * new.size, 0.0, axis=0)
    elif old and not new and depth == source.n_levels - 1:
        start = end - old.size
        b = b + w[start] * (old.kind == "categorical")
        w = np.delete(w, slice(start, end), axis=0)
    else:
        return None
    return weights | {"layers": [{"w": w, "b": b}, *others]}


def _latent(options: Options, depth: int) -> _Latent | None:
    """The latent that a level is given."""
    row = METHODS[options.method]
    if (depth == options.n_levels - 1 and not row.styled) or (depth == 0 and row.guided):
        return None
    return _Latent(options.latent_type[depth], options.latent_dim[depth])


def _is_new_task(given: Mapping[str, Any], source: Options) -> bool:
    """An environment with no name can't be known to be the same."""
    return not source.env or any(
        DECLARATIONS[name].check(name, given.get(name, DECLARATIONS[name].default))
        != getattr(source, name)
        for name in _TASK
    )


def _nearest_method(source: Options, has_demonstrations: bool) -> str:
    """The default method whose level 0 has a latent if the source's had one."""
    row = METHODS[source.method]
    if row.guided:
        return source.method
    if not (row.layered or row.styled):
        return "gail" if has_demonstrations else "trpo"
    if has_demonstrations:
        return "hgail" if row.layered else "infogail"
    return "hrl"


def _shapes(weights: Tree) -> Tree:
    return map_tree(lambda array: list(array.shape), weights)
