"""Find the skills in unlabelled steps: fit many small mixtures, and keep the likeliest."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hgail.algos.columns import Targets, by_frequency
from hgail.algos.mixture import Course, Mixture, Rows, chain_terms, fit, init_mixture, posterior
from hgail.core.program import to_numpy, to_tensors
from hgail.data.tree import Tree, concatenate, leaves, take

_BLOCK = 16_384  # Rows that go through a network at once.
_REDRAW = 0.07  # Until a start has settled. Then it is fitted.
_FINALISTS = 3
_SAME = 0.95  # Two starts that share this much of their labels found the same skills.
_NEGLIGIBLE = 0.01  # Nats a step.
_SLIGHT = 0.1  # Nats a step. Skills that gain less only restate what the state says.


def _course(rounds: int, steps: int, trust: tuple, rate: tuple, timing_steps: int = 0) -> Course:
    schedules = np.array([trust, rate], np.float32)
    return Course(np.int32(rounds), np.int32(steps), *schedules, np.int32(timing_steps))


# No one way to start suits all data, so starts take turns. Each is a linear gain and a course.
_OPENINGS = (
    (0.3, _course(40, 12, (0.25, 0.4), (0.02, 0.02))),
    (1.0, _course(40, 12, (0.2, 0.4), (0.02, 0.02))),
    (0.0, _course(70, 5, (0.3, 0.3), (0.01, 0.01))),
    (0.0, _course(40, 12, (0.7, 1.0), (0.01, 0.01))),
)
_SETTLE = _course(10, 12, (1, 1), (0.01, 0))
_POLISH = _course(30, 24, (0.5, 1), (0.015, 0))
_TIME = _course(60, 6, (1, 1), (0.015, 0.002), timing_steps=12)
_SCORE = _course(10, 0, (1, 1), (0, 0))


class Discovery(NamedTuple):
    labels: np.ndarray  # [S], numbered from the most used.
    gain: float  # In log-likelihood per step, over a single skill.
    agreement: float | None  # The share of these labels that the next best starts found too.
    starts: int

    @classmethod
    def of_one_skill(cls, n_rows: int) -> "Discovery":
        return cls(np.zeros(n_rows, np.int32), 0.0, None, 0)

    @property
    def is_slight(self) -> bool:
        return self.gain < _SLIGHT


def discover(
    features: np.ndarray,
    targets: Targets,
    starts: np.ndarray,
    n_skills: int,
    switching: bool,
    n_starts: int,
    rng: np.random.Generator,
) -> Discovery:
    """Label each row with one of at most `n_skills`. Without `switching`, one for each episode.

    The search takes the same time for any number of rows. It stops before `n_starts` if its
    best starts agree.
    """
    if n_skills == 1 or not targets.values.size + targets.choices.size:
        return Discovery.of_one_skill(len(starts))
    order = _shuffled(starts, switching, rng)
    rows = Rows(features[order], targets.values[order], targets.choices[order], starts[order])
    rows.starts[:] = np.diff(starts.cumsum()[order], prepend=0) != 0
    search = _Search(rows, targets, n_skills, _REDRAW if switching else 0.0, rng)

    flat = search.polish(search.start(0, alive=1).model)
    tried: list[_Candidate] = []
    for index in range(n_starts):
        tried = sorted([*tried, search.start(index)], key=lambda one: -one.score)
        enough = len(tried) >= 2 * len(_OPENINGS)
        if enough and (tried[0].score < flat.score or search.concur(tried[:_FINALISTS])):
            break
    finalists = [search.polish(one.model) for one in tried[:_FINALISTS]]
    first, *others = sorted(finalists, key=lambda one: -one.score)
    best = search.prune(first, first.score - flat.score)

    model = search.train(best.model, _POLISH, search.everything)
    if switching and model.alive.sum() > 1:
        model = search.train(model, _TIME, search.everything)
    found = _label(model, rows)
    shares = [explained_share(found[:_BLOCK], search.labels(one)) for one in others]
    agreement = float(np.mean(shares)) if shares else None
    labels = by_frequency(found)[np.argsort(order)]
    return Discovery(labels, best.score - flat.score, agreement, len(tried))


def explained_share(labels: np.ndarray, others: np.ndarray) -> float:
    """The share of `labels` that `others` get right, if each of their values is best named."""
    counts = np.zeros((labels.max() + 1, others.max() + 1))
    np.add.at(counts, (labels, others), 1)
    return float(counts.max(0).sum() / len(labels))


def in_blocks(function: Callable[[Tree], Tree], rows: Tree, size: int = _BLOCK) -> Tree:
    """`function(rows)` in bounded memory. All blocks have one shape, so it compiles once."""
    n = len(leaves(rows)[0])
    size = min(size, n)
    blocks = (take(rows, np.arange(first, first + size) % n) for first in range(0, n, size))
    return take(concatenate([to_numpy(function(block)) for block in blocks]), slice(n))


@dataclass
class _Candidate:
    model: Mixture
    score: float
    switches: float  # Per step.
    labels: np.ndarray | None = None  # Of the first rows, once they are asked for.


class _Search:
    """Fits mixtures to most episodes, and scores them on the rest if there are enough."""

    def __init__(
        self, rows: Rows, targets: Targets, n_skills: int, redraw: float, rng: np.random.Generator
    ) -> None:
        self.rows, self.sample = to_tensors(rows), take(rows, slice(_BLOCK))
        self.n_skills, self.redraw, self.rng = n_skills, redraw, rng
        self.floors, self.n_logits = targets.floors, targets.choices.shape[1] * targets.n_values
        firsts, n = np.flatnonzero(rows.starts), len(rows.starts)
        self.everything = self.fitted = self.judged = np.array([0, n])
        if len(firsts) >= 20:
            cut = firsts[len(firsts) * 3 // 4]
            self.fitted, self.judged = np.array([0, cut]), np.array([cut, n - cut])
        self.judging_key = self._key()  # All candidates are scored on the same windows.

    def start(self, index: int, alive: int | None = None) -> _Candidate:
        linear, course = _OPENINGS[index % len(_OPENINGS)]
        n_features = self.rows.features.shape[1]
        model = init_mixture(self.rng, n_features, self.floors, self.n_logits, self.n_skills)
        living = np.arange(self.n_skills) < (alive or self.n_skills)
        model = model._replace(linear=linear, alive=living, redraw=self.redraw)
        return self.judge(self.train(self.train(model, course), _SETTLE))

    def polish(self, model: Mixture) -> _Candidate:
        return self.judge(self.train(model, _POLISH))

    def train(self, model: Mixture, course: Course, span: np.ndarray | None = None) -> Mixture:
        span = self.fitted if span is None else span
        model, _, switches = to_numpy(fit(model, self.rows, span, course, self._key()))
        alive = int(model.alive.sum())
        redraw = float(model.redraw)
        if self.redraw and alive > 1 and course.trust[1] == 1 and not course.timing_steps:
            redraw = float(np.clip(switches * alive / (alive - 1), 0.002, 0.3))
        return model._replace(linear=float(model.linear), redraw=redraw)

    def judge(self, model: Mixture) -> _Candidate:
        _, score, switches = fit(model, self.rows, self.judged, _SCORE, self.judging_key)
        return _Candidate(model, float(score), float(switches))

    def prune(self, best: _Candidate, gain: float) -> _Candidate:
        """Drop skills while the others can stand in for them, so that no skill has two names."""
        # A spare skill adds capacity, and so some likelihood, the more so the closer the fit is.
        tolerance = 0.2 * max(gain - 0.5, 0) / self.n_skills
        while best.model.alive.sum() > 1:
            alive = best.model.alive
            masks = (alive & ~np.eye(len(alive), dtype=bool))[alive]
            fewer = [self.judge(best.model._replace(alive=mask)) for mask in masks]
            fewer.sort(key=lambda one: -one.score)
            if fewer[0].score > best.score - tolerance - _NEGLIGIBLE:
                best = fewer[0]
                continue
            if gain < _SLIGHT:  # Given time, one skill could learn all that the state tells apart.
                break
            for one in (self.polish(one.model) for one in fewer[:2]):
                if one.score > best.score - tolerance and one.switches <= best.switches:
                    best = one
                    break
            else:
                break
        return best

    def concur(self, ranked: list[_Candidate]) -> bool:
        first, *others = map(self.labels, ranked)
        pairs = (pair for other in others for pair in ((first, other), (other, first)))
        return all(explained_share(*pair) > _SAME for pair in pairs)

    def labels(self, candidate: _Candidate) -> np.ndarray:
        if candidate.labels is None:
            candidate.labels = _label(candidate.model, self.sample)
        return candidate.labels

    def _key(self) -> np.ndarray:
        return self.rng.integers(2**32, size=2, dtype=np.uint32)


def _label(model: Mixture, rows: Rows) -> np.ndarray:
    evidence, redraws = in_blocks(lambda block: chain_terms(model, block), rows)
    beliefs, _ = posterior(model, evidence[:, None], redraws[:, None], rows.starts[:, None])
    return to_numpy(beliefs)[:, 0].argmax(-1)


def _shuffled(starts: np.ndarray, switching: bool, rng: np.random.Generator) -> np.ndarray:
    """The rows, with the episodes in random order.

    Without switching, the steps are shuffled too, so that any window samples its whole episode.
    """
    episodes = starts.cumsum() - 1
    within = np.arange(len(starts)) if switching else rng.random(len(starts))
    return np.lexsort((within, rng.permutation(episodes[-1] + 1)[episodes]))
