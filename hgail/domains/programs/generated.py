"""Synthetic tables and questions. Test tables share no words with training tables."""

import contextlib
import itertools
import random

from hgail.domains.programs.interpreter import interpret
from hgail.domains.programs.questions import Question
from hgail.domains.programs.tables import Table
from hgail.domains.programs.templates import TEMPLATES
from hgail.domains.programs.values import MONTHS, format_result
from hgail.errors import InputError

_SYLLABLES = [c + v for c in "bdgklmnprtvz" for v in "aiou"]
_COLUMNS = ("name", "group", "kind", "a", "b", "day")


def generate(number: int, held_out: bool, seed: int, max_statements: int) -> tuple[Question, str]:
    """Return a question about a new table, and its program. `number` selects the template."""
    rng = random.Random(f"{seed} {held_out} {number}")
    programs = [program for program in TEMPLATES if program.count("(") <= max_statements]
    template = programs[number % len(programs)]
    while True:
        table, fillers = _table(rng, held_out)
        question = Question(rng.choice(TEMPLATES[template]).format_map(fillers), table)
        program = template.format_map({name: f'"{text}"' for name, text in fillers.items()})
        with contextlib.suppress(InputError):  # For example, there is no row after the last.
            result = interpret(program, question, max_statements).result
            question.answer = format_result(result or 0.0)
            return question, program


def _table(rng: random.Random, held_out: bool) -> tuple[Table, dict[str, str]]:
    """Return a random table, and the texts that fill the templates' placeholders."""
    n = rng.randint(10, 16)
    # Even numbers encode training words, and odd numbers encode held-out words.
    words = map(_word, rng.sample(range(held_out, len(_SYLLABLES) ** 3, 2), 2 * (n + 14)))

    def names(count: int) -> list[str]:
        return [" ".join(itertools.islice(words, rng.choice((1, 1, 2)))) for _ in range(count)]

    cells = {
        "name": names(n),
        "group": rng.choices(names(rng.randint(3, 4)), k=n),
        "kind": rng.choices(names(rng.randint(3, 4)), k=n),
        "a": _numbers(rng, n),
        "b": _numbers(rng, n),
        "day": [_date(rng) for _ in range(n)],
    }
    fillers = dict(zip(_COLUMNS, names(len(_COLUMNS)), strict=True))
    fillers["x"], fillers["y"] = rng.sample(cells["name"], 2)
    fillers["either"] = f"{fillers['x']} or {fillers['y']}"
    fillers["g"], fillers["k"] = rng.choice(cells["group"]), rng.choice(cells["kind"])
    # The bound usually equals a cell, since only then do "more than" and "at least" differ.
    fillers["n"] = str(int(rng.choice(cells["a"]).replace(",", "")) + (rng.random() < 0.25))
    fillers["d"] = rng.choice(cells["day"]) if rng.random() < 0.75 else str(rng.randint(1970, 2010))
    order = rng.sample(_COLUMNS, len(_COLUMNS))
    rows = list(zip(*(cells[column] for column in order), strict=True))
    return Table([fillers[column] for column in order], rows), fillers


def _word(number: int) -> str:
    n = len(_SYLLABLES)
    return "".join(_SYLLABLES[number // n**place % n] for place in range(3)).capitalize()


def _numbers(rng: random.Random, n: int) -> list[str]:
    return [f"{number:,}" for number in rng.sample(range(rng.choice((60, 500, 20_000))), n)]


def _date(rng: random.Random) -> str:
    return f"{rng.randint(1, 28)} {rng.choice(MONTHS).capitalize()} {rng.randint(1960, 2020)}"
