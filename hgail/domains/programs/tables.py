"""Tables, and the matching of values against their columns."""

import functools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from hgail.domains.programs.values import Span, Value, Words, value_of, values_of, words_of
from hgail.errors import InputError

MAX_ROWS, MAX_COLUMNS = 2000, 100

type Rows = int  # A bit set, with bit i for row i.


def rows_of(members: Iterable[int]) -> Rows:
    return sum(1 << row for row in members)


@functools.lru_cache(1024)
def members_of(rows: Rows) -> tuple[int, ...]:
    return tuple(row for row, bit in enumerate(reversed(f"{rows:b}")) if bit == "1")


def phrase_of(words: Words) -> str:
    """Join words without their plural s, padded with spaces so that `in` matches whole words."""
    return f" {' '.join(w.removesuffix('s') if len(w) > 3 else w for w in words)} "


class Split(NamedTuple):
    """The rows of a column, partitioned by how each cell compares with a value."""

    equal: Rows
    above: Rows
    below: Rows


class Column:
    """A column. Its `kind` is "date" or "number" if most non-empty cells are, or else "text".

    `keys` has each cell's sort key, or None if it has none.
    """

    def __init__(self, name: str, texts: Sequence[str]) -> None:
        self.name, self.texts = name, texts
        cells = values_of(texts)
        self.phrases = [phrase_of(value_of(text).words) for text in texts]
        self.filled = rows_of(row for row, cell in enumerate(cells) if cell.words)
        half = self.filled.bit_count() / 2
        self.kind = "text"
        if sum(cell.date is not None and cell.number is None for cell in cells) > half:
            self.kind = "date"
        elif sum(cell.number is not None for cell in cells) > half:
            self.kind = "number"
        self.keys = [span and span[0] for span in map(self._span, cells)]
        self._splits: dict[Value, Split] = {}

    def split(self, value: Value) -> Split:
        if value not in self._splits:
            self._splits[value] = self._split(value)
        return self._splits[value]

    def _split(self, value: Value) -> Split:
        """Match cells by number or date, else by exact words, else by containment."""
        within, above, below = 0, 0, 0
        if span := self._span(value):
            keys = [(row, key) for row, key in enumerate(self.keys) if key is not None]
            above = rows_of(row for row, key in keys if key > span[1])
            below = rows_of(row for row, key in keys if key < span[0])
            within = rows_of(row for row, key in keys if span[0] <= key <= span[1])
        phrase = phrase_of(value.words)
        holding = [row for row, held in enumerate(self.phrases) if phrase in held]
        exactly = [row for row in holding if self.phrases[row] == phrase]
        return Split(within or rows_of(exactly or holding), above, below)

    def _span(self, value: Value) -> Span | None:
        if self.kind == "date":
            return value.date
        if self.kind == "number" and value.number is not None:
            return value.number, value.number
        return None


class Table:
    """A table of text cells. A repeated column name gets a number, as in "Score 2"."""

    def __init__(self, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
        if not (1 <= len(rows) <= MAX_ROWS and 1 <= len(header) <= MAX_COLUMNS):
            raise InputError(
                f"The table has {len(rows):,} rows and {len(header):,} columns under its header, "
                f"but must have 1 to {MAX_ROWS:,} rows and 1 to {MAX_COLUMNS} columns."
            )
        for number, row in enumerate(rows, 1):
            if len(row) != len(header):
                raise InputError(
                    f"Row {number} of the table has {len(row)} cells, but its header has "
                    f"{len(header)}. The first line must name every column."
                )
        self.header, self.rows = header, rows
        self.all_rows: Rows = (1 << len(rows)) - 1

    @functools.cached_property
    def columns(self) -> list[Column]:
        columns: dict[Words, Column] = {}
        for heading, *texts in zip(self.header, *self.rows, strict=True):
            name = first = " ".join(str(heading).split()) or "column"
            count = 1
            while words_of(name) in columns:
                count += 1
                name = f"{first} {count}"
            columns[words_of(name)] = Column(name, [str(text).strip() for text in texts])
        return list(columns.values())
