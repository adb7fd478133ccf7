"""Labels each demonstrated step with a value of every latent, from the lowest latent up."""

from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from hgail.core import random
from hgail.core.batch import Expert, Latent
from hgail.core.program import to_numpy
from hgail.data import motion
from hgail.data.tree import Tree, take
from hgail.policies.latents import LatentSampler, UniformlyRandomLatentSampler, no_latent
from hgail.policies.stack import Stack
from hgail.skills.codes import median_length, segment_starts, skill_values
from hgail.skills.discovery import Discovery, cluster_phases, discover
from hgail.skills.features import as_features, as_targets, by_frequency
from hgail.skills.progress import Progress

# A higher latent is fitted to only one row per segment below, so its restarts must agree closely.
_MIN_AGREEMENT = 0.9
_SIGNIFICANT, _MAX_TRANSITIONS = 3.5, 32  # A z-score, and the number of transitions tested.


class DemonstratedSteps(NamedTuple):
    """S steps as NumPy arrays. `steps` indexes each episode, and has gaps after subsampling."""

    observations: Tree
    actions: Tree
    steps: np.ndarray

    @classmethod
    def of(cls, expert: Expert) -> "DemonstratedSteps":
        batch = expert.batch
        return take(to_numpy(cls(batch.observations, batch.actions, batch.steps)), np.s_[:, 0])


def find_skills(
    stack: Stack, demos: DemonstratedSteps, n_starts: int, seed: int, progress: Progress
) -> list[Discovery]:
    """Discover skills. Latent 0 explains the actions, and each higher latent the one below it."""
    if not stack.samplers:
        return []
    starts, found = demos.steps == 0, []
    features = as_features(stack.spec.observation_space, demos.observations)
    for j, sampler in enumerate(stack.samplers):
        switching = (sampler.scheduler.k or np.inf) <= demos.steps.max()
        n_skills, rng = len(skill_values(sampler.space)), random.generator(seed, "skills", j)
        settings = n_skills, switching, n_starts, rng, progress
        if j == 0 and stack.base and _observation_explains_actions(features, demos):
            n_phases = n_skills if switching else 1
            found.append(cluster_phases(features, demos.steps, n_phases, stack.base.chunk, rng))
        elif j == 0:
            targets = as_targets(stack.spec.action_space, demos.actions)
            found.append(discover(features, targets, starts, *settings))
        else:
            found.append(_explain_choices(found[-1].labels, features, starts, settings))
    return found


def _observation_explains_actions(features: np.ndarray, demos: DemonstratedSteps) -> bool:
    rows = features, demos.actions.reshape(len(features), -1), demos.steps
    return motion.action_errors(*take(rows, slice(motion.MOST_ROWS))).share < motion.LEAST_HIDDEN


def as_latent(
    sampler: LatentSampler, found: Discovery, steps: np.ndarray, rng: np.random.Generator
) -> Latent:
    """Return the labels as the `Latent` `[S, 1]` that a rollout would have recorded."""
    values, labels = skill_values(sampler.space), found.labels
    k = 1 if follows_state(sampler, found) else sampler.scheduler.k
    decided = _decisions(labels, steps, k, rng)
    if isinstance(sampler, UniformlyRandomLatentSampler):  # The prior also samples unused values.
        n = labels.max() + 1
        labels = labels + n * rng.integers((len(values) - 1 - labels) // n + 1)
    previous = np.roll(values[labels], 1, 0)
    previous[steps == 0] = no_latent(sampler.space, 1)
    return Latent(values[labels][:, None], previous[:, None], decided[:, None], None)


def follows_state(sampler: LatentSampler, found: Discovery) -> bool:
    """Return whether the level above can infer the skill from the state alone at any step."""
    return found.phases and not isinstance(sampler, UniformlyRandomLatentSampler)


def summarize(sampler: LatentSampler, found: Discovery, steps: np.ndarray) -> dict[str, Any]:
    stride = np.median(np.diff(steps)[steps[1:] > 0]) if steps.any() else 1
    return {
        "skills": int(found.labels.max()) + 1,
        "median_length": float(stride * median_length(found.labels, steps == 0)),
        "gain": found.gain,
        "starts": found.starts,
        "agreement": found.agreement,
        "phases": follows_state(sampler, found),
    }


def describe(summary: dict[str, Any]) -> str:
    """Format the result of `summarize` as a sentence."""
    if summary["skills"] == 1:
        return "1 skill, since more explain the demonstrations no better"
    worth = f"{summary['gain']:.2f} nats a step better than one"
    return (
        f"{summary['skills']} skills ({'phases of the state' if summary['phases'] else worth}), "
        f"median segment {summary['median_length']:g} steps"
        + (f"; {describe_starts(summary)}" if summary["starts"] else "")
    )


def describe_starts(summary: dict[str, Any]) -> str:
    if summary["agreement"] is None:
        return "the agreement of the starts was not measured"
    return f"the best of {summary['starts']} starts agree on {summary['agreement']:.0%} of steps"


def _explain_choices(
    below: np.ndarray, features: np.ndarray, starts: np.ndarray, settings: tuple
) -> Discovery:
    """Discover a higher latent from the labels `below` `[S]`, with one row for each segment."""
    chosen, n_below = segment_starts(below, starts), below.max() + 1
    before, choices = np.where(starts, -1, np.roll(below, 1))[chosen], below[chosen]
    if not has_patterns(before, choices, starts[chosen]):
        return Discovery.of_one_skill(len(below))
    seen = np.concatenate([features[chosen], before[:, None] == np.arange(n_below)], 1)
    found = discover(seen, as_targets(spaces.Discrete(n_below), choices), starts[chosen], *settings)
    if found.phases or (found.agreement or 0) < _MIN_AGREEMENT:
        return Discovery.of_one_skill(len(below))
    return found._replace(labels=found.labels[chosen.cumsum() - 1])


def has_patterns(before: np.ndarray, choices: np.ndarray, starts: np.ndarray) -> bool:
    """Test whether nearby `choices` `[S]` are more correlated than in a Markov chain.

    If they are not, no higher latent can explain them, and the search is skipped. In a Markov chain
    the residuals of different transitions are uncorrelated, so each sum below is near 0.
    """
    transitions = by_frequency((before + 1) * (choices.max() + 1) + choices)
    made = transitions[:, None] == np.arange(min(transitions.max() + 1, _MAX_TRANSITIONS))
    same = before[:, None] == before[made.argmax(0)]
    residuals = made - same * (made.sum(0) / same.sum(0))
    nearby = np.add.reduceat(residuals, np.flatnonzero(starts | (np.arange(len(starts)) % 8 == 0)))
    together, spread = nearby.T @ nearby - residuals.T @ residuals, (nearby**2).T @ nearby**2
    return bool((together > _SIGNIFICANT * np.sqrt(spread + 1)).any())


def _decisions(
    labels: np.ndarray, steps: np.ndarray, k: float | None, rng: np.random.Generator
) -> np.ndarray:
    """Return the mask `[S]` of the rows that count as decisions of the level above.

    Every switch is a decision. Other rows are sampled as decisions to keep the skill, to give one
    decision per k steps. A level that is cloned on these switches as often as the demonstrator,
    although it decides only every k steps.
    """
    starts = steps == 0
    changed = segment_starts(labels, starts)
    due = np.minimum(np.diff(steps, prepend=0)[~starts] / (k or np.inf), 1).sum()
    stays = max(due - (changed & ~starts).sum(), due / 3)
    return changed | (rng.random(len(labels)) * (~changed).sum() < stays)
