"""The one nested state that training updates, and that a checkpoint holds."""

import itertools
from collections.abc import Sequence

from hgail.core import random
from hgail.core.kernel import blueprint
from hgail.data.tree import Tree
from hgail.errors import InputError
from hgail.hierarchy.level import Level
from hgail.policies.stack import Stack
from hgail.rewards.source import RewardSource


def initial_state(levels: Sequence[Level], normalizer: Tree, seed: int) -> Tree:
    sources = shared_sources(levels)
    return {
        "itr": 0,  # The iterations done.
        "schedule_start": 0,  # Step sizes decay from here: 0, or where a finished run was extended.
        "normalizer": normalizer,
        "levels": [lv.init(random.generator(seed, "init", lv.depth), normalizer) for lv in levels],
        "sources": {
            k: source.init(random.generator(seed, "init", k)) for k, source in sources.items()
        },
        "sampler": None,
        "labels": None,  # The demonstrations' latents, if the policies are kept near them.
        "rehearsal": None,  # Self-distillation data: steps of the pre-trained skills.
    }


def weights_of(state: Tree) -> Tree:
    """The part of the state that acts."""
    policies = [level["algo"]["policy"] for level in state["levels"]]
    return {"normalizer": state["normalizer"], "policies": policies, "base": state.get("base")}


def with_weights(state: Tree, weights: Tree) -> Tree:
    moved = {"normalizer": weights["normalizer"], "base": weights["base"]}
    return with_policies(state, weights["policies"]) | moved


def with_policies(state: Tree, policies: Sequence[Tree]) -> Tree:
    pairs = zip(state["levels"], policies, strict=True)
    return state | {"levels": [old | {"algo": old["algo"] | {"policy": new}} for old, new in pairs]}


def stack_of(levels: Sequence[Level]) -> Stack:
    return Stack(tuple(level.algo.policy for level in levels))


def shared_sources(levels: Sequence[Level]) -> dict[str, RewardSource]:
    """The sources whose rewards any of `levels` receives."""
    handlers = [level.reward_handler for level in levels]
    return {name: h.sources[name] for h in handlers for name in h.terms if name != "recognition"}


def check_levels(levels: Sequence[Level]) -> None:
    """Refuse a stack, built or altered by hand, whose parts do not meet."""
    if [level.depth for level in levels] != list(range(len(levels))) or not levels:
        found = [level.depth for level in levels]
        raise InputError(f"The levels' depths are {found}, but must count up from 0.")
    for lower, upper in itertools.pairwise(levels):
        if lower.algo.policy.latent_sampler is not upper.algo.policy:
            raise InputError(
                f"The latent sampler of level {lower.depth}'s policy is not level {upper.depth}'s "
                f"policy. Set levels[{lower.depth}].algo.policy.latent_sampler to it."
            )
    if len(stack_of(levels).samplers) == len(levels) and not hasattr(
        levels[-1].algo.policy.latent_sampler, "prior"
    ):
        raise InputError("The top level's latent is chosen by a policy, which has no level.")
    owners: dict[str, RewardSource] = {}
    for level in levels:
        handler = level.reward_handler
        for name in handler.terms:
            source = level.recognition_model if name == "recognition" else handler.sources.get(name)
            if source is None:
                raise InputError(f"Level {level.depth} weights the reward {name!r}, but has none.")
            if name != "recognition" and owners.setdefault(name, source) is not source:
                raise InputError(f"Two levels have different reward sources, both named {name!r}.")


def altered_by_hand(levels: Sequence[Level], built: Sequence[Level]) -> str | None:
    """What differs from `built`: the "policies", only other parts of the "levels", or nothing."""
    if blueprint(stack_of(levels)) != blueprint(stack_of(built)):
        return "policies"
    return "levels" if blueprint(list(levels)) != blueprint(list(built)) else None


def with_iteration_limit(state: Tree, n_itr: int) -> Tree:
    """The state of a run of `n_itr` iterations. The schedules of a finished run start again."""
    if n_itr == state["n_itr"]:
        return state
    finished = state["stopped"] or state["itr"] >= state["n_itr"]
    restart = state["itr"] if finished else state["schedule_start"]
    return state | {"n_itr": n_itr, "stopped": None, "schedule_start": restart}
