"""Listing the programs of a sketch, and keeping those that give the answer."""

import functools
import itertools
import math
import time
from collections.abc import Iterable, Iterator

from hgail.domains.programs.interpreter import Draft, Tokens
from hgail.domains.programs.operators import OPERATORS
from hgail.domains.programs.values import is_right


@functools.cache
def sketches(max_statements: int) -> tuple[Tokens, ...]:
    """Every sequence of operators that a program could have, the shortest first."""
    selecting = [i for i, operator in enumerate(OPERATORS) if operator.selects]
    return tuple(
        (*before, last)
        for n in range(max_statements)
        for before in itertools.product(selecting, repeat=n)
        for last, operator in enumerate(OPERATORS)
        if not operator.selects and (n > 1 or operator.name != "diff")
    )


def programs_of(
    drafts: Iterable[Draft], sketch: Tokens, deadline: float = math.inf
) -> Iterator[Draft]:
    """Every valid way to go on by the operators of `sketch`, until the processor's `deadline`."""
    if not sketch:
        yield from drafts
        return
    for draft in drafts:
        if time.process_time() >= deadline:
            return
        yield from programs_of(draft.completions(sketch[:1]), sketch[1:], deadline)


def search(
    start: Draft, order: Iterable[Tokens], max_hypotheses: int = 1000, max_seconds: float = 1.0
) -> Iterator[Draft]:
    """The programs that give the question's answer, from each sketch of `order` in turn.

    It tries at most `max_hypotheses` programs of a sketch, and stops after `max_seconds` of
    processor time for them all.
    """
    deadline = time.process_time() + max_seconds
    openings = functools.cache(lambda operator: list(start.completions((operator,))))
    for first, *rest in itertools.takewhile(lambda _: time.process_time() < deadline, order):
        programs = programs_of(openings(first), tuple(rest), deadline)
        for draft in itertools.islice(programs, max_hypotheses):
            if draft.result is not None and is_right(draft.result, start.question.answer):
                yield draft
