"""The state that a new run starts from: random, loaded from another run, or cloned."""

import time
from collections.abc import Sequence
from contextlib import closing
from typing import Any

from hgail.core.batch import Expert
from hgail.core.normalizer import init_normalizer, with_noise_floor
from hgail.data.tree import Tree
from hgail.hierarchy.level import Level
from hgail.hierarchy.state import initial_state, stack_of, weights_of, with_weights
from hgail.options.options import Options
from hgail.policies.residual import with_log_std
from hgail.policies.stack import Stack
from hgail.runs.display import WarmStartDisplay, say
from hgail.runs.prepare import Skills
from hgail.runs.task import Task, learns_from_demonstrations
from hgail.runs.transfer import inherited_weights
from hgail.skills.labels import describe
from hgail.skills.warm_start import infer_labels, warm_start


def random_state(options: Options, task: Task, levels: Sequence[Level]) -> Tree:
    """Random weights, and the counters that the logs need."""
    demos = task.demonstrations if learns_from_demonstrations(options) else None
    normalizer = init_normalizer(task.spec, demos, options.demo_subsample)
    if demos and options.has_base_policy:
        normalizer = with_noise_floor(normalizer, task.spec.observation_space, demos)
    counters = {"env_steps": 0, "seconds": 0.0, "episodes": None, "stopped": None}
    return initial_state(levels, normalizer, options.seed) | counters | {"n_itr": options.n_itr}


def inherit(options: Options, levels: Sequence[Level], state: Tree, expert: Expert | None) -> Tree:
    """The state with the policies of `--init_from`, and the labels that they give the expert."""
    weights, stack = inherited_weights(options, levels, weights_of(state)), stack_of(levels)
    if stack.base and "init_log_std" in options.given:
        weights["policies"][0] = with_log_std(weights["policies"][0], options.init_log_std)
    state = with_weights(state, weights)
    if expert and expert.batch.actions is not None and options.bc_epochs != 0:
        state["labels"] = [x._asdict() for x in infer_labels(stack, weights, expert, options.seed)]
    return state


def clone(
    options: Options, stack: Stack, state: Tree, expert: Expert, skills: Skills
) -> tuple[Tree, dict[str, Any]]:
    """The state with every level cloned on the `skills`, and the findings for variant.json."""
    started = time.perf_counter()
    with closing(WarmStartDisplay(options.quiet)) as display:
        weights, labels, findings = warm_start(
            stack, weights_of(state), expert, skills.latents, options, display.show
        )
    if "held_out_loss" in findings:
        say(
            f"  the cloning loss is {findings['training_loss']:.3g} on training episodes, and "
            f"{findings['held_out_loss']:.3g} on held-out ones",
            options.quiet,
        )
    for j, summary in enumerate(findings["latents"]):
        say(f"  latent_{j}: {describe(summary)}", options.quiet)
    hidden = any(one["skills"] > 1 and not one["phases"] for one in findings["latents"])
    return with_weights(state, weights) | {
        "labels": [x._asdict() for x in labels],
        # The discriminator sees no latent, so it would let hidden skills trade places.
        "expert_weight": options.bc_skill_factor if hidden else 1.0,
        "seconds": skills.seconds + time.perf_counter() - started,
    }, findings
