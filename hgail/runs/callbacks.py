"""The interface for code that runs after each iteration, and the two built-in callbacks."""

import json
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from hgail.core.batch import Batch
from hgail.data.tree import Tree
from hgail.envs.environment import Environment
from hgail.hierarchy.parts import build_part
from hgail.options.options import Options
from hgail.runs.agent import Agent
from hgail.runs.evaluate import measure
from hgail.runs.folder import Run
from hgail.sampling.episodes import EpisodeStats
from hgail.sampling.sampler import Sampler
from hgail.sampling.vector import VectorSampler

CALLBACKS = {
    "target_return": "hgail.runs.callbacks:TargetReturn",
    "evaluation": "hgail.runs.callbacks:Evaluation",
}


@dataclass
class Report:
    """An iteration that has just ended."""

    itr: int
    metrics: dict[str, float]  # Add to it, and the log gains a column.
    batch: Batch
    endings: EpisodeStats
    agent: Agent  # With the weights after the update.
    run: Run
    sampler: Sampler  # The one that trains.
    stop: str | None = None  # Set it to a reason, and the run finishes here.
    restarts_episodes: bool = False  # Set it if the sampler's environments were disturbed.


class Callback(Protocol):
    """Made as `factory(env=..., seed=..., **arguments)`, given only those that it takes."""

    def init(self) -> Tree:
        """The first state: arrays and numbers in dicts, lists and tuples, or None."""

    def update(self, state: Tree, report: Report) -> Tree:
        """The next state."""


@dataclass
class TargetReturn:
    """Stops once an iteration's episodes, or if it had fewer the latest 20, reach `target`."""

    target: float
    episodes: int = 20
    start_itr: int = 0  # Before this the skills are drawn at random, and a good return is luck.

    def init(self) -> Tree:
        return []

    def update(self, recent: Tree, report: Report) -> Tree:
        if report.itr < self.start_itr:
            return recent
        new = report.endings.returns.tolist()
        recent = (recent + new)[-max(self.episodes, len(new)) :]
        if new and len(recent) >= self.episodes and np.mean(recent) >= self.target:
            report.stop = (
                f"the latest {len(recent)} episodes reached {np.mean(recent):.5g}, so the "
                "environment's true reward chose this checkpoint"
            )
        return recent


@dataclass
class Evaluation:
    """Logs `hgail evaluate` under `eval/`, on seeds that training never uses."""

    env: Environment
    seed: int
    every: int
    episodes: int = 20

    def __post_init__(self) -> None:
        self._played = self.env and self.env.for_evaluation()

    def init(self) -> Tree:
        return None

    def update(self, state: Tree, report: Report) -> Tree:
        if (report.itr + 1) % self.every == 0:
            lender = self._take_over(report)
            scores = measure(report.agent, self._played, self.episodes, self.seed, lender=lender)
            report.metrics |= {f"eval/{name}": value for name, value in scores.items()}
        return state

    def _take_over(self, report: Report) -> VectorSampler | None:
        """A run's only instance may drive a simulator that a second one would disturb.

        So that instance is borrowed. If evaluation needs other arguments or a time limit, it is
        closed instead, and training makes it again.
        """
        sampler = report.sampler
        if not (isinstance(sampler, VectorSampler) and sampler.n == 1):
            return None
        report.restarts_episodes = True
        if self._played is self.env and self.env.env_spec.horizon:
            return sampler
        sampler.close()
        return None


def build_callbacks(options: Options, env: Environment | None) -> dict[str, Callback]:
    """By the names under which their states are stored."""
    texts = {f"callback_{index}": text for index, text in enumerate(options.callback)}
    if options.eval_every:
        settings = {"every": options.eval_every, "episodes": options.eval_episodes}
        texts = {"evaluation": f"evaluation{json.dumps(settings)}"} | texts
    if options.target_return is not None:
        target = {"target": options.target_return, "start_itr": options.pretrain_itr}
        texts["target_return"] = f"target_return{json.dumps(target)}"
    return {
        name: build_part(Callback, text, CALLBACKS, env=env, seed=options.seed)
        for name, text in texts.items()
    }
