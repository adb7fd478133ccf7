"""Decides all that depends on the data, once. Nothing later changes an option."""

import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from hgail.options.options import Options
from hgail.runs.defaults import (
    check_policy_flags,
    graph_batch_defaults,
    graph_cloning_defaults,
    policy_defaults,
)
from hgail.runs.display import WarmStartDisplay, say
from hgail.runs.task import Task

if TYPE_CHECKING:
    from hgail.hierarchy.level import Level
    from hgail.skills.discovery import Discovery


@dataclass(frozen=True)
class Skills:
    """What skill discovery found for each latent, lowest first, and how long it took."""

    latents: "list[Discovery]"
    seconds: float


def choose_defaults(options: Options, task: Task, chooses_policy: bool = True) -> dict[str, Any]:
    """Set the options that follow from the task. Returns the defaults that they replace."""
    check_policy_flags(options, task.spec)
    choices = [
        graph_batch_defaults(options, task.env),
        graph_cloning_defaults(options, task.demonstrations),
    ]
    if chooses_policy:
        choices.append(policy_defaults(options, task.spec, task.demonstrations))
    replaced: dict[str, Any] = {}
    for values, reason in choices:
        replaced |= options.replace_defaults(values)
        if reason:
            say(f"chose {reason}", options.quiet)
    return replaced


def discover_skills(
    options: Options, task: Task, levels: "Sequence[Level] | None" = None, starts: bool = True
) -> Skills | None:
    """Find the demonstrated skills, if the run clones them, and choose when they can end.

    This is the first step to import TensorFlow, and the first to take long. So the parts are made
    here once beforehand, which refuses a wrong one and shows which latents there are.
    """
    from hgail.core.backend import on_device, use_threads
    from hgail.hierarchy.build import build_hierarchy
    from hgail.hierarchy.state import check_levels, stack_of
    from hgail.runs.callbacks import build_callbacks
    from hgail.skills.labels import DemonstratedSteps, find_skills

    options.replace_defaults({"threads": use_threads(options.threads)})
    if not (starts and options.clones):
        return None
    started, demos = time.perf_counter(), task.demonstrations
    trial = levels or build_hierarchy(options, task.env or task.spec, demonstrations=demos)
    check_levels(trial)
    build_callbacks(options, task.env)

    shown = DemonstratedSteps.of(task.expert(options))
    say(f"warm start on {len(shown.steps):,} demonstrated steps", options.quiet)
    with on_device(options.device), closing(WarmStartDisplay(options.quiet)) as display:
        found = find_skills(
            stack_of(trial), shown, options.skill_starts, options.seed, display.show
        )
    if options.chooses_k and levels is None and found[0].state_dependent_termination:
        # A skill that ends on arriving somewhere would otherwise wait there for the next decision.
        say("  termination depends on the state, so --scheduler_k is 1", options.quiet)
        options.replace_defaults({"scheduler_k": [1]})
    return Skills(found, time.perf_counter() - started)
