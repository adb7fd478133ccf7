"""Synthetic tables and questions. Test tables share no words with training tables."""

import contextlib
import itertools
import random

from hgail.domains.programs.interpreter import interpret
from hgail.domains.programs.questions import Question
from hgail.domains.programs.tables import Table
from hgail.domains.programs.templates import TEMPLATES
from hgail.domains.programs.values import MONTHS, spelled
from hgail.errors import InputError

_SYLLABLES = [c + v for c in "bdgklmnprtvz" for v in "aiou"]
_COLUMNS = ("name", "group", "kind", "a", "b", "day")


def generate(number: int, held_back: bool, seed: int, max_statements: int) -> tuple[Question, str]:
    """Return a question about a new table, and its program. `number` selects the template."""
    rng = random.Random(f"{seed} {held_back} {number}")
    programs = [program for program in TEMPLATES if program.count("(") <= max_statements]
    template = programs[number % len(programs)]
    while True:
        table, slots = _table(rng, held_back)
        question = Question(rng.choice(TEMPLATES[template]).format_map(slots), table)
        program = template.format_map({slot: f'"{text}"' for slot, text in slots.items()})
        with contextlib.suppress(InputError):  # For example, there is no row after the last.
            question.answer = spelled(interpret(program, question, max_statements).result or 0.0)
            return question, program


def _table(rng: random.Random, held_back: bool) -> tuple[Table, dict[str, str]]:
    """Return a random table, and the texts that fill the templates' placeholders."""
    n = rng.randint(10, 16)
    # Even numbers encode training words, and odd numbers encode held-out words.
    words = map(_word, rng.sample(range(held_back, len(_SYLLABLES) ** 3, 2), 2 * (n + 14)))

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
    slots = dict(zip(_COLUMNS, names(len(_COLUMNS)), strict=True))
    slots["x"], slots["y"] = rng.sample(cells["name"], 2)
    slots["either"] = f"{slots['x']} or {slots['y']}"
    slots["g"], slots["k"] = rng.choice(cells["group"]), rng.choice(cells["kind"])
    # The bound usually equals a cell, since only then do "more than" and "at least" differ.
    slots["n"] = str(int(rng.choice(cells["a"]).replace(",", "")) + (rng.random() < 0.25))
    slots["d"] = rng.choice(cells["day"]) if rng.random() < 0.75 else str(rng.randint(1970, 2010))
    order = rng.sample(_COLUMNS, len(_COLUMNS))
    rows = list(zip(*(cells[column] for column in order), strict=True))
    return Table([slots[column] for column in order], rows), slots


def _word(number: int) -> str:
    n = len(_SYLLABLES)
    return "".join(_SYLLABLES[number // n**place % n] for place in range(3)).capitalize()


def _numbers(rng: random.Random, n: int) -> list[str]:
    return [f"{number:,}" for number in rng.sample(range(rng.choice((60, 500, 20_000))), n)]


def _date(rng: random.Random) -> str:
    return f"{rng.randint(1, 28)} {rng.choice(MONTHS).capitalize()} {rng.randint(1960, 2020)}"
