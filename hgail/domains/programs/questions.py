"""Questions, and the linking of their words to a table's columns and values."""

import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple

from hgail.domains.programs.tables import Table, phrase_of
from hgail.domains.programs.values import Value, Words, date_of, value_of, words_of
from hgail.errors import InputError

MAX_WORDS, MAX_CONSTANTS = 200, 24
_LONGEST_PHRASE = 10

_STOP_LIST = (
    "a an and are as at be by did do does for from had has have he her his how in is it its many "
    "much of on or s she that the their there they this to was were what when where which who with"
)
_STOP_WORDS = frozenset(_STOP_LIST.split())
_NUMERALS = "zero one two three four five six seven eight nine ten eleven twelve"
_ORDINALS = "first second third fourth fifth"
_DIGITS = {word: str(n) for n, word in enumerate(_NUMERALS.split())}
_DIGITS |= {word: str(n) for n, word in enumerate(_ORDINALS.split(), 1)}


class Constant(NamedTuple):
    """A value that a filter can compare with. "A or B" has two values, and matches either."""

    values: tuple[Value, ...]
    place: range  # Its span in the question's words.
    is_cell: bool  # Whether it matches a whole cell.

    @property
    def name(self) -> str:
        return " or ".join(value.text for value in self.values)


class Mention(NamedTuple):
    """A mention of a column in a question."""

    place: range  # The span is empty if the column is not mentioned.
    is_whole: bool


class Question:
    """A question about a table. `answer` lists the items of the correct answer."""

    def __init__(self, text: str, table: Table, answer: Sequence[str] = ()) -> None:
        self.text, self.table, self.words = text, table, words_of(text)
        self.answer = (answer,) if isinstance(answer, str) else tuple(answer)
        if not 1 <= len(self.words) <= MAX_WORDS:
            raise InputError(
                f"The question {text[:80]!r} has {len(self.words):,} words, but must have from 1 "
                f"to {MAX_WORDS}."
            )

    @functools.cached_property
    def constants(self) -> list[Constant]:
        """The question's dates, numbers and phrases that occur in cells, in order of appearance."""
        cells = {phrase for column in self.table.columns for phrase in column.phrases}
        dates = _longest([p for p in self._places(3) if len(p) > 1 and date_of(self._at(p))])
        places = [*self._shared_with(cells), *self._numbers()]
        places = dates + [place for place in places if not _is_inside(place, dates)]
        found: dict[str, Constant] = {}
        for place in sorted(places, key=lambda place: (place.start, place.stop)):
            text, is_cell = " ".join(self._at(place)), phrase_of(self._at(place)) in cells
            text = text if is_cell else _DIGITS.get(text, text)
            found.setdefault(text, Constant((value_of(text),), place, is_cell))
        either = [
            Constant(a.values + b.values, range(a.place.start, b.place.stop), a.is_cell)
            for a, b in itertools.combinations(found.values(), 2)
            if "or" in (between := self.words[a.place.stop : b.place.start]) and len(between) <= 3
        ]
        return [*found.values(), *either][:MAX_CONSTANTS]

    @functools.cached_property
    def mentions(self) -> list[Mention]:
        """For each column, the first longest phrase that its name shares with the question."""
        mentions = []
        for column in self.table.columns:
            name = phrase_of(words_of(column.name))
            place = max(self._shared_with({name}), key=len, default=range(0))
            mentions.append(Mention(place, bool(place) and phrase_of(self._at(place)) == name))
        return mentions

    def _shared_with(self, phrases: set[str]) -> list[range]:
        """Find spans that match a phrase, or a maximal part of one with no stop word at an end."""
        everything, whole, parts = "\n".join(phrases), [], []
        for start, word in enumerate(self.words):
            for stop in range(start + 1, min(start + _LONGEST_PHRASE, len(self.words)) + 1):
                words = self.words[start:stop]
                if (phrase := phrase_of(words)) not in everything:
                    break
                if phrase in phrases and not _STOP_WORDS.issuperset(words):
                    whole.append(range(start, stop))
                elif _STOP_WORDS.isdisjoint((word, words[-1])):
                    parts.append(range(start, stop))
        return whole + [place for place in _longest(parts) if not _is_inside(place, whole)]

    def _numbers(self) -> list[range]:
        digits = [_DIGITS.get(word, word).lstrip("-.")[:1].isdigit() for word in self.words]
        return [place for place in self._places(1) if digits[place.start]]

    def _places(self, longest: int) -> list[range]:
        n = len(self.words)
        return [range(i, i + size) for size in range(1, longest + 1) for i in range(n + 1 - size)]

    def _at(self, place: range) -> Words:
        return self.words[place.start : place.stop]


def _longest(places: list[range]) -> list[range]:
    return [place for place in places if not _is_inside(place, places)]


def _is_inside(place: range, others: list[range]) -> bool:
    return any(len(place) < len(o) and place[0] in o and place[-1] in o for o in others)
