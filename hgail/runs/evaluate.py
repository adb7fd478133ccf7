"""Playing a trained agent: to measure its return, or to record its episodes."""

import math
import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from hgail.core.batch import Batch
from hgail.core.program import to_tensors
from hgail.data.demonstrations import Demonstrations
from hgail.data.tree import concatenate, take
from hgail.envs.environment import Environment, make_env
from hgail.envs.recipe import LAST_RESORT_LIMIT
from hgail.errors import require_whole
from hgail.hierarchy.statistics import info_statistics
from hgail.options.options import DECLARATIONS
from hgail.policies.stack import ActOptions, Stack
from hgail.runs.agent import Agent, agent_of
from hgail.runs.folder import Run
from hgail.runs.played_env import PlayedEnv
from hgail.runs.trust import POLICY_CODE
from hgail.sampling.episodes import endless_batches, first_episode_stats, quotas, whole_episodes
from hgail.sampling.factory import make_sampler
from hgail.sampling.sampler import Sampler
from hgail.sampling.vector import VectorSampler

MOST_EPISODES = 10_000_000


class Player:
    """A run's agent, in the environment that it is to play in.

    `env` is another environment with the same spaces, or the run's own if that has no name.
    `env_kwargs` are merged over the run's. By default it plays as `predict` does. If `stochastic`
    is True all is sampled, and if it is False only the style. `n_envs` replaces the run's own, as
    the most instances of the environment to step.
    """

    def __init__(
        self,
        run: str | os.PathLike[str],
        seed: int = 0,
        *,
        stochastic: bool | None = None,
        env: Any = None,
        env_kwargs: Mapping[str, Any] | None = None,
        checkpoint: str | int = "latest",
        n_envs: int | None = None,
        trust_code: bool = False,
    ) -> None:
        require_whole("--seed", seed, 0, 2**63)
        opened = Run.open(run)
        played = PlayedEnv(opened, env, env_kwargs)
        played.require_trust(trust_code, POLICY_CODE)
        self.env, self.agent = played.make(), agent_of(opened, played.variant, seed, checkpoint)
        if n_envs is not None:
            self.agent.n_envs = DECLARATIONS["n_envs"].check("n_envs", n_envs)
        self.seed, self.deterministic = seed, None if stochastic is None else not stochastic
        self.manner = self.agent.manner(self.deterministic)


def evaluate(
    run: str | os.PathLike[str], n_traj: int | None = None, seed: int = 0, **playing: Any
) -> dict[str, float]:
    """`episodes`, `mean_return`, `std_return`, `mean_length`, and what the environment reports.

    `playing` are the keyword arguments of a `Player`.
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
    agent: Agent,
    env: Environment,
    episodes: int,
    seed: int,
    manner: ActOptions | None = None,
    lender: VectorSampler | None = None,
) -> dict[str, float]:
    """The scores of `evaluate`. With a `lender`, its instances of `env` are reset and used."""
    with _batches(agent, env, episodes, seed, manner, lender) as (batches, wanted):
        endings = first_episode_stats(batches, wanted)
    _warn_of_cut_episodes(env, endings.lengths)
    return {
        "episodes": len(endings.returns),
        "mean_return": float(endings.returns.mean()),
        "std_return": float(endings.returns.std()),
        "mean_length": float(endings.lengths.mean()),
    } | info_statistics(endings, env.hook("summarize"))


def play(
    agent: Agent, env: Environment, episodes: int, seed: int, manner: ActOptions | None = None
) -> list[Batch]:
    """Whole episodes, each as NumPy arrays `[steps, ...]`. The default manner is `predict`'s."""
    with _batches(agent, env, episodes, seed, manner) as (batches, wanted):
        played = [episode for _, episode in whole_episodes(batches, wanted)]
    _warn_of_cut_episodes(env, np.array([len(episode.steps) for episode in played]))
    return played


def environment_for(
    run: str | os.PathLike[str],
    env: Any = None,
    env_kwargs: Mapping[str, Any] | None = None,
    trust_code: bool = False,
) -> Environment:
    """The run's environment with `env_kwargs` merged over its own, or another that fits the run."""
    played = PlayedEnv(Run.open(run), env, env_kwargs)
    played.require_trust(trust_code)
    return played.make()


@contextmanager
def _batches(
    agent: Agent,
    env: Environment,
    episodes: int,
    seed: int,
    manner: ActOptions | None,
    lender: VectorSampler | None = None,
) -> Iterator[tuple[Iterator[Batch], np.ndarray]]:
    require_whole("--n_traj", episodes, 1, MOST_EPISODES)
    horizon = env.env_spec.horizon or LAST_RESORT_LIMIT
    env = env if env.env_spec.horizon else make_env(env, max_path_length=horizon)
    # Instances may share a simulator or a licence. A compiled environment has only rows of arrays.
    most_envs, longest = (512, 100) if env.compiled else (min(20, agent.n_envs or 20), 25)
    rounds = math.ceil(episodes / most_envs)
    n = math.ceil(episodes / rounds)  # The fewest that do it in those rounds.
    lowest, *upper = agent.stack.policies  # Actions are kept inside this environment's bounds.
    stack = Stack((replace(lowest, spec=env.env_spec), *upper))
    length, manner = min(horizon, longest), manner or agent.manner()
    with ExitStack() as opened:
        sampler: Sampler
        if lender:
            sampler = replace(lender, stack=stack, manner=manner, length=length, trains=False)
        else:
            sampler = opened.enter_context(closing(make_sampler(env, stack, n, length, manner)))
        batches = endless_batches(sampler, to_tensors(agent.weights), seed, "evaluation")
        yield batches, quotas(episodes, sampler.n)


def _warn_of_cut_episodes(env: Environment, lengths: np.ndarray) -> None:
    if not env.env_spec.horizon and (cut := np.count_nonzero(lengths >= LAST_RESORT_LIMIT)):
        warnings.warn(
            f"{env.name} has no time limit, and {cut} of its episodes were truncated at "
            f"{LAST_RESORT_LIMIT:,} steps.",
            stacklevel=3,
        )
