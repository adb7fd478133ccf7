"""Many starts of one mixture, of which the likeliest is kept and rid of spare skills."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hgail.core.program import to_numpy, to_tensors
from hgail.data.tree import take
from hgail.skills.features import Targets
from hgail.skills.mixture import BLOCK, Course, Mixture, Rows, fit, init_mixture, likeliest_skills

SLIGHT = 0.1  # Nats a step. Skills that gain less over one skill only restate the state.
_NEGLIGIBLE = 0.01
_REDRAW = 0.07  # Until a start has settled. Then it is fitted.
_FINALISTS = 3
_SAME = 0.9  # Two starts that share this much of their labels found the same skills.
_EPISODES_TO_SPARE = 20  # With this many, a quarter are held out.


def _course(
    rounds: int, steps: int, trust: tuple, rate: tuple, timing_steps: int = 0, lead: float = 0.0
) -> Course:
    trusts, rates = np.array([trust, rate], np.float32)
    return Course(np.int32(rounds), np.int32(steps), trusts, rates, np.int32(timing_steps), lead)


# No one way to start suits all data, so starts take turns. Each is a linear gain and a course.
_OPENINGS = (
    (0.3, _course(40, 12, (0.25, 0.4), (0.02, 0.02))),
    (1.0, _course(40, 12, (0.2, 0.4), (0.02, 0.02))),
    (0.0, _course(70, 5, (0.3, 0.3), (0.01, 0.01))),
    (0.0, _course(40, 12, (0.7, 1.0), (0.01, 0.01))),
)
_SETTLE = _course(10, 12, (1, 1), (0.01, 0))
_POLISH = _course(30, 24, (0.5, 1), (0.015, 0))
# A skill that never made the step before a switch could not claim it, even if it should.
_HAND_OVER = _course(20, 12, (1, 1), (0.01, 0.005), lead=0.5)
_TIME = _course(60, 6, (1, 1), (0.015, 0.002), timing_steps=12)
_SCORE = _course(10, 0, (1, 1), (0, 0))


@dataclass
class Candidate:
    model: Mixture
    score: float  # The log-likelihood per step.
    switches: float  # Per step.
    sample: Rows

    @cached_property
    def labels(self) -> np.ndarray:
        return likeliest_skills(self.model, self.sample)


class Outcome(NamedTuple):
    best: Candidate
    runners_up: list[Candidate]
    flat_score: float  # Of a single skill.
    starts: int

    @property
    def gain(self) -> float:
        return self.best.score - self.flat_score

    @property
    def n_skills(self) -> int:
        return int(self.best.model.alive.sum())

    def agreements(self) -> list[float]:
        return [explained_share(self.best.labels, one.labels) for one in self.runners_up]


def explained_share(labels: np.ndarray, others: np.ndarray) -> float:
    """The share of `labels` that `others` get right, if each of their values is best named."""
    counts = np.zeros((labels.max() + 1, others.max() + 1))
    np.add.at(counts, (labels, others), 1)
    return float(counts.max(0).sum() / len(labels))


class Search:
    """Fits mixtures to the first episodes, and scores them on the last if there are enough.

    A start takes the same time for any number of rows.
    """

    def __init__(
        self, rows: Rows, targets: Targets, n_skills: int, switching: bool, rng: np.random.Generator
    ) -> None:
        self.rows, self.sample = to_tensors(rows), take(rows, slice(BLOCK))
        self.n_skills, self.switching, self.rng = n_skills, switching, rng
        self.floors, self.n_logits = targets.floors, targets.choices.shape[1] * targets.n_values
        firsts, n = np.flatnonzero(rows.starts), len(rows.starts)
        self.everything = self.fitted = self.judged = np.array([0, n])
        if len(firsts) >= _EPISODES_TO_SPARE:
            cut = firsts[len(firsts) * 3 // 4]
            self.fitted, self.judged = np.array([0, cut]), np.array([cut, n - cut])

    def run(self, n_starts: int) -> Outcome:
        """Ends before `n_starts` if the best starts agree, or if none beats a single skill."""
        flat = self.polish(self.start(0, n_alive=1).model).score
        tried: list[Candidate] = []
        for index in range(n_starts):
            tried = _ranked([*tried, self.start(index)])
            in_vain = self.switching and tried[0].score < flat + _NEGLIGIBLE
            if len(tried) >= 2 * len(_OPENINGS) and (in_vain or _concur(tried[:_FINALISTS])):
                break
        first, *others = _ranked([self.polish(one.model) for one in tried[:_FINALISTS]])
        return Outcome(self._pruned(first, first.score - flat), others, flat, len(tried))

    def start(self, index: int, n_alive: int | None = None) -> Candidate:
        linear, course = _OPENINGS[index % len(_OPENINGS)]
        n_features = self.rows.features.shape[1]
        model = init_mixture(self.rng, n_features, self.floors, self.n_logits, self.n_skills)
        alive = np.arange(self.n_skills) < (n_alive or self.n_skills)
        model = model._replace(linear=linear, alive=alive, redraw=_REDRAW * self.switching)
        opened, _ = self._train(model, course, self.fitted)
        return self.polish(opened, _SETTLE)

    def polish(self, model: Mixture, course: Course = _POLISH) -> Candidate:
        model, switches = self._train(model, course, self.fitted)
        alive = int(model.alive.sum())
        if self.switching and alive > 1:
            model = model._replace(redraw=min(max(switches * alive / (alive - 1), 0.002), 0.3))
        return self._judge(model)

    def finish(self, model: Mixture) -> Mixture:
        """Fit to all episodes, and then learn where each skill ends."""
        timed = self.switching and model.alive.sum() > 1
        for course in (_POLISH, _HAND_OVER, _TIME) if timed else (_POLISH,):
            model, _ = self._train(model, course, self.everything)
        return model

    def _train(self, model: Mixture, course: Course, span: np.ndarray) -> tuple[Mixture, float]:
        key = self.rng.integers(2**32, size=2, dtype=np.uint32)
        trained, _, switches = to_numpy(fit(model, self.rows, span, course, key))
        return trained._replace(linear=model.linear, redraw=model.redraw), float(switches)

    def _judge(self, model: Mixture) -> Candidate:
        same_windows = np.array([1, 2], np.uint32)
        _, score, switches = fit(model, self.rows, self.judged, _SCORE, same_windows)
        return Candidate(model, float(score), float(switches), self.sample)

    def _pruned(self, best: Candidate, gain: float) -> Candidate:
        """Drop skills while the others can stand in for them, so that no skill has two names."""
        # A spare skill adds capacity, and so some likelihood, the more so the closer the fit is.
        tolerance = 0.2 * max(gain - 0.5, 0) / self.n_skills
        while (alive := best.model.alive).sum() > 1:
            masks = (alive & ~np.eye(len(alive), dtype=bool))[alive]
            fewer = _ranked([self._judge(best.model._replace(alive=mask)) for mask in masks])
            if fewer[0].score > best.score - tolerance - _NEGLIGIBLE:
                best = fewer[0]
                continue
            if gain < SLIGHT:  # Given time, one skill could learn all that the state tells apart.
                break
            for one in (self.polish(one.model) for one in fewer[:2]):
                if one.score > best.score - tolerance and one.switches <= best.switches:
                    best = one
                    break
            else:
                break
        return best


def _ranked(candidates: list[Candidate]) -> list[Candidate]:
    return sorted(candidates, key=lambda one: -one.score)


def _concur(ranked: list[Candidate]) -> bool:
    first, *others = (one.labels for one in ranked)
    pairs = (pair for other in others for pair in ((first, other), (other, first)))
    return all(explained_share(*pair) > _SAME for pair in pairs)
