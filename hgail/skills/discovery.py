"""Unsupervised skill discovery: fits a mixture from many restarts, and labels steps by the best."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from hgail.core.program import to_numpy, to_tensors
from hgail.data.tree import take
from hgail.skills import mixture
from hgail.skills.features import Targets, by_frequency, fit_to_budget
from hgail.skills.mixture import BLOCK, Mixture, Rows, Schedule
from hgail.skills.progress import Progress, ignore_progress

# A gain is the log-likelihood over that of a single skill, in nats per step. Skills with less than
# a slight gain only restate the state.
_NEGLIGIBLE_GAIN, _FAINT_GAIN, _SLIGHT_GAIN, _CLEAR_GAIN = 0.01, 0.05, 0.1, 0.5
_ACTION_ONLY_RESTARTS = 8
_ACTION_ONLY_SHARE = 0.8  # Phases are preferred if actions alone explain this much of the fit.
_FIRST_CAPACITY, _MAX_OCCUPANCY = 16, 0.75  # The search doubles if more of its skills are in use.
_PREDICTABLE = 0.5  # Termination is state-dependent if its mean probability at switches is higher.
_REPEATABLE = 0.4  # The agreement between restarts, on a scale where chance is 0 and identity is 1.
_SAME_SKILLS = 0.9  # Two restarts that share this fraction of their labels found the same skills.
_INITIAL_RESAMPLE_PROB = 0.07  # It is estimated once a restart has settled.
_FINALISTS = 3
_MIN_EPISODES_TO_HOLD_OUT = 20  # With this many episodes, a quarter are held out.

# No initialisation suits all data, so restarts cycle through these linear gains and schedules.
_INITIALIZATIONS = (
    (0.3, Schedule.of(40, 12, (0.25, 0.4), (0.02, 0.02))),
    (1.0, Schedule.of(40, 12, (0.2, 0.4), (0.02, 0.02))),
    (0.0, Schedule.of(70, 5, (0.3, 0.3), (0.01, 0.01))),
    (0.0, Schedule.of(40, 12, (0.7, 1.0), (0.01, 0.01))),
)
_SETTLE = Schedule.of(10, 12, (1, 1), (0.01, 0))
_REFINE = Schedule.of(30, 24, (0.5, 1), (0.015, 0))
# Each skill is also trained on the step before it starts, so that a boundary can move earlier.
_SHIFT_BOUNDARIES = Schedule.of(20, 12, (1, 1), (0.01, 0.005), lead=0.5)
_FIT_TERMINATION = Schedule.of(60, 6, (1, 1), (0.015, 0.002), termination_steps=12)
_SCORE = Schedule.of(10, 0, (1, 1), (0, 0))


class Discovery(NamedTuple):
    labels: np.ndarray  # [S], numbered from the most frequent.
    gain: float = 0.0  # The log-likelihood per step, over that of a single skill.
    agreement: float | None = None  # The fraction of labels that the next best restarts also found.
    starts: int = 0  # The number of restarts.
    phases: bool = False  # The state alone determines which skill is active.
    state_dependent_termination: bool = (
        False  # The skills are not phases, but their termination is state-dependent.
    )

    @classmethod
    def of_one_skill(cls, n_rows: int) -> "Discovery":
        return cls(np.zeros(n_rows, np.int32))


def discover(
    features: np.ndarray,
    targets: Targets,
    starts: np.ndarray,
    n_skills: int,
    switching: bool,
    n_starts: int,
    rng: np.random.Generator,
    progress: Progress = ignore_progress,
) -> Discovery:
    """Label each row of `features` `[S, F]` with a skill, which changes only if `switching`.

    `starts` `[S]` marks the first step of each episode. If the state predicts the action, the
    likelihood barely distinguishes sets of skills. The steps are then grouped into phases by their
    actions alone, if that explains most of the fit or if the restarts disagree.
    """
    if n_skills == 1 or not targets.values.size + targets.choices.size:
        return Discovery.of_one_skill(len(starts))
    features, targets = fit_to_budget(features, targets)
    order = _shuffle_rows(starts, switching, rng)
    firsts = np.diff(starts.cumsum()[order], prepend=0) != 0
    rows = Rows(features[order], targets.values[order], targets.choices[order], firsts)
    new_search = partial(Search, rows, targets, switching, rng, progress)
    search, result = _search_with_growing_capacity(new_search, n_skills, n_starts)
    gain = result.gain
    if result.n_skills == 1 or (switching and gain < _FAINT_GAIN / 3):
        return Discovery.of_one_skill(len(starts))

    phases, repeatable = gain < _SLIGHT_GAIN, _is_repeatable(result)
    if switching and gain > _FAINT_GAIN and (gain < _CLEAR_GAIN or not repeatable):
        stateless = rows._replace(features=np.zeros_like(rows.features))
        action_only = Search(stateless, targets, switching, rng, progress, search.n_skills)
        baseline, rival = action_only.restart(0, n_active=1).score, action_only.restart(0).score
        if not repeatable or rival - baseline > _ACTION_ONLY_SHARE * (result.best.score - baseline):
            rows, search, phases = stateless, action_only, True
            result = action_only.run(min(n_starts, _ACTION_ONLY_RESTARTS))

    model = search.finish(result.best.model)
    skills = mixture.likeliest_skills(model, rows, progress)
    state_dependent_termination = switching and not phases
    state_dependent_termination = (
        state_dependent_termination
        and mixture.switch_predictability(model, rows, skills) > _PREDICTABLE
    )
    agreement = float(np.mean(result.agreements())) if result.runners_up else None
    labels = by_frequency(skills)[np.argsort(order)]
    return Discovery(labels, gain, agreement, result.starts, phases, state_dependent_termination)


def cluster_phases(
    features: np.ndarray, steps: np.ndarray, n_skills: int, window: int, rng: np.random.Generator
) -> Discovery:
    """Cluster steps into phases, for a policy whose action chunks leave no skill to infer.

    The phases describe where the body and the objects are, and which of them move. This is k-means
    on `features` `[S, F]` and their speeds, both smoothed over about `window` steps.
    """
    from scipy.cluster.vq import kmeans, vq
    from scipy.ndimage import gaussian_filter1d

    def smooth(x: np.ndarray) -> np.ndarray:
        episodes = np.split(x, np.flatnonzero(steps == 0)[1:])
        smoothed = [gaussian_filter1d(episode, window, 0, mode="nearest") for episode in episodes]
        return np.concatenate(smoothed)

    speeds = np.abs(np.diff(features, axis=0, prepend=features[:1])) * (steps > 0)[:, None]
    points = smooth(np.hstack([features, speeds / (speeds.std(0) + 1e-6)]))
    sample = points[:: -(-len(points) // 5000)]
    if n_skills == 1 or not sample.size:
        return Discovery.of_one_skill(len(steps))
    centres, _ = kmeans(sample, min(n_skills, len(sample)), 4, 1e-3, seed=rng)
    return Discovery(by_frequency(vq(points, centres)[0]), phases=True)


@dataclass
class Candidate:
    model: Mixture
    score: float  # The log-likelihood per step.
    switches: float  # The number of skill switches per step.
    sample: Rows

    @cached_property
    def labels(self) -> np.ndarray:
        return mixture.likeliest_skills(self.model, self.sample)


class SearchResult(NamedTuple):
    best: Candidate
    runners_up: list[Candidate]
    baseline_score: float  # The log-likelihood per step of a single skill.
    starts: int

    @property
    def gain(self) -> float:
        return self.best.score - self.baseline_score

    @property
    def n_skills(self) -> int:
        return int(self.best.model.active.sum())

    def agreements(self) -> list[float]:
        return [explained_share(self.best.labels, one.labels) for one in self.runners_up]


def explained_share(labels: np.ndarray, others: np.ndarray) -> float:
    """Return the accuracy of `others` `[S]` on `labels` `[S]`, under the best many-to-one map."""
    counts = np.zeros((labels.max() + 1, others.max() + 1))
    np.add.at(counts, (labels, others), 1)
    return float(counts.max(0).sum() / len(labels))


class Search:
    """Fits mixtures to the first episodes, and scores them on the last if there are enough.

    The time that a restart takes does not depend on the number of rows.
    """

    def __init__(
        self,
        rows: Rows,
        targets: Targets,
        switching: bool,
        rng: np.random.Generator,
        progress: Progress,
        n_skills: int,
    ) -> None:
        self.rows, self.sample = to_tensors(rows), take(rows, slice(BLOCK))
        self.n_skills, self.switching, self.rng = n_skills, switching, rng
        self.progress, self.stage = progress, ("skill discovery, start", 0, 1)
        self.floors, self.n_logits = targets.floors, targets.choices.shape[1] * targets.n_values
        firsts, n = np.flatnonzero(rows.starts), len(rows.starts)
        self.full_span = self.train_span = self.test_span = np.array([0, n])
        if len(firsts) >= _MIN_EPISODES_TO_HOLD_OUT:
            cut = firsts[len(firsts) * 3 // 4]
            self.train_span, self.test_span = np.array([0, cut]), np.array([cut, n - cut])

    def run(self, n_starts: int) -> SearchResult:
        """Run up to `n_starts` restarts. Stop early if the best agree or none beats one skill."""
        self.stage = "skill discovery, start", 0, n_starts
        baseline = self.refine(self.restart(0, n_active=1).model).score
        tried: list[Candidate] = []
        for index in range(n_starts):
            self.stage = "skill discovery, start", index + 1, n_starts
            tried = _sort_by_score([*tried, self.restart(index)])
            no_gain = self.switching and tried[0].score < baseline + _NEGLIGIBLE_GAIN
            may_stop = len(tried) >= 2 * len(_INITIALIZATIONS)
            if may_stop and (no_gain or _all_agree(tried[:_FINALISTS])):
                break
        first, *others = _sort_by_score(self.refine(one.model) for one in tried[:_FINALISTS])
        best = self._prune(first, first.score - baseline)
        return SearchResult(best, others, baseline, len(tried))

    def restart(self, index: int, n_active: int | None = None) -> Candidate:
        linear_gain, schedule = _INITIALIZATIONS[index % len(_INITIALIZATIONS)]
        sizes = self.rows.features.shape[1], self.floors, self.n_logits, self.n_skills
        model = mixture.init_mixture(self.rng, *sizes)
        active = np.arange(self.n_skills) < (n_active or self.n_skills)
        prob = _INITIAL_RESAMPLE_PROB * self.switching
        model = model._replace(linear_gain=linear_gain, active=active, resample_prob=prob)
        initial, _ = self._train(model, schedule, self.train_span)
        return self.refine(initial, _SETTLE)

    def refine(self, model: Mixture, schedule: Schedule = _REFINE) -> Candidate:
        model, switches = self._train(model, schedule, self.train_span)
        if self.switching and (n := int(model.active.sum())) > 1:
            model = model._replace(resample_prob=min(max(switches * n / (n - 1), 0.002), 0.3))
        return self._score(model)

    def finish(self, model: Mixture) -> Mixture:
        """Fit to all episodes, and then learn the termination probabilities."""
        self.stage = "skill discovery, final fit", 0, 1
        model, _ = self._train(model, _REFINE, self.full_span)
        if self.switching and model.active.sum() > 1:
            for schedule in (_SHIFT_BOUNDARIES, _FIT_TERMINATION):
                model, _ = self._train(model, schedule, self.full_span)
        return model

    def _train(self, model: Mixture, schedule: Schedule, span: np.ndarray) -> tuple[Mixture, float]:
        self.progress(*self.stage, None)
        key = self.rng.integers(2**32, size=2, dtype=np.uint32)
        trained, _, switches = to_numpy(mixture.fit(model, self.rows, span, schedule, key))
        trained = trained._replace(linear_gain=model.linear_gain, resample_prob=model.resample_prob)
        return trained, float(switches)

    def _score(self, model: Mixture) -> Candidate:
        self.progress(*self.stage, None)
        same_windows = np.array([1, 2], np.uint32)
        _, score, switches = mixture.fit(model, self.rows, self.test_span, _SCORE, same_windows)
        return Candidate(model, float(score), float(switches), self.sample)

    def _prune(self, best: Candidate, gain: float) -> Candidate:
        """Remove skills while the others can replace them, so that no skill is duplicated."""
        # A redundant skill adds capacity, which raises the likelihood more in a closer fit.
        tolerance = 0.2 * max(gain - 0.5, 0) / self.n_skills
        while (active := best.model.active).sum() > 1:
            self.stage = "skill discovery, skills pruned", int((~active).sum()), self.n_skills
            masks = (active & ~np.eye(len(active), dtype=bool))[active]
            fewer = _sort_by_score(self._score(best.model._replace(active=m)) for m in masks)
            if fewer[0].score > best.score - tolerance - _NEGLIGIBLE_GAIN:
                best = fewer[0]
                continue
            if gain < _SLIGHT_GAIN:  # With more training, one skill could imitate all the phases.
                break
            for one in (self.refine(one.model) for one in fewer[:2]):
                if one.score > best.score - tolerance and one.switches <= best.switches:
                    best = one
                    break
            else:
                break
        return best


def _sort_by_score(candidates: Iterable[Candidate]) -> list[Candidate]:
    return sorted(candidates, key=lambda one: -one.score)


def _all_agree(ranked: list[Candidate]) -> bool:
    first, *others = (one.labels for one in ranked)
    pairs = (pair for other in others for pair in ((first, other), (other, first)))
    return all(explained_share(*pair) > _SAME_SKILLS for pair in pairs)


def _search_with_growing_capacity(
    new_search: Callable[[int], Search], max_skills: int, n_starts: int
) -> tuple[Search, SearchResult]:
    """Double the number of skills while most are used and the likelihood improves.

    The time taken then depends on the number of skills in the data, not on the latent's size.
    """
    capacity, gain = min(max_skills, _FIRST_CAPACITY), 0.0
    while True:
        search = new_search(capacity)
        result = search.run(n_starts)
        has_spare = result.n_skills <= _MAX_OCCUPANCY * capacity
        if capacity == max_skills or has_spare or result.gain < gain + _SLIGHT_GAIN:
            return search, result
        capacity, gain = min(max_skills, 2 * capacity), result.gain


def _is_repeatable(result: SearchResult) -> bool:
    chance = int(np.bincount(result.best.labels).max()) / len(result.best.labels)
    return max(result.agreements(), default=1.0) >= chance + _REPEATABLE * (1 - chance)


def _shuffle_rows(starts: np.ndarray, switching: bool, rng: np.random.Generator) -> np.ndarray:
    """Return a permutation of the rows that puts the episodes in random order.

    Without switching, the steps are shuffled too, so that any window samples its whole episode.
    """
    episodes = starts.cumsum() - 1
    within = np.arange(len(starts)) if switching else rng.random(len(starts))
    return np.lexsort((within, rng.permutation(episodes[-1] + 1)[episodes]))
