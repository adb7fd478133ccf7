"""Synthetic tables and questions. Test tables share no words with training tables."""

import contextlib
import itertools
import random

from hgail.domains.programs.interpreter import interpret
from hgail.domains.programs.questions import Question
from hgail.domains.programs.tables import Table
from hgail.domains.programs.values import MONTHS, format_result
from hgail.errors import InputError

_SYLLABLES = [c + v for c in "bdgklmnprtvz" for v in "aiou"]
_COLUMNS = ("name", "group", "kind", "a", "b", "day")

# Each template is a program and three wordings of its question. Of the columns, {name} has distinct
# texts, {group} and {kind} have repeated ones, {a} and {b} have numbers, and {day} has dates. Of
# the values, {x} and {y} are names, {g} is a group, {k} a kind, {n} a number and {d} a date.
TEMPLATES = {
    "(count all_rows)": (
        "how many entries are listed?",
        "what is the number of {name} in the table?",
        "how many {name} are there in all?",
    ),
    "(sum all_rows {a})": (
        "what is the total {a}?",
        "how many {a} are there when all are added up?",
        "give the sum of {a} over every {name}.",
    ),
    "(average all_rows {a})": (
        "what is the average {a}?",
        "how many {a} does a {name} have on average?",
        "give the mean of the {a} column.",
    ),
    "(mode all_rows {group})": (
        "which {group} appears the most?",
        "what is the most common {group}?",
        "name the {group} that is listed most often.",
    ),
    "(filter_eq all_rows {x} {name}) (hop v0 {a})": (
        "what is the {a} of {x}?",
        "how many {a} did {x} have?",
        "for the {name} {x}, what was the number of {a}?",
    ),
    "(filter_eq all_rows {g} {group}) (hop v0 {name})": (
        "which {name} belong to {g}?",
        "list every {name} whose {group} is {g}.",
        "who is from {g}?",
    ),
    "(filter_eq all_rows {g} {group}) (count v0)": (
        "how many {name} are from {g}?",
        "how many times is {g} listed as the {group}?",
        "what is the number of entries with {g}?",
    ),
    "(filter_ne all_rows {g} {group}) (count v0)": (
        "how many {name} are not from {g}?",
        "how many entries have a {group} other than {g}?",
        "apart from those of {g}, how many are listed?",
    ),
    "(filter_gt all_rows {n} {a}) (count v0)": (
        "how many {name} had more than {n} {a}?",
        "how many times was the {a} above {n}?",
        "what is the number of entries with {a} over {n}?",
    ),
    "(filter_ge all_rows {n} {a}) (count v0)": (
        "how many {name} had at least {n} {a}?",
        "how many times was the {a} {n} or more?",
        "count the entries with no fewer than {n} {a}.",
    ),
    "(filter_lt all_rows {d} {day}) (count v0)": (
        "how many {name} came before {d}?",
        "how many entries have a {day} earlier than {d}?",
        "prior to {d}, how many were there?",
    ),
    "(filter_le all_rows {n} {a}) (sum v0 {b})": (
        "what is the total {b} of those with at most {n} {a}?",
        "where the {a} is {n} or less, what do the {b} add up to?",
        "sum the {b} of every {name} with no more than {n} {a}.",
    ),
    "(filter_eq all_rows {g} {group}) (average v0 {a})": (
        "what is the average {a} for {g}?",
        "on average, how many {a} does a {name} from {g} have?",
        "where the {group} is {g}, what is the mean {a}?",
    ),
    "(argmax all_rows {a}) (hop v0 {name})": (
        "which {name} has the most {a}?",
        "who had the highest {a}?",
        "the largest {a} belongs to which {name}?",
    ),
    "(argmin all_rows {a}) (hop v0 {b})": (
        "what is the {b} of the {name} with the least {a}?",
        "where the {a} is lowest, what is the {b}?",
        "how many {b} did the one with the fewest {a} have?",
    ),
    "(argmax all_rows {day}) (hop v0 {name})": (
        "which {name} has the latest {day}?",
        "what is the most recent {name}?",
        "going by {day}, who is the newest?",
    ),
    "(first all_rows) (hop v0 {name})": (
        "what is the first {name} listed?",
        "which {name} is at the top of the table?",
        "who comes first on the chart?",
    ),
    "(last all_rows) (hop v0 {a})": (
        "what is the last {a} listed?",
        "how many {a} does the {name} at the bottom of the table have?",
        "give the {a} of the final entry.",
    ),
    "(filter_eq all_rows {x} {name}) (next v0) (hop v1 {name})": (
        "which {name} comes after {x}?",
        "who is listed next after {x}?",
        "{x} is just above which {name}?",
    ),
    "(filter_eq all_rows {x} {name}) (previous v0) (hop v1 {name})": (
        "which {name} comes before {x}?",
        "who is listed previous to {x}?",
        "{x} is just below which {name}?",
    ),
    "(filter_eq all_rows {x} {name}) (filter_eq all_rows {y} {name}) (diff v0 v1 {a})": (
        "what is the difference in {a} between {x} and {y}?",
        "by how many {a} do {x} and {y} differ?",
        "how far is {x} from {y} in {a}?",
    ),
    "(filter_eq all_rows {x} {name}) (same v0 {group}) (hop v1 {name})": (
        "which {name} have the same {group} as {x}?",
        "who shares a {group} with {x}?",
        "besides {x}, which other {name} are in that {group}?",
    ),
    "(filter_eq all_rows {either} {name}) (argmax v0 {a}) (hop v1 {name})": (
        "who has more {a}, {x} or {y}?",
        "which {name} had the higher {a}: {x} or {y}?",
        "does {x} or {y} have the greater {a}?",
    ),
    "(filter_eq all_rows {g} {group}) (argmin v0 {a}) (hop v1 {name})": (
        "which {name} from {g} has the least {a}?",
        "among those whose {group} is {g}, who had the lowest {a}?",
        "the smallest {a} in {g} belongs to which {name}?",
    ),
    "(filter_eq all_rows {k} {kind}) (last v0) (hop v1 {day})": (
        "what is the {day} of the last entry listed with {k}?",
        "of those whose {kind} is {k}, what {day} does the final one have?",
        "give the {day} of the {k} that is nearest the bottom of the table.",
    ),
    "(filter_gt all_rows {d} {day}) (argmax v0 {a}) (hop v1 {name})": (
        "which {name} had the most {a} after {d}?",
        "of those with a {day} later than {d}, who has the highest {a}?",
        "after {d}, the largest {a} belongs to which {name}?",
    ),
    "(filter_eq all_rows {g} {group}) (filter_lt v0 {n} {a}) (count v1)": (
        "how many {name} from {g} had less than {n} {a}?",
        "how many times did {g} have a {a} under {n}?",
        "count the entries with {a} below {n} whose {group} is {g}.",
    ),
}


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
