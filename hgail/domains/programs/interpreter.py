"""The interpreter, which builds a program token by token and lists the legal next tokens.

A token is an integer: first the operators, then `all_rows` and the variables, then the question's
columns and constants. Brackets are not tokens, since operators have fixed arity. In a valid
program:

- every statement but the last selects a non-empty set of rows that differs from its input;
- each such set is used exactly once, the latest first;
- the last statement returns a result.
"""

import functools
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from hgail.domains.programs.operators import COLUMN, OPERATORS, ROWS
from hgail.domains.programs.questions import MAX_CONSTANTS, Question
from hgail.domains.programs.tables import MAX_COLUMNS, Rows
from hgail.domains.programs.values import Result, words_of
from hgail.errors import InputError

type Tokens = tuple[int, ...]

MAX_STATEMENTS = 4
VARIABLES = ("all_rows", *(f"v{i}" for i in range(MAX_STATEMENTS - 1)))
ALL_ROWS = len(OPERATORS)
FIRST_COLUMN = ALL_ROWS + len(VARIABLES)
MAX_TOKENS = FIRST_COLUMN + MAX_COLUMNS + MAX_CONSTANTS
_LEXEME = re.compile(r'"(?:[^"\\]|\\.)*"|[()]|[^\s()]+')


class Draft(NamedTuple):
    """A valid program, or a prefix of one."""

    question: Question
    max_statements: int = 3
    statements: tuple[Tokens, ...] = ()  # The completed statements.
    pending: Tokens = ()
    unused: tuple[tuple[int, Rows], ...] = ()  # The variables not yet used, with their rows.
    result: Result | None = None  # It is set once the program is complete.

    @property
    def tokens(self) -> Tokens:
        return sum(self.statements, ()) + self.pending

    @property
    def sketch(self) -> Tokens:
        return tuple(tokens[0] for tokens in (*self.statements, self.pending) if tokens)

    def allowed(self) -> list[int]:
        """Return exactly the tokens after which the program can still be completed validly."""
        if not self.pending:
            return [draft.statements[-1][0] for draft in self._examples()]
        place = len(self.pending)
        return sorted({draft.statements[-1][place] for draft in self.completions(self.pending)})

    def then(self, token: int) -> "Draft":
        """Return the draft extended by `token`, which must be legal."""
        pending = (*self.pending, token)
        if len(pending) <= len(OPERATORS[pending[0]].takes):
            return self._replace(pending=pending)
        return next(self.completions(pending))

    def completions(self, start: Tokens) -> Iterator["Draft"]:
        """Yield the draft after each valid next statement that begins with `start`."""
        operator, done = OPERATORS[start[0]], len(self.statements)
        if self.result is not None or (operator.selects and done + 1 >= self.max_statements):
            return
        question, n = self.question, operator.takes.count(ROWS)
        all_rows = question.table.all_rows
        named = _arguments(question, operator.takes[n:])
        if begun := start[n + 1 :]:
            named = [pair for pair in named if pair[0][: len(begun)] == begun]
        for given, left in self._sources(n, operator.selects) if named else ():
            variables, rows = zip(*given, strict=True)
            if start[1 : n + 1] != variables[: len(start) - 1]:
                continue
            for tokens, things in named:
                outcome = operator.apply(*rows, *things)
                if not operator.selects and outcome is not None:
                    unused, result = left, outcome
                elif operator.selects and rows[0] != outcome and 0 < outcome <= all_rows:
                    unused, result = (*left, (ALL_ROWS + 1 + done, outcome)), None
                else:
                    continue
                statements = (*self.statements, (start[0], *variables, *tokens))
                draft = Draft(question, self.max_statements, statements, (), unused, result)
                # One unused variable can always be counted, but two may be impossible to combine.
                if len(unused) < 2 or any(draft._examples()):
                    yield draft

    def __str__(self) -> str:
        names = token_names(self.question)
        written = [f"({' '.join(names[t] for t in tokens)})" for tokens in self.statements]
        begun = [f"({' '.join(names[t] for t in self.pending)}"] if self.pending else []
        return " ".join(written + begun)

    def _sources(self, n: int, selects: bool) -> Iterator[tuple[Any, Any]]:
        """Yield each choice of n row arguments, with the variables that remain unused."""
        unused = self.unused
        if len(unused) == n or (selects and unused):
            yield unused[-n:], unused[:-n]
        # Only diff takes two sets, and each must be a single row.
        for_diff = selects and len(unused) == 1 and unused[0][1].bit_count() == 1
        if for_diff or (n == 1 and not unused):
            yield ((ALL_ROWS, self.question.table.all_rows),), unused

    def _examples(self) -> Iterator["Draft"]:
        """Yield one valid next statement for each operator that has any."""
        for token in range(len(OPERATORS)):
            yield from itertools.islice(self.completions((token,)), 1)


@functools.lru_cache(2048)
def _arguments(question: Question, kinds: tuple[str, ...]) -> list[tuple[Tokens, tuple[Any, ...]]]:
    """List all choices of constants and columns of these kinds, as (tokens, values)."""
    things: list[Any] = [*question.table.columns, *question.constants]
    tokens, n = range(FIRST_COLUMN, FIRST_COLUMN + len(things)), len(question.table.columns)
    choices = itertools.product(*(tokens[:n] if kind == COLUMN else tokens[n:] for kind in kinds))
    return [(choice, tuple(things[t - FIRST_COLUMN] for t in choice)) for choice in choices]


def token_names(question: Question) -> list[str]:
    named: list[Any] = [*question.table.columns, *question.constants]
    quoted = [json.dumps(thing.name, ensure_ascii=False) for thing in named]
    return [*(operator.name for operator in OPERATORS), *VARIABLES, *quoted]


def interpret(program: str, question: Question, max_statements: int = 3) -> Draft:
    """Parse and run a program. Raises `InputError` at the first illegal token.

    Case and accents are ignored, and one-word names need no quotes.
    """
    draft, is_open = Draft(question, max_statements), False
    names, after_bracket = token_names(question), False
    for number, lexeme in enumerate(_LEXEME.findall(program), 1):
        if draft.pending or after_bracket:
            allowed = {names[token]: token for token in draft.allowed()}
        else:
            allowed = {")": -1} if is_open else {"(": -1} if draft.result is None else {}
        matches = [lexeme] if lexeme in allowed else _matching_names(lexeme, allowed)
        if not matches:
            raise InputError(
                f"Token {number} of the program, {lexeme[:80]}, is not allowed after "
                f"{str(draft) or 'its start'}. Allowed there: {' '.join(allowed) or 'nothing'}"
            )
        is_open, after_bracket = lexeme != ")", lexeme == "("
        if allowed[matches[0]] >= 0:
            draft = draft.then(allowed[matches[0]])
    if is_open or draft.result is None:
        lacks = "a closing bracket" if is_open else "a statement that gives a result"
        raise InputError(f"The program {program[:200]!r} is incomplete: it lacks {lacks}.")
    return draft


def _matching_names(lexeme: str, names: Iterable[str]) -> list[str]:
    words = words_of(lexeme)
    return [name for name in names if words and words_of(name) == words]
