"""Constraints on an action, such as "click a checkbox in the row of the text of field 2"."""

from typing import Any, NamedTuple

import numpy as np

from hgail.data.tree import Tree, take
from hgail.domains.miniwob.observations import RELATIONS, WORDS, relations

MAX_CONSTRAINTS = 50  # The limit for one demonstrated step.
ANY_WORD = -1  # A wildcard that matches any non-empty word.
_TAG, _TYPES, _ITSELF = WORDS.index("tag"), WORDS.index("types"), RELATIONS.index("itself")
_TESTED = ("tag", "text", "id", "classes", "equals", "contains")
_FIELDS = ("equals", "contains")


class Constraint(NamedTuple):
    """The action must type the field `types`, or only click if that is 0. Its element must have
    `word` in `column`, and be in `relation` to an element with `other_word` in `other_column`.
    """

    types: int
    column: int
    word: int
    relation: int = _ITSELF
    other_column: int = _TAG
    other_word: int = ANY_WORD


def allowed(rows: Tree, constraints: Any, xp: Any = np) -> Any:
    """Return whether each of `constraints` `[B, K, 6]` allows each action, `[B, K, E]`.

    `rows` are the padded items `[B, E]` of "actions". `xp` is NumPy or TensorFlow.
    """
    any_of = np.any if xp is np else xp.reduce_any
    words = xp.stack([rows[name] for name in WORDS], 1)[:, None]
    wanted = Constraint(*(constraints[:, :, index, None, None] for index in range(6)))

    def in_row(table: Any, row: Any) -> Any:
        """Select `row` from `table` `[B, K, n, E]`, giving `[B, K, E]`."""
        return any_of(table & xp.equal(row, np.arange(table.shape[2], dtype="i")[:, None]), 2)

    def has(column: Any, word: Any) -> Any:
        return in_row(xp.equal(words, word) | (xp.equal(word, ANY_WORD) & (words > 0)), column)

    others = xp.where(has(wanted.other_column, wanted.other_word), 1.0, 0.0)
    counts = xp.einsum("brij,bkj->bkri", xp.where(relations(rows, xp), 1.0, 0.0), others)
    own = has(_TYPES, wanted.types) & has(wanted.column, wanted.word)
    return own & in_row(counts > 0, wanted.relation)


def constraints_met(page: Tree, action: int) -> np.ndarray:
    """Return up to `MAX_CONSTRAINTS` constraints `[K, 6]` that `action` satisfies on a page.

    Constraints on the element itself come first, then those that allow the fewest other actions.
    """
    rows = take(page, None)
    typed, tag = int(page["types"][action]), (_TAG, int(page["tag"][action]))
    kinds = (typed, ANY_WORD) if typed else (0,)
    own = [Constraint(kind, *test) for kind in kinds for test in _tests(page, action)]
    related = [
        Constraint(kind, *tag, relation, *test)
        for relation, other in np.argwhere(relations(rows)[0, :, action]).tolist()
        for test in _tests(page, other)
        for kind in kinds
        if relation != _ITSELF
    ]
    found = np.array(list(dict.fromkeys(own + related)), np.int32)
    breadth = allowed(rows, found[None])[0].sum(1)
    return found[np.lexsort((breadth, found[:, 3] != _ITSELF))[:MAX_CONSTRAINTS]]


def _tests(page: Tree, row: int) -> list[tuple[int, int]]:
    """Return the (column, word) pairs that match an element."""
    exact = [(WORDS.index(name), int(page[name][row])) for name in _TESTED if page[name][row]]
    return exact + [(WORDS.index(name), ANY_WORD) for name in _FIELDS if page[name][row]]
