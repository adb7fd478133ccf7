"""Enumerative search for the programs of a sketch that give the correct answer."""

import functools
import itertools
import math
import time
from collections.abc import Iterable, Iterator

from hgail.domains.programs.interpreter import Draft, Tokens
from hgail.domains.programs.operators import OPERATORS
from hgail.domains.programs.values import is_correct


@functools.cache
def sketches(max_statements: int) -> tuple[Tokens, ...]:
    """Return every possible sequence of operators, shortest first."""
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
    """Yield every valid continuation with the operators of `sketch`, until the CPU `deadline`."""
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
    """Yield the programs that give the correct answer, trying the sketches in `order`.

    It tries at most `max_hypotheses` programs per sketch, and `max_seconds` of CPU time in all.
    """
    deadline = time.process_time() + max_seconds
    openings = functools.cache(lambda operator: list(start.completions((operator,))))
    for first, *rest in itertools.takewhile(lambda _: time.process_time() < deadline, order):
        programs = programs_of(openings(first), tuple(rest), deadline)
        for draft in itertools.islice(programs, max_hypotheses):
            if draft.result is not None and is_correct(draft.result, start.question.answer):
                yield draft
