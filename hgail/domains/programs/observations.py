"""The observation of a question and a partial program.

It has no column names or values, only where they are mentioned, so policies generalise over tables.
"""

import functools
import itertools
import zlib
from typing import Any

import numpy as np
from gymnasium import spaces

from hgail.data.masks import MASK
from hgail.domains.programs.interpreter import FIRST_COLUMN, Draft
from hgail.domains.programs.operators import OPERATORS
from hgail.domains.programs.questions import Constant, Question
from hgail.errors import InputError

NUMBER = "number"  # The question's index in its split. It keys the memory buffer, and is no input.
MAX_QUESTIONS = 1_000_000

_HASHED_WORDS, _CODE_BITS = 2048, 8
_FEATURES = (
    *("column", "constant", "text", "number", "date", "either", "distinct", "leftmost_text"),
    *("holds_constant", "mentioned", "whole", "mentioned_first", "mentioned_last", "opens"),
    *("used", "holds_latest", "beside_latest", "near_latest"),  # These depend on the program.
)
_AT = {name: place for place, name in enumerate(_FEATURES, FIRST_COLUMN)}
_WIDTH = FIRST_COLUMN + len(_FEATURES) + 2 * _CODE_BITS
# These words indicate the operation, so they are kept even if they also occur in a table.
_CUES = "after average before first highest last least less more most next not number top total"


def observation_space(max_statements: int) -> spaces.Dict:
    operators = len(OPERATORS) + 1  # 0 means no operator.
    return spaces.Dict(
        {
            NUMBER: spaces.Box(-1, MAX_QUESTIONS, (1,), np.int32),
            "words": spaces.Sequence(spaces.Discrete(_HASHED_WORDS), stack=True),
            "tokens": spaces.Sequence(spaces.MultiBinary(_WIDTH), stack=True),
            "sketch": spaces.MultiDiscrete([operators] * max_statements),
            # The current operator, its token count, and the size of the latest row set (0, 1, 2+).
            "statement": spaces.MultiDiscrete([operators, 4, 3]),
            MASK: spaces.Sequence(spaces.Discrete(2), stack=True),
        }
    )


def require_programs(space: Any) -> None:
    """Raise `InputError` for the observation space of any other environment."""
    if not (isinstance(space, spaces.Dict) and {NUMBER, "sketch"} <= set(space)):
        raise InputError("The parts in hgail.domains.programs need --env hgail/Programs-v0.")


def max_statements_of(space: Any) -> int:
    require_programs(space)
    return len(space["sketch"].nvec)


def observe(draft: Draft, number: int) -> dict[str, np.ndarray]:
    question, pending = draft.question, draft.pending
    words, features, places = _static_features(question)
    features, mask = features.copy(), np.zeros(len(features), np.int64)
    mask[draft.allowed()] = 1
    features[draft.tokens, _AT["used"]] = 1
    columns = question.table.columns
    if pending and (latest := pending[-1] - FIRST_COLUMN - len(columns)) >= 0:
        constant = question.constants[latest]
        for row, column, place in zip(features[FIRST_COLUMN:], columns, places, strict=False):
            gap = max(place.start - constant.place.stop, constant.place.start - place.stop)
            row[_AT["holds_latest"]] = column.split(constant.values[0]).equal > 0
            row[_AT["beside_latest"]] = bool(place) and gap <= 0
            row[_AT["near_latest"]] = bool(place) and gap <= 3
    sketch = np.zeros(draft.max_statements, np.int64)
    sketch[: len(draft.sketch)] = [operator + 1 for operator in draft.sketch]
    rows = min(2, draft.unused[-1][1].bit_count()) if draft.unused else 0
    return {
        NUMBER: np.array([number], np.int32),
        "words": words.copy(),
        "tokens": features,
        "sketch": sketch,
        "statement": np.array([pending[0] + 1 if pending else 0, len(pending), rows]),
        MASK: mask,
    }


@functools.lru_cache(2**15)
def _static_features(question: Question) -> tuple[np.ndarray, np.ndarray, list[range]]:
    """Return the hashed words, the token features, and the spans of columns and constants."""
    columns, constants = question.table.columns, question.constants
    leftmost_text = next((column for column in columns if column.kind == "text"), None)
    facts: list[dict[str, Any]] = [
        {
            "column": True,
            column.kind: True,
            "distinct": len(set(column.phrases)) == len(column.phrases),
            "leftmost_text": column is leftmost_text,
            "holds_constant": any(column.split(c.values[0]).equal for c in constants),
            "whole": mention.is_whole,
        }
        for column, mention in zip(columns, question.mentions, strict=True)
    ]
    facts += [{"constant": True, _kind(c): True, "whole": c.is_cell} for c in constants]
    places = [mention.place for mention in question.mentions] + [c.place for c in constants]
    marks = [f"<{c.kind} column>" for c in columns] + [f"<{_kind(c)}>" for c in constants]
    words = _anonymize(question, places, marks)

    features = np.eye(FIRST_COLUMN + len(facts), _WIDTH, dtype=np.int8)
    features[FIRST_COLUMN:] = 0
    codes = [0, *map(_hash_word, words), 0]
    for index, (row, fact, place) in enumerate(
        zip(features[FIRST_COLUMN:], facts, places, strict=True)
    ):
        if place:
            peers = places[: len(columns)] if index < len(columns) else places[len(columns) :]
            starts = [peer.start for peer in peers if peer]
            fact |= {"mentioned": True, "opens": place.start <= 3}
            fact["mentioned_first"] = place.start == min(starts)
            fact["mentioned_last"] = place.start == max(starts)
            # Add the low bits of the hashes of the words just before and after the mention.
            around = np.array([[codes[place.start]], [codes[place.stop + 1]]])
            row[-2 * _CODE_BITS :] = (around >> np.arange(_CODE_BITS) & 1).ravel()
        row[[_AT[name] for name, holds in fact.items() if holds]] = 1
    unrepeated = [_hash_word(word) for word, _ in itertools.groupby(words)]
    return np.array(unrepeated), features, places


def _anonymize(question: Question, places: list[range], marks: list[str]) -> list[str]:
    """Return the question's words, with each word of a mention replaced by a type marker."""
    words, cues = list(question.words), _CUES.split()
    for place, mark in zip(places, marks, strict=True):
        if mark != "<either>":  # Its two constants have their own markers.
            for i in place:
                words[i] = words[i] if words[i] in cues else mark
    return words


def _kind(constant: Constant) -> str:
    value, *others = constant.values
    if others:
        return "either"
    return "date" if value.date else "text" if value.number is None else "number"


def _hash_word(word: str) -> int:
    return zlib.crc32(word.encode()) % _HASHED_WORDS
