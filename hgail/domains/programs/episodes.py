"""Conversion of the programs in MAPO's memory buffer to training episodes for each level.

The buffer stores only tokens, since observations would take a thousand times the memory.
"""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from hgail.algos.episodes import Episodes
from hgail.data.masks import MASK
from hgail.data.padding import padded
from hgail.data.tree import Tree, take, to_one_capacity
from hgail.domains.programs.interpreter import Draft, Tokens
from hgail.domains.programs.observations import observation_space, observe
from hgail.domains.programs.search import sketches
from hgail.errors import RunError


def as_tokens(programs: Sequence[Tokens]) -> Episodes:
    actions = np.array([token for tokens in programs for token in tokens], np.int32)
    return Episodes.of(None, actions, list(map(len, programs)))._replace(steps={"actions": actions})


def rebuild_episodes(
    start: Callable[[int], Draft], numbers: np.ndarray, programs: Episodes, like: Tree
) -> tuple[list[Draft], Episodes]:
    """Rerun `programs` on the questions `numbers`, and return their drafts and unforced steps.

    Observations are padded to at least the capacity of `like`, to limit recompilation.
    """
    observed = functools.cache(observe)  # Programs often share prefixes.
    actions: list[int] = []
    drafts, seen, lengths = [], [], []
    split = np.split(programs.steps["actions"], programs.firsts[1:])
    for number, tokens in zip(numbers.tolist(), split, strict=True):
        draft, before = start(number), len(actions)
        for token in tokens.tolist():
            observation = observed(draft, number)
            if not observation[MASK][token : token + 1].any():
                raise RunError(
                    f"A stored program no longer fits the question {draft.question.text!r}. "
                    "If the data has changed, start a new run from this one with --init_from."
                )
            if not draft.tokens or observation[MASK].sum() > 1:
                seen.append(observation)
                actions.append(token)
            draft = draft.then(token)
        drafts.append(draft)
        lengths.append(len(actions) - before)
    space = observation_space(drafts[0].max_statements)
    arrays, _ = to_one_capacity([padded(space, seen), take(like, slice(0))])
    return drafts, Episodes.of(arrays, np.array(actions, np.int32), lengths)


def as_sketches(drafts: Sequence[Draft], episodes: Episodes, shares: np.ndarray) -> Episodes:
    """Convert the output of `rebuild_episodes` to sketch decisions, with `shares` as returns."""
    numbering = _numbering(drafts[0].max_statements)
    values = np.array([numbering[draft.sketch] for draft in drafts], np.int32)
    latent = {"value": values, "previous": np.full_like(values, -1), "decided": values >= 0}
    first = take(episodes.steps, episodes.firsts)
    return Episodes.of(first["observations"], first["actions"], [1] * len(drafts), shares, [latent])


@functools.cache
def _numbering(max_statements: int) -> dict[Tokens, int]:
    return {sketch: number for number, sketch in enumerate(sketches(max_statements))}
