"""A run's environment and demonstrations, made and checked before any long work. No TensorFlow."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from hgail.data.choices import Pointer, Subset
from hgail.data.demonstrations import Demonstrations
from hgail.data.loader import load_demonstrations
from hgail.data.space_fit import bounds, fit_to_spec, infer_spec
from hgail.data.spaces import map_space, zeros
from hgail.data.spec import EnvSpec
from hgail.data.tree import leaves
from hgail.envs.environment import Environment, make_env
from hgail.envs.goal import is_goal_conditioned, without_unseen_goals
from hgail.errors import InputError
from hgail.options.methods import METHODS
from hgail.options.options import Options, reading_options
from hgail.runs.folder import Run

MOST_BATCH_BYTES = 2 * 2**30


@dataclass(frozen=True)
class Task:
    env: Environment | None
    spec: EnvSpec
    demonstrations: Demonstrations | None  # Fitted to the spec, and cut to `max_demos`.
    digest: str | None  # Of the demonstrations as they were read.

    def expert(self, options: Options) -> Any:
        """The demonstrations as an `Expert`, if there are any. This imports TensorFlow."""
        from hgail.hierarchy.expert import as_expert

        certain, demos = options.demo_endings == "terminal", self.demonstrations
        return demos and as_expert(demos, self.spec, options.demo_subsample, certain)


def prepare_task(
    options: Options, env: Any = None, demonstrations: Demonstrations | None = None
) -> Task:
    """`env` and `demonstrations` are objects that stand in for the options that name them."""
    if demonstrations is None and options.expert_filepath:
        demonstrations = load_demonstrations(options.expert_filepath, **reading_options(options))
    environment = environment_of(options, env)
    uses_any = learns_from_demonstrations(options) or METHODS[options.method].guided
    if demonstrations is None and uses_any:
        demonstrations = supplied_by(environment, options.threads)
    if demonstrations is None and learns_from_demonstrations(options):
        needs = (
            f"--method {options.method}"
            if METHODS[options.method].imitates
            else "The discriminator"
        )
        raise InputError(f"{needs} learns from demonstrations. Give --expert_filepath.")

    if environment is not None:
        if seen := demonstrations or options.init_from:
            own = (
                Run.open(seen).spec.observation_space
                if isinstance(seen, str)
                else seen.observations
            )
            environment = without_unseen_goals(environment, own)
        spec = environment.env_spec
        _check_size(options, spec)
    elif demonstrations is None or not options.clones or options.n_itr:
        advice = ", or --n_itr 0 to learn from the demonstrations alone" * options.clones
        raise InputError(f"No environment was given. Give --env{advice}.")
    else:
        spec = infer_spec(demonstrations)
    if demonstrations is None:
        return Task(environment, spec, None, None)

    _check_content(options, demonstrations)
    digest = demonstrations.digest
    if options.init_from:
        demonstrations = in_columns_of(Run.open(options.init_from), demonstrations, options)
    kept = kept_episodes(demonstrations, options, environment)
    fitted = fit_demonstrations(kept, spec, options.demo_endings, environment)
    return Task(environment, spec, fitted, digest)


def kept_episodes(
    demos: Demonstrations, options: Options, env: Environment | None
) -> Demonstrations:
    """Split at the environment's time limit where the file marks none, and cut to `max_demos`."""
    demos = demos.split_at_time_limit((env.own_horizon or env.env_spec.horizon) if env else None)
    return demos.first(options.max_demos) if options.max_demos else demos


def require_seen_goals(levels: Any, task: Task) -> None:
    """Refuse levels that were built to observe goals which the demonstrations lack."""
    space: Any = levels[0].algo.policy.spec.observation_space if levels else None
    seen = task.spec.observation_space
    has_all = (
        isinstance(seen, spaces.Dict) and is_goal_conditioned(space) and set(space) <= set(seen)
    )
    if is_goal_conditioned(space) and not has_all and task.demonstrations:
        raise InputError(
            f"The levels observe {', '.join(space.keys())}, but {task.demonstrations.source} lacks "
            "some of those. Pass it to build_hierarchy too, as demonstrations=."
        )


def in_columns_of(run: Run, demos: Demonstrations, reading: Any) -> Demonstrations:
    """The demonstrations with their named columns in the order that `run` was trained on.

    Other names are refused, unless the options in `reading` chose the columns.
    """
    chosen = {"obs_columns", "action_columns"} & reading_options(reading).keys()
    observed, acted = run.variant.get("meta_columns", [None, None])
    return demos.with_columns(observed, acted, f"the run {run}", bool(chosen))


def environment_of(options: Options, env: Any = None) -> Environment | None:
    """The options' environment, or `env` with the options' arguments, wrappers and time limit."""
    if env is None:
        return make_env(options) if options.env else None
    if isinstance(env, Environment):  # It has its arguments and wrappers already.
        return make_env(env, max_path_length=options.max_path_length, vectorize=options.vectorize)
    settings = options.env_kwargs, options.env_wrapper, options.max_path_length, options.vectorize
    return make_env(env, *settings)


def supplied_by(env: Environment | None, threads: int | None) -> Demonstrations | None:
    """The demonstrations that an environment brings with it, if any."""
    if env is None or not callable(env.hook("demonstrations")):
        return None
    from hgail.core.backend import use_threads
    from hgail.core.kernel import forget_traces

    forget_traces()
    use_threads(threads)  # They may come from kernels, and the first of those fixes the number.
    return env.hook("demonstrations")()


def fit_demonstrations(
    demos: Demonstrations, spec: EnvSpec, endings: str, env: Environment | None
) -> Demonstrations:
    """An episode that reaches either time limit, the run's or the environment's, was truncated."""
    if env is None:
        return fit_to_spec(demos, spec, endings)
    fitted = fit_to_spec(demos, spec, endings, env_name=env.name)
    if env.own_horizon in (None, spec.horizon):
        return fitted
    by_own_limit = fit_to_spec(demos, replace(spec, horizon=env.own_horizon), endings).terminals
    assert fitted.terminals is not None and by_own_limit is not None
    return replace(fitted, terminals=fitted.terminals & by_own_limit)


def require_same_spaces(found: EnvSpec, found_in: str, wanted: EnvSpec, wanted_by: str) -> None:
    """A policy works wherever the spaces have its shapes and choices. Bounds may differ."""
    for name in ("observation_space", "action_space"):
        has, needs = getattr(found, name), getattr(wanted, name)
        if map_space(_form, has) != map_space(_form, needs):
            raise InputError(
                f"{found_in} has the {name.replace('_', ' ')} {has}, but {wanted_by} has {needs}."
                + _advice_on_inferred(found, wanted, wanted_by)
            )


def _advice_on_inferred(found: EnvSpec, wanted: EnvSpec, wanted_by: str) -> str:
    if found.inferred:
        return " With no environment, spaces are guessed from the demonstrations. Give --env."
    if wanted.inferred:
        return (
            f" {wanted_by} was trained with no environment, so its spaces were guessed from the "
            "demonstrations. Train it again with --env, which also works with --n_itr 0."
        )
    return ""


def _form(space: Space) -> Any:
    if isinstance(space, Pointer | Subset):  # No weights depend on the number of candidates.
        return type(space), space.over, space.over is None and isinstance(space, Subset) and space.n
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):  # Their dtype does not matter.
        return [np.asarray(limit).tolist() for limit in bounds(space)]
    return type(space) is spaces.MultiBinary, space.shape


def learns_from_demonstrations(options: Options) -> bool:
    return METHODS[options.method].imitates or any(options.critic_scale)


def _check_content(options: Options, demos: Demonstrations) -> None:
    if not learns_from_demonstrations(options):
        return
    if demos.actions is None and (options.critic_input != "states" or options.clones):
        raise InputError(
            f"{demos.source} has no actions. To imitate its observations alone, give "
            "--critic_input states, with no --bc_epochs."
        )
    no_pairs = demos.final_observations is None and demos.n_steps == demos.n_episodes
    if options.critic_input == "states" and no_pairs:
        raise InputError(
            f"--critic_input states needs pairs of observations, but each episode of "
            f"{demos.source} has only one."
        )


def _check_size(options: Options, spec: EnvSpec) -> None:
    observation = sum(array.size for array in leaves(zeros(spec.observation_space)))
    widest = max(observation, sum(options.policy_hidden) + 4 * max(options.memory_size))
    rows = max(options.batch_size, options.critic_replay)
    if 4 * rows * max(observation, widest // 2) > MOST_BATCH_BYTES:
        most = math.floor(MOST_BATCH_BYTES / 4 / max(observation, widest // 2))
        flag = "--batch_size" if rows == options.batch_size else "--critic_replay"
        raise InputError(
            f"{flag} is {rows:,}, but with observations of {observation:,} values and these "
            f"networks it can be at most {most:,}, which takes {MOST_BATCH_BYTES >> 30} GiB."
        )
