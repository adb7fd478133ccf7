"""The one loop. Every method is a list of levels that it trains."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hgail.core import random
from hgail.core.batch import Batch, Expert, Iteration
from hgail.core.normalizer import update_normalizer
from hgail.core.phases import phase
from hgail.data.tree import Tree
from hgail.hierarchy.level import Level
from hgail.hierarchy.pretraining import as_demonstrations, distillation_data
from hgail.hierarchy.state import shared_sources, stack_of, weights_of
from hgail.rewards.source import Scorer, scorers_of, update_source
from hgail.sampling.sampler import Sampler


@dataclass
class Loop:
    levels: Sequence[Level]
    sampler: Sampler
    expert: Expert | None
    seed: int
    n_itr: int
    warmup_itr: int = 0
    adapts_normalizer: bool = False

    def iterate(self, state: Tree) -> tuple[Tree, Batch, dict[str, Any]]:
        """One iteration: the next state, the batch that it learned from, and its metrics."""
        itr, stack = state["itr"], stack_of(self.levels)
        metrics: dict[str, Any] = {}
        training = [level for level in self.levels if level.trains_at(itr)]

        with phase("sampling"):
            key = random.make_key(self.seed, "rollout", itr)
            sampler, batch = self.sampler.sample(weights_of(state), state["sampler"], key)

        sources, rewards, scorers = dict(state["sources"]), {}, dict[str, Scorer]()
        for name, source in shared_sources(training).items():
            iteration = self._iteration(state, name)
            with phase(name):
                sources[name], rewards[name], logged = update_source(
                    name, source, sources[name], batch, iteration
                )
            scorers |= scorers_of(name, source, sources[name], iteration)
            metrics |= logged

        levels = list(state["levels"])
        for level in training:
            with phase(level.prefix.rstrip("/")):
                levels[level.depth], learned = level.update(
                    levels[level.depth],
                    stack,
                    batch,
                    rewards,
                    self._iteration_of(level, state),
                    self._progress(level, state),
                    itr < self.warmup_itr,
                    [other["algo"] for other in state["levels"]],
                    scorers,
                )
            metrics |= {level.prefix + name: value for name, value in learned.items()}

        # It moves last, so the update saw what the rollout saw, and never under a frozen level.
        normalizer = state["normalizer"]
        if self.adapts_normalizer and not any(level.is_done_by(itr + 1) for level in self.levels):
            space = stack.spec.observation_space
            normalizer = update_normalizer(normalizer, space, batch.observations, batch.valid)

        moved = {"sampler": sampler, "sources": sources, "levels": levels, "normalizer": normalizer}
        for level in training:
            if (pretraining := level.pretraining_at(itr)) and not level.pretraining_at(itr + 1):
                moved["rehearsal"] = distillation_data(batch, pretraining.sparsity)
        return state | moved | {"itr": itr + 1}, batch, metrics

    def _iteration(self, state: Tree, *stream: str | int) -> Iteration:
        key = random.make_key(self.seed, *stream, state["itr"])
        return Iteration(np.int32(state["itr"]), key, state["normalizer"], self.expert)

    def _iteration_of(self, level: Level, state: Tree) -> Iteration:
        iteration = self._iteration(state, "level", level.depth)
        if level.pretraining and state["rehearsal"]:
            return iteration._replace(expert=as_demonstrations(state["rehearsal"]))
        return iteration

    def _progress(self, level: Level, state: Tree) -> float:
        first = max(level.start_itr, self.warmup_itr, state["schedule_start"])
        last = min(self.n_itr, level.end_itr or self.n_itr)
        return max(0, state["itr"] - first) / max(1, last - first)
