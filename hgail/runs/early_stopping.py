"""Keeps training from ruining a base policy, without a look at the environment's reward."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hgail.core.batch import Batch
from hgail.core.program import to_numpy
from hgail.data.tree import Tree
from hgail.hierarchy.closeness import DemonstrationDistance
from hgail.hierarchy.state import weights_of, with_policies
from hgail.policies.residual import with_log_std
from hgail.policies.stack import ActOptions
from hgail.sampling.episodes import assemble, endless_batches, quotas, whole_episodes


def lead(distances: np.ndarray, others: np.ndarray) -> float:
    """How much lower `distances` are than `others`, from the same seeds, in standard errors."""
    gaps = others - distances
    return float(gaps.mean() / (gaps.std() / math.sqrt(max(len(gaps) - 1, 1)) + 1e-9))


@dataclass
class Trials:
    """Plays policies from fixed seeds, and compares their distances from the demonstrations."""

    sampler: Any  # The one that trains, so that no further environments are made.
    distance: DemonstrationDistance
    seed: int
    episodes: int = 32
    margin: float = 2.0  # A smaller lead, in standard errors, is taken for chance.
    noise_levels: tuple[float, ...] = (0.5, 0.25, 0.125, 0.0625)

    def play(self, state: Tree, deterministic: bool = True) -> np.ndarray:
        """The distance of each episode, in the order of the environments."""
        sampler = replace(self.sampler, manner=ActOptions(deterministic))
        batches = endless_batches(sampler, weights_of(state), self.seed, "trials")
        played = whole_episodes(batches, quotas(self.episodes, sampler.n))
        distances = [(index, self.distance(episode.observations)) for index, episode in played]
        return np.array([distance for _, distance in sorted(distances, key=lambda pair: pair[0])])

    def bearable_noise(self, state: Tree, deterministic: np.ndarray) -> float:
        """The largest noise under which play is not clearly farther than `deterministic` play."""
        for std in self.noise_levels[:-1]:
            if lead(deterministic, self.play(with_noise(state, std), False)) < self.margin:
                return std
        return self.noise_levels[-1]


def with_noise(state: Tree, std: float) -> Tree:
    """The residual gets the standard deviation `std`, and a flow's noise twice that."""
    lowest, *upper = weights_of(state)["policies"]
    base = state["base"] | {"temperature": np.array(2 * std, np.float32)}
    return with_policies(state, [with_log_std(lowest, math.log(std)), *upper]) | {"base": base}


@dataclass
class EarlyStopping:
    """Checks the policy every `interval` iterations. Its state is under "early_stopping".

    The run ends with the latest policy whose deterministic play was clearly closer than that of
    the first, and not clearly farther than the one kept so far. With none, it ends with the first.

    If `stops`, it ends early once the kept policy is as close to the demonstrations as they are to
    one another, or once `patience` checks have not cut the distance of the training episodes by
    the share `least_gain`. There are far more of those than of trials, so they show slow progress.
    """

    trials: Trials
    say: Callable[[str], None]
    warmup_itr: int
    stops: bool
    interval: int = 10
    patience: int = 6
    least_gain: float = 0.02

    def init(self, state: Tree, distances: np.ndarray) -> Tree:
        kept = {"policies": weights_of(state)["policies"], "itr": 0, "distances": distances}
        floor = self.trials.distance.among_demonstrations()
        self.say(
            f"the policy starts {distances.mean():.3f} from the demonstrations, which are "
            f"{floor:.3f} from one another"
        )
        own = {"first": distances, "kept": kept, "floor": floor}
        return state | {"early_stopping": own | {"under_way": None, "recent": [], "means": []}}

    def update(self, state: Tree, batch: Batch) -> tuple[Tree, dict[str, float]]:
        """The state, perhaps stopped and with the kept policies, and numbers for the log."""
        own, batch = dict(state["early_stopping"]), to_numpy(batch)
        own["under_way"], ended = assemble(own["under_way"], batch, batch.observations)
        new = [self.trials.distance(observations) for _, observations in ended]
        own["recent"] = own["recent"] + new
        metrics = {"distance/training": float(np.mean(new)) if new else math.nan}
        state, trained = state | {"early_stopping": own}, state["itr"] - self.warmup_itr
        is_last = state["itr"] >= state["n_itr"]
        if trained <= 0 or (trained % self.interval and not is_last):
            return state, metrics

        distances = self.trials.play(state)
        improved = lead(distances, own["first"]) > self.trials.margin
        if improved and lead(own["kept"]["distances"], distances) < 1:
            policies = weights_of(state)["policies"]
            own["kept"] = {"policies": policies, "itr": state["itr"], "distances": distances}
        if own["recent"]:
            own["means"], own["recent"] = [*own["means"], float(np.mean(own["recent"]))], []
        if self.stops and not is_last:
            state["stopped"] = self._reason_to_stop(own)
        if state["stopped"] or is_last:
            itr = own["kept"]["itr"]
            self.say(
                f"keeping the policy of iteration {itr}" if itr else "keeping the first policy"
            )
            state = with_policies(state, own["kept"]["policies"])
        return state, metrics | {"distance/deterministic": float(distances.mean())}

    def _reason_to_stop(self, own: Tree) -> str | None:
        if lead(own["floor"], own["kept"]["distances"]) < 1:
            return "the policy is as close to the demonstrations as they are to one another"
        earlier, latest = own["means"][: -self.patience], own["means"][-self.patience :]
        if earlier and min(latest) > (1 - self.least_gain) * min(earlier):
            return "more steps brought the policy no closer to the demonstrations"
        return None
