"""Parsing of text into words, numbers and dates, and the comparison of answers."""

import functools
import math
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

type Words = tuple[str, ...]
type Span = tuple[float, float]  # An interval, as its first and last point.
type Result = float | tuple[str, ...]  # A program returns a number, or the texts of cells.

_MONTHS = "january february march april may june july august september october november december"
MONTHS = _MONTHS.split()
_MONTH_OF = {name[:n]: i for i, name in enumerate(MONTHS, 1) for n in (3, 9)} | {"sept": 9}
_PLAIN = str.maketrans("‘’´`“”‐‑‒–—−", "''''\"\"------")
_ISO = r"\d{4}[-/]\d\d[-/]\d\d"
_WORD = re.compile(rf"{_ISO}|(?<!\w)-?\.?\d+(?:[,.:]\d+)*(?!\w)|\w+")
_NUMBER = re.compile(
    r"(?P<sign>(?<![\w.])-)?[$£€]?(?:"
    r"(?P<clock>\d+(?::\d\d){1,2}(?:\.\d+)?)"
    r"|(?P<grouped>\d{1,3}(?:[, ]\d{3})+(?!\d)(?:\.\d+)?)"
    r"|(?P<plain>\d+(?:[.,]\d+)?(?:e[-+]\d\d?)?|(?<!\w)\.\d+))"
)
_NO_NUMBER = re.compile(rf"{_ISO}|\d\d?([/.-])\d\d?\1\d\d|#[A-Z]")  # Dates, and "#DIV/0!".
_EITHER_ORDER = re.compile(r"(\d\d?)[/.-](\d\d?)[/.-](\d{4})")
_DECIMAL_COMMA = re.compile(r"-?(?:\d[\d.\s]*,\d\d?|\d{1,3}(?:\.\d{3}){2,})")
_DECIMAL_POINT = re.compile(r"\d\.\d\d?(?!\d)|\d,\d{3}[,.]\d")
_FOOTNOTES = re.compile(r"(?<=.)(?:\[[^][]*\]|[•♦†‡*#+]| \([^()]*\)){1,8}$")
_UNIT = re.compile(r" ?(?:%|[a-z]+)?")


class Value(NamedTuple):
    """A parsed cell or phrase of a question."""

    text: str
    words: Words
    number: float | None  # The first number in the text. A time, such as 2:37.5, is in seconds.
    date: Span | None  # In years. "May 2010" spans a month, and "2010" a year.


@functools.lru_cache(2**16)
def value_of(text: str) -> Value:
    words = words_of(text)
    date = date_of(words)
    has_none = (date and len(words) > 1) or _NO_NUMBER.match(text)
    return Value(text, words, None if has_none else _number(_NUMBER.search(_normalize(text))), date)


def values_of(column: Sequence[str]) -> list[Value]:
    """Parse a column, using all its cells to resolve ambiguous ones such as 01/02/2024 or 1.234."""
    texts = list(column)
    dates = {row: found for row, x in enumerate(texts) if (found := _EITHER_ORDER.fullmatch(x))}
    # Find which of the first two numbers could be the month in every date.
    months = [place for place in (1, 2) if all(int(d[place]) <= 12 for d in dates.values())]
    if len(months) == 1:
        month, day = (1, 2) if months == [1] else (2, 1)
        for row, date in dates.items():
            texts[row] = f"{date[3]}-{date[month]:0>2}-{date[day]:0>2}"
    elif any(map(_DECIMAL_COMMA.fullmatch, texts)) and not any(map(_DECIMAL_POINT.search, texts)):
        texts = [text.replace(".", "").replace(",", ".") for text in texts]
    return list(map(value_of, texts))


def words_of(text: str) -> Words:
    """Tokenise in lower case without accents. A number, a time or an ISO date is one word."""
    return tuple(_WORD.findall(_normalize(text)))


def date_of(words: Words) -> Span | None:
    """Parse a year, an ISO date, or a month's name with a day, a year or both, as an interval."""
    year, month, day = 0, 0, 0
    if words and re.fullmatch(_ISO, words[0]):
        year, month, day = map(int, re.split("[-/]", words[0]))
        words = ()
    for word in words:
        if word in _MONTH_OF and not month:
            month = _MONTH_OF[word]
        elif re.fullmatch(r"[12]\d{3}", word) and not year:
            year = int(word)
        elif (found := re.fullmatch(r"([0-3]?\d)(st|nd|rd|th)?", word)) and not day:
            day = int(found[1])
        else:
            return None
    if not (month or (year and not day)):
        return None
    # A year has 13 × 32 positions, so that a missing month or day (0) sorts first.
    first, last = 32 * month + day, 32 * (month or 12) + (day or 31)
    return year + first / 416, year + last / 416


@functools.lru_cache(1024)  # A search produces the same few results many times.
def is_correct(result: Result, answer: tuple[str, ...]) -> bool:
    """Return whether the items match in any order, as text, as numbers or as dates."""
    if isinstance(result, float):
        return len(answer) == 1 and _close(result, _reading(answer[0]).amount)
    found = set(map(_reading, result))
    if len({reading.text for reading in found}) != len({_reading(x).text for x in answer}):
        return False
    return all(any(_agree(reading, _reading(item)) for reading in found) for item in answer)


def format_result(result: Result) -> tuple[str, ...]:
    return (f"{result:.12g}",) if isinstance(result, float) else result


class _Reading(NamedTuple):
    text: str  # The text without footnotes, a trailing parenthesis, quotes or a full stop.
    number: float | None  # It is set if the whole text is a number.
    amount: float | None  # Like `number`, but a unit may follow, as in "17 years".
    date: Span | None


@functools.lru_cache(2**16)
def _reading(text: str) -> _Reading:
    text = _FOOTNOTES.sub("", _normalize(text)).strip().removesuffix(".").strip('"')
    found = _NUMBER.match(text)
    rest = text[found.end() :] if found else ""
    amount = _number(found) if _UNIT.fullmatch(rest) else None
    return _Reading(text, None if rest else amount, amount, date_of(words_of(text)))


def _agree(found: _Reading, wanted: _Reading) -> bool:
    same_date = found.date is not None and found.date == wanted.date
    return found.text == wanted.text or same_date or _close(found.number, wanted.amount)


def _close(a: float | None, b: float | None) -> bool:
    return a is not None and b is not None and abs(a - b) < 1e-6


def _number(found: re.Match[str] | None) -> float | None:
    if found is None:
        return None
    if found["clock"]:
        size = sum(float(x) * 60**i for i, x in enumerate(reversed(found["clock"].split(":"))))
    else:
        size = float(re.sub("[, ]", "", found["grouped"] or found["plain"].replace(",", ".")))
    return (-size if found["sign"] else size) if math.isfinite(size) else None


def _normalize(text: str) -> str:
    if not text.isascii():
        letters = unicodedata.normalize("NFKD", text.translate(_PLAIN))
        text = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return " ".join(text.lower().split())
