"""Give each demonstrated step a value of every latent, from the lowest latent up."""

from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from hgail.algos.columns import as_features, as_targets
from hgail.algos.discovery import Discovery, discover
from hgail.core import random
from hgail.core.batch import Latent
from hgail.data.tree import Tree
from hgail.hierarchy.skills import median_length, segment_starts, skill_values
from hgail.policies.latents import LatentSampler, UniformlyRandomLatentSampler, no_latent
from hgail.policies.stack import Stack

# A higher latent is judged on few rows, one for each segment below, so it must clear more.
_FEWEST_SEGMENTS, _LEAST_AGREEMENT = 100, 0.9


class Demonstrated(NamedTuple):
    """S rows, in NumPy. `steps` counts within each episode, and has gaps after subsampling."""

    observations: Tree
    actions: Tree
    steps: np.ndarray


def find_skills(stack: Stack, shown: Demonstrated, n_starts: int, seed: int) -> list[Discovery]:
    """Latent 0 explains the actions, and each higher latent the choices of the one below."""
    if not stack.samplers:
        return []
    starts, found = shown.steps == 0, []
    features = as_features(stack.spec.observation_space, shown.observations)
    for j, sampler in enumerate(stack.samplers):
        switching = (sampler.scheduler.k or np.inf) <= shown.steps.max()
        n_skills, rng = len(skill_values(sampler.space)), random.generator(seed, "skills", j)
        settings = n_skills, switching, n_starts, rng
        if j == 0:
            targets = as_targets(stack.spec.action_space, shown.actions)
            found.append(discover(features, targets, starts, *settings))
        else:
            found.append(_explain_choices(found[-1].labels, features, starts, settings))
    return found


def as_latent(
    sampler: LatentSampler, labels: np.ndarray, steps: np.ndarray, rng: np.random.Generator
) -> Latent:
    """The labels as a rollout would have recorded them, `[S, 1]`."""
    values, starts = skill_values(sampler.space), steps == 0
    decided = _decisions(labels, steps, sampler.scheduler.k, rng)
    if isinstance(sampler, UniformlyRandomLatentSampler):  # Chance draws the spare values too.
        found = labels.max() + 1
        labels = labels + found * rng.integers(-((labels - len(values)) // found))
    previous = np.roll(values[labels], 1, 0)
    previous[starts] = no_latent(sampler.space, 1)
    return Latent(values[labels][:, None], previous[:, None], decided[:, None], None)


def summarize(found: Discovery, steps: np.ndarray) -> dict[str, float | None]:
    stride = np.median(np.diff(steps)[steps[1:] > 0]) if steps.any() else 1
    return {
        "skills": int(found.labels.max()) + 1,
        "median_length": float(stride * median_length(found.labels, steps == 0)),
        "gain": found.gain,
        "starts": found.starts,
        "agreement": found.agreement,
    }


def describe(summary: dict[str, Any]) -> str:
    """What `summarize` returned, as a sentence."""
    if summary["skills"] == 1:
        return "1 skill, since more explain the demonstrations no better"
    return (
        f"{summary['skills']} skills, median segment {summary['median_length']:g} steps, "
        f"{summary['gain']:.2f} nats better than one skill; {describe_starts(summary)}"
    )


def describe_starts(summary: dict[str, Any]) -> str:
    if summary["agreement"] is None:
        return "the agreement of the starts was not measured"
    return f"the best of {summary['starts']} starts agree on {summary['agreement']:.0%} of steps"


def _explain_choices(
    below: np.ndarray, features: np.ndarray, starts: np.ndarray, settings: tuple
) -> Discovery:
    """The same search, with a row for each segment of the latent below."""
    chosen, n_below = segment_starts(below, starts), below.max() + 1
    nothing = Discovery.of_one_skill(len(below))
    if n_below == 1 or chosen.sum() < max(_FEWEST_SEGMENTS, 2 * starts.sum()):
        return nothing
    previous = np.where(starts, -1, np.roll(below, 1))[chosen, None] == np.arange(n_below)
    seen = np.concatenate([features[chosen], previous], 1)
    found = discover(
        seen, as_targets(spaces.Discrete(n_below), below[chosen]), starts[chosen], *settings
    )
    if found.is_slight or (found.agreement or 0) < _LEAST_AGREEMENT:
        return nothing
    return found._replace(labels=found.labels[chosen.cumsum() - 1])


def _decisions(
    labels: np.ndarray, steps: np.ndarray, k: float | None, rng: np.random.Generator
) -> np.ndarray:
    """Rows at which the level above is taken to have decided.

    Every switch is one, wherever it falls. Enough other rows are drawn, as decisions to stay, to
    make one decision in k steps. A level that learns from these switches as often as the
    demonstrator does, although it is asked only every k steps.
    """
    starts = steps == 0
    changed = segment_starts(labels, starts)
    due = np.minimum(np.diff(steps, prepend=0)[~starts] / (k or np.inf), 1).sum()
    stays = max(due - (changed & ~starts).sum(), due / 3)
    return changed | (rng.random(len(labels)) * (~changed).sum() < stays)
