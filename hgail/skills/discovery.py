"""Which skill made each step of unlabelled episodes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hgail.skills.features import Targets, by_frequency
from hgail.skills.mixture import Rows, foresight, likeliest_skills
from hgail.skills.search import SLIGHT, Outcome, Search

_BLIND_STARTS = 8
_FIRST_ROOM, _CROWDED = 16, 0.75  # Skills, and the share of them in use that calls for more.
_FAINT, _CLEAR = 0.05, 0.5  # Gains over a single skill, in nats a step.
_FORESEEN = 0.5  # The chance that the state gives a switch, where there is one.
_MOST = 0.8  # Of what there is to explain.
_REPEATABLE = 0.4  # Agreement between starts, on a scale from chance, 0, to 1.


class Discovery(NamedTuple):
    labels: np.ndarray  # [S], numbered from the most used.
    gain: float = 0.0  # In log-likelihood per step, over a single skill.
    agreement: float | None = None  # The share of these labels that the next best starts found too.
    starts: int = 0
    phases: bool = False  # The state alone tells which skill is active.
    cued: bool = False  # It does not, but it tells when a skill ends.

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
) -> Discovery:
    """Label each row with one of at most `n_skills`. Without `switching`, one for each episode.

    Where the state foretells the action, the likelihood barely tells one set of skills from
    another. Then the steps are grouped by their actions alone, into phases of movement, if
    that explains most of them, or if each start that saw the state found something else.
    """
    if n_skills == 1 or not targets.values.size + targets.choices.size:
        return Discovery.of_one_skill(len(starts))
    order = _shuffled(starts, switching, rng)
    firsts = np.diff(starts.cumsum()[order], prepend=0) != 0
    rows = Rows(features[order], targets.values[order], targets.choices[order], firsts)
    search, outcome = _widening(
        lambda room: Search(rows, targets, room, switching, rng), n_skills, n_starts
    )
    gain = outcome.gain
    if outcome.n_skills == 1 or (switching and gain < _FAINT / 3):
        return Discovery.of_one_skill(len(starts))

    phases, repeatable = gain < SLIGHT, _is_repeatable(outcome)
    if switching and gain > _FAINT and (gain < _CLEAR or not repeatable):
        unseen = rows._replace(features=np.zeros_like(rows.features))
        blind = Search(unseen, targets, search.n_skills, switching, rng)
        nothing, rival = blind.start(0, n_alive=1).score, blind.start(0).score
        if not repeatable or rival - nothing > _MOST * (outcome.best.score - nothing):
            rows, search, phases = unseen, blind, True
            outcome = blind.run(min(n_starts, _BLIND_STARTS))

    model = search.finish(outcome.best.model)
    skills = likeliest_skills(model, rows)
    cued = switching and not phases and foresight(model, rows, skills) > _FORESEEN
    agreement = float(np.mean(outcome.agreements())) if outcome.runners_up else None
    labels = by_frequency(skills)[np.argsort(order)]
    return Discovery(labels, gain, agreement, outcome.starts, phases, cued)


def cluster_phases(
    features: np.ndarray, steps: np.ndarray, n_skills: int, window: int, rng: np.random.Generator
) -> Discovery:
    """Skills for a policy whose chunks already explain the demonstrator's lasting deviations.

    What is left to name is where the body and the objects are, and which of them move. So this is
    k-means on the features and on their speeds, each averaged over about `window` steps.
    """
    from scipy.cluster.vq import kmeans, vq
    from scipy.ndimage import gaussian_filter1d

    def smooth(x: np.ndarray) -> np.ndarray:
        episodes = np.split(x, np.flatnonzero(steps == 0)[1:])
        return np.concatenate(
            [gaussian_filter1d(one, window, 0, mode="nearest") for one in episodes]
        )

    speeds = np.abs(np.diff(features, axis=0, prepend=features[:1])) * (steps > 0)[:, None]
    points = smooth(np.hstack([features, speeds / (speeds.std(0) + 1e-6)]))
    sample = points[:: -(-len(points) // 5000)]
    if n_skills == 1 or not sample.size:
        return Discovery.of_one_skill(len(steps))
    centres, _ = kmeans(sample, min(n_skills, len(sample)), 4, 1e-3, seed=rng)
    return Discovery(by_frequency(vq(points, centres)[0]), phases=True)


def _widening(among: Callable[[int], Search], most: int, n_starts: int) -> tuple[Search, Outcome]:
    """Search among a few skills, and then among twice as many while they fill the room and gain.

    So the time follows the skills that there are, and not the values that the latent has.
    """
    room, gain = min(most, _FIRST_ROOM), 0.0
    while True:
        search = among(room)
        outcome = search.run(n_starts)
        if room == most or outcome.n_skills <= _CROWDED * room or outcome.gain < gain + SLIGHT:
            return search, outcome
        room, gain = min(most, 2 * room), outcome.gain


def _is_repeatable(outcome: Outcome) -> bool:
    chance = np.bincount(outcome.best.labels).max() / len(outcome.best.labels)
    return max(outcome.agreements(), default=1.0) >= chance + _REPEATABLE * (1 - chance)


def _shuffled(starts: np.ndarray, switching: bool, rng: np.random.Generator) -> np.ndarray:
    """The rows, with the episodes in random order.

    Without switching, the steps are shuffled too, so that any window samples its whole episode.
    """
    episodes = starts.cumsum() - 1
    within = np.arange(len(starts)) if switching else rng.random(len(starts))
    return np.lexsort((within, rng.permutation(episodes[-1] + 1)[episodes]))
