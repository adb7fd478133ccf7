"""The state that a run starts from: new, inherited, warm-started or read from a checkpoint."""

from collections.abc import Sequence
from contextlib import closing

import numpy as np

from hgail.core import random
from hgail.core.batch import Expert, Latent
from hgail.core.normalizer import init_normalizer, with_noise_floor
from hgail.core.program import to_tensors
from hgail.data.tree import Tree
from hgail.hierarchy.expert import as_expert, with_labels
from hgail.hierarchy.level import Level
from hgail.hierarchy.state import initial_state, weights_of, with_weights
from hgail.options.options import Options
from hgail.policies.residual import with_log_std
from hgail.policies.stack import Stack
from hgail.runs.checkpoints import like
from hgail.runs.display import CloningDisplay, say
from hgail.runs.folder import Run
from hgail.runs.task import Task, learns_from_demonstrations
from hgail.runs.transfer import inherited_weights
from hgail.sampling.sampler import Sampler
from hgail.skills.discovery import Discovery
from hgail.skills.labels import Demonstrated, describe, find_skills
from hgail.skills.warm_start import expert_weight, labels_under, warm_start


def fresh_state(options: Options, task: Task, levels: Sequence[Level]) -> Tree:
    """Random weights, and the counters that the logs need."""
    demos = task.demonstrations if learns_from_demonstrations(options) else None
    normalizer = init_normalizer(task.spec, demos, options.demo_subsample)
    if demos and options.has_base_policy:
        normalizer = with_noise_floor(normalizer, task.spec.observation_space, demos)
    counters = {"env_steps": 0, "seconds": 0.0, "episodes": None, "stopped": None}
    return initial_state(levels, normalizer, options.seed) | counters | {"n_itr": options.n_itr}


def expert_of(options: Options, task: Task) -> Expert | None:
    if task.demonstrations is None:
        return None
    certain = options.demo_endings == "terminal"
    return as_expert(task.demonstrations, task.spec, options.demo_subsample, certain)


def inherited(options: Options, stack: Stack, state: Tree, expert: Expert | None) -> Tree:
    """The state with the policies of `--init_from`, and the labels that they give the expert."""
    weights = inherited_weights(options, weights_of(state))
    if stack.base and "init_log_std" in options.given:
        weights["policies"][0] = with_log_std(weights["policies"][0], options.init_log_std)
    state = with_weights(state, weights)
    if expert and expert.batch.actions is not None and options.bc_epochs != 0:
        inferred = labels_under(stack, weights, expert, options.seed)
        state["labels"] = [x._asdict() for x in inferred]
    return state


def skills_of(options: Options, stack: Stack, expert: Expert) -> list[Discovery]:
    say(f"warm start on {expert.has_next.shape[0]:,} demonstrated steps", options.quiet)
    return find_skills(stack, Demonstrated.of(expert), options.skill_starts, options.seed)


def cloned(
    options: Options, stack: Stack, state: Tree, expert: Expert, found: list[Discovery], run: Run
) -> Tree:
    """The state with every level cloned on the skills that were `found`."""
    with closing(CloningDisplay(options.quiet)) as display:
        weights, labels, findings = warm_start(
            stack, weights_of(state), expert, found, options, display.show
        )
    if "held_out_loss" in findings:
        losses = (
            "{training_loss:.3g} on training episodes, and {held_out_loss:.3g} on held-out ones"
        )
        say(f"  the cloning loss is {losses.format(**findings)}", options.quiet)
    for j, summary in enumerate(findings["latents"]):
        say(f"  latent_{j}: {describe(summary)}", options.quiet)
    run.write_variant(run.variant | {"meta_warm_start": findings})
    return with_weights(state, weights) | {
        "labels": [x._asdict() for x in labels],
        "expert_weight": expert_weight(findings),
    }


def lasting(state: Tree, n_itr: int) -> Tree:
    """The state of a run of `n_itr` iterations. Schedules that had run out start again."""
    if n_itr == state["n_itr"]:
        return state
    restart = state["itr"] if state["itr"] >= state["n_itr"] else state["schedule_start"]
    return state | {"n_itr": n_itr, "stopped": None, "schedule_start": restart}


def labelled(expert: Expert | None, state: Tree) -> Expert | None:
    """The expert, with the latents that the warm start gave its steps."""
    if expert is None or state["labels"] is None:
        return expert
    latents = tuple(Latent(**label) for label in state["labels"])
    if state.get("base"):  # The base policy has cloned the actions, so the expert's residual is 0.
        zeros = to_tensors(np.zeros(expert.batch.actions.shape, np.float32))
        expert = expert._replace(batch=expert.batch._replace(actions=zeros))
    return with_labels(expert, latents, state.get("expert_weight", 1.0))


def with_episodes(state: Tree, sampler: Sampler, seed: int) -> Tree:
    """Episodes go on where the checkpoint holds them, and otherwise start, from unused seeds."""
    fresh = sampler.start(random.stream(seed, "episodes", state["itr"]))
    weights = to_tensors(weights_of(state))
    state = with_weights(state, weights)
    if state["sampler"] is None:
        return state | {"sampler": fresh, "episodes": None}
    return state | {"sampler": like(fresh, state["sampler"])}
