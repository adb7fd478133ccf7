"""The operators of the language. An inapplicable operator returns None or an empty row set."""

from collections.abc import Callable
from functools import partial, reduce
from operator import or_
from statistics import multimode
from typing import Any, NamedTuple

from hgail.domains.programs.questions import Constant
from hgail.domains.programs.tables import Column, Rows, members_of, rows_of
from hgail.domains.programs.values import Result

ROWS, CONSTANT, COLUMN = "rows", "constant", "column"


class Operator(NamedTuple):
    name: str
    takes: tuple[str, ...]
    apply: Callable[..., Any]
    selects: bool  # Whether it returns rows. Otherwise it returns the result and ends the program.


def _equal(rows: Rows, constant: Constant, column: Column) -> Rows:
    return rows & reduce(or_, [column.split(value).equal for value in constant.values])


def _unequal(rows: Rows, constant: Constant, column: Column) -> Rows:
    return rows & ~_equal(rows, constant, column)


def _compare(above: bool, strict: bool, rows: Rows, constant: Constant, column: Column) -> Rows:
    if column.kind == "text" or len(constant.values) > 1:
        return 0
    split = column.split(constant.values[0])
    if not (split.above or split.below):  # The constant is not comparable with this column.
        return 0
    beyond = split.above if above else split.below
    level = split.equal & ~split.above & ~split.below  # A cell may match by its words alone.
    return rows & (beyond if strict else beyond | level)


def _extreme(pick: Callable[..., float], rows: Rows, column: Column) -> Rows:
    if column.kind == "text" or rows.bit_count() == 1:
        return 0
    keys = _keys(rows, column)
    best = pick(keys.values(), default=None)
    return rows_of(row for row, key in keys.items() if key == best)


def _same(rows: Rows, column: Column) -> Rows:
    if rows.bit_count() > 1 or not rows & column.filled:
        return 0
    own = column.phrases[rows.bit_length() - 1]
    return rows_of(row for row, phrase in enumerate(column.phrases) if phrase == own) & ~rows


def _first(rows: Rows) -> Rows:
    return rows & -rows  # The lowest bit that is set.


def _last(rows: Rows) -> Rows:
    return 1 << (rows.bit_length() - 1)


def _hop(rows: Rows, column: Column) -> Result | None:
    return tuple(dict.fromkeys(_texts(rows, column))) or None


def _mode(rows: Rows, column: Column) -> Result | None:
    texts = _texts(rows, column)
    return tuple(multimode(texts)) if len(set(texts)) < len(texts) else None


def _total(averaged: bool, rows: Rows, column: Column) -> Result | None:
    numbers = _keys(rows, column).values() if column.kind == "number" else ()
    if len(numbers) < 2:
        return None
    return sum(numbers) / len(numbers) if averaged else sum(numbers)


def _diff(first: Rows, second: Rows, column: Column) -> Result | None:
    if not first.bit_count() == second.bit_count() == 1:
        return None
    keys = list(_keys(first | second, column).values())
    if column.kind == "date":
        keys = [key // 1 for key in keys if key >= 1]  # Compare years, where they are known.
    return abs(keys[0] - keys[1]) if len(keys) == 2 else None


def _keys(rows: Rows, column: Column) -> dict[int, float]:
    return {row: key for row in members_of(rows) if (key := column.keys[row]) is not None}


def _texts(rows: Rows, column: Column) -> list[str]:
    return [column.texts[row] for row in members_of(rows & column.filled)]


_FILTER, _BY_COLUMN = (ROWS, CONSTANT, COLUMN), (ROWS, COLUMN)
OPERATORS = (
    Operator("filter_eq", _FILTER, _equal, True),
    Operator("filter_ne", _FILTER, _unequal, True),
    Operator("filter_gt", _FILTER, partial(_compare, True, True), True),
    Operator("filter_ge", _FILTER, partial(_compare, True, False), True),
    Operator("filter_lt", _FILTER, partial(_compare, False, True), True),
    Operator("filter_le", _FILTER, partial(_compare, False, False), True),
    Operator("argmax", _BY_COLUMN, partial(_extreme, max), True),
    Operator("argmin", _BY_COLUMN, partial(_extreme, min), True),
    Operator("same", _BY_COLUMN, _same, True),
    Operator("first", (ROWS,), _first, True),
    Operator("last", (ROWS,), _last, True),
    Operator("next", (ROWS,), lambda rows: _last(rows) << 1, True),
    Operator("previous", (ROWS,), lambda rows: _first(rows) >> 1, True),
    Operator("hop", _BY_COLUMN, _hop, False),
    Operator("mode", _BY_COLUMN, _mode, False),
    Operator("count", (ROWS,), lambda rows: float(rows.bit_count()), False),
    Operator("sum", _BY_COLUMN, partial(_total, False), False),
    Operator("average", _BY_COLUMN, partial(_total, True), False),
    Operator("diff", (ROWS, ROWS, COLUMN), _diff, False),
)
