"""`--init_from`: starting from another run's policies."""

from collections.abc import Mapping
from typing import Any

from hgail.data.tree import Tree, map_tree
from hgail.errors import InputError
from hgail.options.methods import METHODS
from hgail.options.options import DECLARATIONS, Options
from hgail.runs.checkpoints import Checkpoints
from hgail.runs.folder import Run
from hgail.runs.task import Task, require_same_spaces

_SHAPE_OF_POLICIES = ("policy_hidden", "encoder", "scheduler_k", "scheduler", "env_H")
_SHAPE_OF_LEVELS = ("latent_dim", "latent_type", "memory_size")


def with_inherited(given: Mapping[str, Any], has_demonstrations: bool) -> dict[str, Any]:
    """`given`, over the options that shape the policies of the run that it starts from."""
    if not given.get("init_from"):
        return dict(given)
    source = Run.open(given["init_from"]).options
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
    return inherited | dict(given) | {"method": method}


def check_source(options: Options, task: Task, fresh: Tree) -> None:
    """Refuse a run that can't be started from, before any work."""
    assert options.init_from
    source = Run.open(options.init_from)
    name = task.env.name if task.env else "The demonstration set"
    require_same_spaces(task.spec, name, source.spec, str(source))
    inherited_weights(options, fresh)


def inherited_weights(options: Options, fresh: Tree) -> Tree:
    """The source's normaliser, and its policy on each level where that has the shape of `fresh`'s.

    Level 0 and the frozen levels must fit. Another that does not fit starts anew.
    """
    assert options.init_from
    stored = Checkpoints(Run.open(options.init_from).path).read(options.checkpoint)
    theirs = [level["algo"]["policy"] for level in stored["levels"]]
    policies = []
    for depth, own in enumerate(fresh["policies"]):
        fits = depth < len(theirs) and _shapes(theirs[depth]) == _shapes(own)
        if not fits and (depth == 0 or depth in options.freeze_levels):
            raise InputError(
                f"Level {depth} of {options.init_from} is missing or has another shape. Leave out "
                "the flags that change its latent or its networks, and they are taken from that run."
            )
        policies.append(theirs[depth] if fits else own)
    return {"normalizer": stored["normalizer"], "policies": policies}


def _nearest_method(source: Options, has_demonstrations: bool) -> str:
    """The default method whose level 0 has a latent if the source's had one."""
    row = METHODS[source.method]
    if not (row.layered or row.styled):
        return "gail" if has_demonstrations else "trpo"
    if has_demonstrations:
        return "hgail" if row.layered else "infogail"
    return "hrl"


def _shapes(weights: Tree) -> Tree:
    return map_tree(lambda array: list(array.shape), weights)
