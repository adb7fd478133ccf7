"""The defaults that follow from the task: the chunk, the head, the network and the batch."""

import math
from contextlib import closing
from typing import Any

import numpy as np
from gymnasium import spaces

from hgail.data import motion
from hgail.data.demonstrations import Demonstrations
from hgail.data.masks import has_mask
from hgail.data.spaces import varies_in_size, zeros
from hgail.data.spec import EnvSpec
from hgail.data.tree import Tree, named_leaves, take
from hgail.envs.environment import Environment
from hgail.errors import InputError
from hgail.options.options import Options
from hgail.runs.folder import Run

MOST_DEFAULT_EDGES = 2**19  # In a batch. An update holds about 4 kB of messages for each.
MANY_EDGES, FEW_PASSES = 256, 10  # Cloning's usual 5,000 minibatches of larger graphs take hours.


def check_policy_flags(options: Options, spec: EnvSpec) -> None:
    """Refuse a head or a chunk that was asked for, and can't serve this run."""
    if options.policy_head == "gaussian" and not isinstance(spec.action_space, spaces.Box):
        _refuse(options, f"the actions are {spec.action_space}, and not a Box")
    if options.has_base_policy and not options.init_from and (obstacle := _obstacle(options, spec)):
        _refuse(options, obstacle)


def policy_defaults(
    options: Options, spec: EnvSpec, demos: Demonstrations | None
) -> tuple[dict[str, Any], str]:
    """The values of the options that the user left open, and a sentence that gives the reason."""
    if options.init_from:  # It has given the options that shape its policies.
        if not options.has_base_policy:
            return {}, ""
        source = Run.open(options.init_from).options
        has_phases = source.n_levels > 1 and not any(source.recognition_scale)
        return _residual_defaults(options, options.action_chunk or 1, has_phases), ""
    if _obstacle(options, spec):
        return {"action_chunk": 1}, ""
    assert demos is not None
    observations, actions, steps = take(
        (demos.observations, demos.actions, demos.steps), slice(motion.MOST_ROWS)
    )
    columns = motion.as_columns(spec.observation_space, observations)
    errors = motion.action_errors(columns, actions.reshape(len(steps), -1), steps)
    suits, reason = _suits_chunks(errors, columns, steps)

    covering = 1 << (2 * errors.correlation_time - 1).bit_length()  # Twice that, or a little more.
    chunk = options.action_chunk or (max(4, covering) if suits else 1)
    head = options.policy_head
    head = head if head != "auto" else "flow" if suits else "gaussian"
    values: dict[str, Any] = {"action_chunk": chunk, "policy_head": head}
    if head == "gaussian" and chunk == 1:
        small = "single actions from a small Gaussian policy"
        return values, small if suits else f"{small}, since {reason}"
    width = 128 if demos.n_steps < 1000 else 256 if demos.n_steps < 200_000 else 512
    sized = {"policy_hidden": [width] * 3, "bc_learning_rate": 2e-3, "init_log_std": -3.0}
    if "scheduler_k" not in options.given:  # A skill can change only where a chunk starts.
        sized["scheduler_k"] = [2 * -(-chunk // 2)]
    values |= {name: value for name, value in sized.items() if name not in options.given}
    values |= _residual_defaults(options, chunk, errors.share < motion.LEAST_HIDDEN)
    hidden = " ".join(map(str, values.get("policy_hidden", options.policy_hidden)))
    flags = f"--action_chunk {chunk} --policy_head {head} --policy_hidden {hidden}"
    return values, f"{flags}, since {reason}" if suits else flags


def _residual_defaults(options: Options, chunk: int, has_phases: bool) -> dict[str, Any]:
    """A residual decides once in a chunk, so it has few rows, and each must teach it more."""
    if not any(options.critic_scale):
        return {}
    each = {"trpo_step_size": 0.04, "gae_lambda": 0.7}
    if has_phases and options.n_levels > 1:  # It would be a reward for staying in a phase.
        each["recognition_scale"] = 0.0
    values = {name: [value] * options.n_levels for name, value in each.items()} | {
        "batch_size": max(min(1024 * math.ceil(chunk / 2), 4096), options.batch_size),
        "discount": 0.97,
        "trpo_schedule": "linear",
        "cg_iterations": 20,
        "cg_damping": 0.01,
        "fisher_stride": 1,
        "baseline_steps": 100,
        "bc_weight": 0.05,
        "critic_steps": 60,
        "warmup_itr": min(3, options.warmup_itr or 0),
    }
    values |= {"gradient_penalty": 0.3} if options.critic_loss == "logistic" else {}
    return {name: value for name, value in values.items() if name not in options.given}


def _suits_chunks(
    errors: motion.Errors, columns: np.ndarray, steps: np.ndarray
) -> tuple[bool, str]:
    """Whether the demonstrations call for chunks and a flow, and the reason."""
    if not columns.size:
        return False, "the observations hold no vector to judge the demonstrator by"
    if errors.share <= 0.005 or errors.ambiguity <= 0.002:
        return False, "the demonstrations are clean"
    if errors.share >= 0.75:  # That is for skills to explain.
        return False, "the demonstrator acts on something that is not observed"
    if not motion.is_slow(columns, steps):  # Chunks would delay the reactions that a gait needs.
        return False, "the observations change quickly"
    if errors.correlation_time > 1:
        return True, f"the demonstrator's deviations last for {errors.correlation_time} steps"
    if columns.shape[1] >= 16:
        return True, f"the actions are noisy, and the observations have {columns.shape[1]} columns"
    return False, "the task is small, and the demonstrator's deviations do not last"


def _obstacle(options: Options, spec: EnvSpec) -> str | None:
    """Why level 0 can't have a base policy, if it can't."""
    actions, observations = spec.action_space, spec.observation_space
    obstacles = {
        f"the actions are {actions}, and not a Box of real numbers": not (
            isinstance(actions, spaces.Box) and actions.dtype.kind == "f"
        ),
        "the observations vary in size or hold an action mask": (
            varies_in_size(observations) or has_mask(observations)
        ),
        "it is cloned from demonstrated actions, and this run clones none": not options.clones,
        "--demo_subsample drops the steps that follow one another": options.demo_subsample > 1,
        "level 0 has a --memory_size": options.memory_size[0],
        "level 0 has a --policy of its own": options.policy[0] != "auto",
    }
    return next((reason for reason, applies in obstacles.items() if applies), None)


def _refuse(options: Options, reason: str) -> None:
    chunked = (options.action_chunk or 1) > 1
    flag = (
        f"--action_chunk {options.action_chunk}"
        if chunked
        else f"--policy_head {options.policy_head}"
    )
    raise InputError(f"{flag} is not possible, because {reason}. Leave that flag out.")


def graph_batch_defaults(options: Options, env: Environment | None) -> tuple[dict[str, Any], str]:
    """A smaller batch, and fewer environments if need be, where graphs would not fit in memory."""
    if "batch_size" in options.given or not options.n_itr or env is None or env.task:
        return {}, ""
    if not _count_edges(zeros(env.observation_space)):
        return {}, ""
    with closing(env.vector(1)) as one:
        edges = max(_count_edges(one.reset([seed])) for seed in range(16))
    steps = max(1, MOST_DEFAULT_EDGES // edges)
    if steps >= options.batch_size:
        return {}, ""
    n_envs = options.n_envs if "n_envs" in options.given else min(options.n_envs, steps)
    batch_size = max(1, steps // n_envs) * n_envs
    reason = f"--batch_size {batch_size}, since graphs have up to {edges:,} edges"
    return {"n_envs": n_envs, "batch_size": batch_size}, reason


def graph_cloning_defaults(
    options: Options, demos: Demonstrations | None
) -> tuple[dict[str, Any], str]:
    """Fewer steps of cloning, where each is slow because the demonstrations hold large graphs."""
    if not (options.clones and options.bc_epochs is None and demos):
        return {}, ""
    edges = _count_edges(take(demos.observations, slice(1)))
    if edges <= MANY_EDGES:
        return {}, ""
    reason = f"--bc_epochs {FEW_PASSES}, since demonstrated graphs have up to {edges:,} edges"
    return {"bc_epochs": FEW_PASSES}, reason


def _count_edges(observation: Tree) -> int:
    """Padding counts too."""
    arrays = named_leaves(observation).items()
    return sum(ends.size // 2 for name, ends in arrays if name.endswith("edges/items/ends"))
