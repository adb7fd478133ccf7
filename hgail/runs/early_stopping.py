"""Keeps training from ruining a base policy, without a look at the environment's reward."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hgail.core import random
from hgail.core.batch import Batch
from hgail.core.program import to_numpy
from hgail.data.tree import Tree
from hgail.hierarchy.closeness import DemonstrationDistance
from hgail.hierarchy.state import weights_of, with_policies
from hgail.policies.residual import with_log_std
from hgail.policies.stack import TRAINING
from hgail.sampling.episodes import assemble, endless_batches, quotas, whole_episodes

_CLOSE_ENOUGH = "the policy is as close to the demonstrations as they are to one another"


def lead(distances: np.ndarray, others: np.ndarray) -> float:
    """How much lower `distances` are than `others`, from the same seeds, in standard errors."""
    gaps = others - distances
    return float(gaps.mean() / (gaps.std() / math.sqrt(max(len(gaps) - 1, 1)) + 1e-9))


def cut_short(batch: Batch, limit: int) -> Batch:
    """The batch in NumPy, with each episode truncated after `limit` steps."""
    batch = to_numpy(batch)
    truncated = batch.truncated | (batch.steps == limit - 1)
    return batch._replace(truncated=truncated, valid=batch.valid & (batch.steps < limit))


@dataclass
class Trials:
    """Plays policies from fixed seeds, and compares their distances from the demonstrations."""

    sampler: Any  # The one that trains, so that no further environments are made.
    distance: DemonstrationDistance
    seed: int
    episodes: int = 32
    margin: float = 2.0  # A smaller lead, in standard errors, is taken for chance.
    noise_levels: tuple[float, ...] = (0.5, 0.25, 0.125, 0.0625)
    starts: int = 8
    start_scale: float = 0.5
    stream: str = "trials"

    def play(self, state: Tree, deterministic: bool = True) -> np.ndarray:
        """The distance of each episode, in the order of the environments."""
        sampler = replace(self.sampler, manner=TRAINING._replace(deterministic=deterministic))
        limit, wanted = self.distance.step_limit, quotas(self.episodes, sampler.n)
        # An episode that is cut short goes on in its environment, so the next needs a new start.
        is_cut = (sampler.stack.spec.horizon or math.inf) > limit
        rounds = [1 * (wanted > i) for i in range(wanted.max())] if is_cut else [wanted]
        distances = []
        for number, counts in enumerate(rounds):
            stream = (self.stream, number) if number else (self.stream,)
            batches = endless_batches(sampler, weights_of(state), self.seed, *stream)
            played = whole_episodes((cut_short(batch, limit) for batch in batches), counts)
            distances += [(index, self.distance(one.observations)) for index, one in played]
        return np.array([distance for _, distance in sorted(distances, key=lambda pair: pair[0])])

    def wins_long_trial(self, state: Tree, rival: Tree) -> bool:
        """Whether `state` is clearly closer, over four times as many episodes from fresh seeds."""
        longer = replace(self, episodes=4 * self.episodes, stream="long trial")
        return lead(longer.play(state), longer.play(rival)) > self.margin

    def flow_starts(self, state: Tree) -> Iterator[Tree]:
        """The state with other fixed starts of its flow, if it has one.

        Among the demonstrators' modes, a fixed start picks one way through the task. That from zero
        is an average of them, which the policy may not be able to finish.
        """
        base, rng = self.sampler.stack.base, random.generator(self.seed, "flow starts")
        for _ in range(self.starts if base.head.input_size(base.chunk_size) else 0):
            noise = self.start_scale * rng.standard_normal(base.chunk_size, np.float32)
            yield state | {"base": state["base"] | {"noise": noise}}

    def bearable_noise(self, state: Tree, deterministic: np.ndarray) -> float:
        """The largest noise under which play is not clearly farther than `deterministic` play."""
        for std in self.noise_levels[:-1]:
            if lead(deterministic, self.play(with_noise(state, std), False)) < self.margin:
                return std
        return self.noise_levels[-1]


def with_noise(state: Tree, std: float) -> Tree:
    """The state in which the residual has the standard deviation `std`."""
    lowest, *upper = weights_of(state)["policies"]
    return with_policies(state, [with_log_std(lowest, math.log(std)), *upper])


@dataclass
class EarlyStopping:
    """Checks the policy every `interval` iterations. Its state is under "early_stopping".

    The run ends with the latest policy whose deterministic play was clearly closer than that of
    the first, and not clearly farther than the one kept so far. With none, it ends with the first.
    A policy that is as close to the demonstrations as they are to one another, within the share
    `tolerance`, is never replaced: a smaller distance only means that it copies one of them.

    Slow gains hide in the noise of so few episodes, so the last policy gets a longer trial.

    If `stops`, the run ends early once it has such a policy, or once `patience` checks have not cut
    the distance of the training episodes by the share `least_gain`. There are far more of those
    than of trials, so they show slow progress.
    """

    trials: Trials
    say: Callable[[str], None]
    warmup_itr: int
    stops: bool
    episode_length: int
    interval: int = 10
    patience: int = 6
    least_gain: float = 0.02
    tolerance: float = 0.2

    def init(self, state: Tree, distances: np.ndarray) -> tuple[Tree, np.ndarray]:
        """The first state, with the flow's best start, and the distances of its play."""
        floor = self.trials.distance.among_demonstrations()
        self.say(
            f"the policy starts {distances.mean():.3f} from the demonstrations, which are "
            f"{floor:.3f} from one another"
        )
        first = distances
        for candidate in self.trials.flow_starts(state):
            if distances.mean() <= (1 + self.tolerance) * floor:
                break
            found = self.trials.play(candidate)
            if lead(found, first) > self.trials.margin and found.mean() < distances.mean():
                state, distances = candidate, found
                self.say(f"another start of the flow brings it to {distances.mean():.3f}")
        own = {"first": distances, "kept": None, "floor": floor, "under_way": None}
        return state | {"early_stopping": own | {"recent": [], "means": []}}, distances

    def update(self, before: Tree, state: Tree, batch: Batch) -> tuple[Tree, dict[str, float]]:
        """The state, perhaps stopped and with the kept policies, and numbers for the log."""
        own, batch = (
            dict(state["early_stopping"]),
            cut_short(batch, self.trials.distance.step_limit),
        )
        own["kept"] = own["kept"] or _as_kept(before, own["first"])
        own["under_way"], ended = assemble(own["under_way"], batch, batch.observations)
        new = [self.trials.distance(observations) for _, observations in ended]
        own["recent"] = own["recent"] + new
        metrics = {"distance/training": float(np.mean(new)) if new else math.nan}
        state, trained = state | {"early_stopping": own}, state["itr"] - self.warmup_itr
        is_last = state["itr"] >= state["n_itr"]
        if trained > 0 and self.has_nothing_to_gain(state):
            state["stopped"] = _CLOSE_ENOUGH
            return with_policies(state, own["kept"]["policies"]), metrics
        # A check restarts the environments, so a whole episode must fit between two of them.
        interval = max(self.interval, math.ceil(self.episode_length / len(batch.valid)))
        if trained <= 0 or (trained % interval and not is_last):
            return state, metrics

        distances = self.trials.play(state)
        is_candidate = (
            not self._is_close_enough(own) and lead(own["kept"]["distances"], distances) < 1
        )
        if is_candidate and lead(distances, own["first"]) > self.trials.margin:
            own["kept"], is_candidate = _as_kept(state, distances), False
        if own["recent"]:
            own["means"], own["recent"] = [*own["means"], float(np.mean(own["recent"]))], []
        if self.stops and not is_last:
            state["stopped"] = self._reason_to_stop(own)
        if state["stopped"] or is_last:
            fallback = with_policies(state, own["kept"]["policies"])
            if is_candidate and self.trials.wins_long_trial(state, fallback):
                own["kept"] = _as_kept(state, distances)
            self.say(f"keeping the policy of iteration {own['kept']['itr']}")
            state = with_policies(state, own["kept"]["policies"])
        return state, metrics | {"distance/deterministic": float(distances.mean())}

    def has_nothing_to_gain(self, state: Tree) -> bool:
        """Whether the run will stop at its first step, so that further trials would be wasted."""
        return self.stops and self._is_close_enough(state["early_stopping"])

    def _is_close_enough(self, own: Tree) -> bool:
        distances = own["kept"]["distances"] if own["kept"] else own["first"]
        return bool(distances.mean() <= (1 + self.tolerance) * own["floor"])

    def _reason_to_stop(self, own: Tree) -> str | None:
        if self._is_close_enough(own):
            return _CLOSE_ENOUGH
        earlier, latest = own["means"][: -self.patience], own["means"][-self.patience :]
        if earlier and min(latest) > (1 - self.least_gain) * min(earlier):
            return "more steps brought the policy no closer to the demonstrations"
        return None


def _as_kept(state: Tree, distances: np.ndarray) -> Tree:
    return {"policies": weights_of(state)["policies"], "itr": state["itr"], "distances": distances}
