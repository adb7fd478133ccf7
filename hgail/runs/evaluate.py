"""Playing a trained agent: to measure its return, or to record its episodes."""

import math
import os
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from hgail.core.batch import Batch
from hgail.core.program import to_tensors
from hgail.data.demonstrations import Demonstrations
from hgail.data.tree import concatenate, take
from hgail.envs.environment import Environment, make_env
from hgail.envs.goal import without_unseen_goals
from hgail.envs.recipe import LAST_RESORT_LIMIT
from hgail.errors import InputError, require_whole
from hgail.hierarchy.statistics import info_statistics
from hgail.options.options import DECLARATIONS
from hgail.options.resolution import restored
from hgail.policies.stack import ActOptions, Stack
from hgail.runs.agent import Agent, load
from hgail.runs.folder import Run
from hgail.runs.task import environment_of, require_same_spaces
from hgail.sampling.episodes import endless_batches, first_episode_stats, quotas, whole_episodes
from hgail.sampling.factory import make_sampler

MOST_EPISODES = 10_000_000


class Player:
    """A run's agent, in the environment that it is to play in.

    `env` is another environment with the same spaces, or the run's own if that has no name.
    `env_kwargs` are merged over the run's. Actions are the likeliest, unless `stochastic`.
    """

    def __init__(
        self,
        run: str | os.PathLike[str],
        seed: int = 0,
        *,
        stochastic: bool = False,
        env: Any = None,
        env_kwargs: Mapping[str, Any] | None = None,
        checkpoint: str | int = "latest",
    ) -> None:
        require_whole("--seed", seed, 0, 2**63)
        self.env, self.agent = environment_for(run, env, env_kwargs), load(run, seed, checkpoint)
        self.seed, self.manner = seed, ActOptions(not stochastic)


def evaluate(
    run: str | os.PathLike[str], n_traj: int | None = None, seed: int = 0, **playing: Any
) -> dict[str, float]:
    """`episodes`, `mean_return`, `std_return`, `mean_length`, and what the environment reports.

    `playing` may hold `stochastic`, `env`, `env_kwargs` and `checkpoint`, as for a `Player`.
    """
    player = Player(run, seed, **playing)
    n_traj = player.env.hook("evaluation_episodes", 20) if n_traj is None else n_traj
    return measure(player.agent, player.env, n_traj, seed, player.manner)


def collect(
    run: str | os.PathLike[str], n_traj: int = 20, seed: int = 0, **playing: Any
) -> Demonstrations:
    """A run's episodes, with the actions as the environment got them. Arguments as `evaluate`."""
    player = Player(run, seed, **playing)
    return Demonstrations.from_episodes(
        {
            "observations": concatenate(
                [e.observations, take(e.next_observations, slice(-1, None))]
            ),
            "actions": e.applied_actions,
            "rewards": e.rewards,
            "terminal": e.terminated[-1],
        }
        for e in play(player.agent, player.env, n_traj, seed, player.manner)
    )


def measure(
    agent: Agent, env: Environment, episodes: int, seed: int, manner: ActOptions | None = None
) -> dict[str, float]:
    with _batches(agent, env, episodes, seed, manner) as (batches, wanted):
        endings = first_episode_stats(batches, wanted)
    return {
        "episodes": len(endings.returns),
        "mean_return": float(endings.returns.mean()),
        "std_return": float(endings.returns.std()),
        "mean_length": float(endings.lengths.mean()),
    } | info_statistics(endings, env.hook("summarize"))


def play(
    agent: Agent, env: Environment, episodes: int, seed: int, manner: ActOptions | None = None
) -> list[Batch]:
    """Whole episodes, each as NumPy arrays `[steps, ...]`. The default manner is deterministic."""
    with _batches(agent, env, episodes, seed, manner) as (batches, wanted):
        return [episode for _, episode in whole_episodes(batches, wanted)]


def environment_for(
    run: str | os.PathLike[str], env: Any = None, env_kwargs: Mapping[str, Any] | None = None
) -> Environment:
    """The run's environment with `env_kwargs` merged over its own, or another that fits the run."""
    opened = Run.open(run)
    stored = opened.variant
    inherited = stored["env_kwargs"] if env is None or _is_own(env, stored) else {}
    changes: dict[str, Any] = {"env_kwargs": {**inherited, **(env_kwargs or {})}}
    if isinstance(env, Environment):
        env = make_env(env, env_kwargs)
    if env is not None or env_kwargs:
        changes["vectorize"] = "auto"
    environment = environment_of(restored(stored, **changes), env)
    if environment is None:
        raise InputError(
            f"{opened} does not name an environment that can be made again. Give --env, or in "
            "Python env=."
        )
    environment = without_unseen_goals(environment, opened.spec.observation_space)
    require_same_spaces(environment.env_spec, environment.name, opened.spec, str(opened))
    return environment.for_evaluation(env_kwargs)


def _is_own(env: Any, variant: Mapping[str, Any]) -> bool:
    """Whether `env` is the id, class or function that a run was trained with."""
    if isinstance(env, str):
        return DECLARATIONS["env"].check("env", env) == variant["env"]
    name = (variant["meta_env_name"] or "").rpartition(":")[2]
    return getattr(env, "__name__", None) == name


@contextmanager
def _batches(
    agent: Agent, env: Environment, episodes: int, seed: int, manner: ActOptions | None
) -> Iterator[tuple[Iterator[Batch], np.ndarray]]:
    require_whole("--n_traj", episodes, 1, MOST_EPISODES)
    horizon = env.env_spec.horizon or LAST_RESORT_LIMIT
    env = env if env.env_spec.horizon else make_env(env, max_path_length=horizon)
    most_slots, longest = (512, 100) if env.compiled else (20, 25)
    rounds = math.ceil(episodes / most_slots)
    slots = math.ceil(episodes / rounds)  # The fewest that do it in those rounds.
    lowest, *upper = agent.stack.policies  # Actions are kept inside this environment's bounds.
    stack = Stack((replace(lowest, spec=env.env_spec), *upper))
    sampler = make_sampler(env, stack, slots, min(horizon, longest), manner or ActOptions(True))
    with closing(sampler):
        weights = to_tensors(agent.weights)
        yield endless_batches(sampler, weights, seed, "evaluation"), quotas(episodes, slots)
