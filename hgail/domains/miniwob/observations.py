"""The observation of a page, with one row per action, and the spatial and DOM relations of rows."""

import unicodedata
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from hgail.data.masks import MASK
from hgail.data.tree import Tree
from hgail.domains.miniwob.pages import Action, Goal

VOCABULARY = 2048  # A word is a string's hash, and 0 for the empty string.
# The last four are field names: the field that the element's text equals, the one that its text
# contains (ignoring case), the one that is its value, and the one that the action types.
WORDS = ("tag", "text", "id", "classes", "color", "equals", "contains", "holds", "types")
SIDES = ("left", "top", "right", "bottom")
ANCESTORS = ("parent", "grandparent")
FLAGS = ("focused", "clicked", "filled", "field_is_entered")
RELATIONS = ("itself", "near", "same_row", "same_column", "same_parent", "same_grandparent")
NEAR = 30  # Pixels.
_NUMBERS = 1024  # The range of pixels and refs, which are `Discrete` to avoid normalisation.


def observation_space() -> spaces.Dict:
    token = spaces.Discrete(VOCABULARY)
    row: dict[str, Any] = dict.fromkeys(WORDS, token) | {"flags": spaces.MultiBinary(len(FLAGS))}
    row |= dict.fromkeys(SIDES + ANCESTORS, spaces.Discrete(_NUMBERS))
    fields = spaces.Sequence(spaces.Dict(name=token, value=token), stack=True)
    return spaces.Dict(
        {
            "actions": spaces.Sequence(spaces.Dict(row), stack=True),
            "goal": spaces.Dict(field_names=token, fields=fields),
            MASK: spaces.Sequence(spaces.Discrete(2), stack=True),
        }
    )


def word(text: str | None) -> int:
    if not text:
        return 0
    return 1 + zlib.crc32(ascii(unicodedata.normalize("NFC", text)).encode()) % (VOCABULARY - 1)


def observe(actions: Sequence[Action], goal: Goal) -> dict[str, Any]:
    names: dict[Any, str] = {value: name for name, value in reversed(goal.fields.items()) if value}
    entered = {action.element.value for action in actions}

    def row(action: Action) -> list[int]:
        e, text = action.element, action.element.text.casefold()
        contained = next((name for value, name in names.items() if value.casefold() in text), None)
        fields = names.get(e.text), contained, names.get(e.value), action.field
        is_entered = action.field is not None and goal.fields[action.field] in entered
        return [
            *map(word, (e.tag, text, e.id, e.classes, e.color, *fields)),
            *(min(max(round(side), 0), _NUMBERS - 1) for side in e.box),
            *(ref % _NUMBERS for ref in (*e.ancestors, 0, 0)[:2]),
            *(e.focused, e.clicked, bool(e.value), is_entered),
        ]

    table = np.array([row(action) for action in actions], np.int64)
    rows = dict(zip(WORDS + SIDES + ANCESTORS, table.T, strict=False))
    pairs = np.array([list(map(word, pair)) for pair in goal.fields.items()], np.int64)
    fields = dict(zip(("name", "value"), pairs.reshape(-1, 2).T, strict=True))
    return {
        "actions": rows | {"flags": table[:, -len(FLAGS) :].astype(np.int8)},
        "goal": {"field_names": np.int64(word("\n".join(sorted(goal.fields)))), "fields": fields},
        MASK: np.ones(len(actions), np.int64),
    }


def relations(rows: Tree, xp: Any = np) -> Any:
    """Return whether row i is in each of `RELATIONS` to the element of row j, `[B, R, E, E]`.

    `rows` are the padded items `[B, E]` of "actions". `xp` is NumPy or TensorFlow.
    """

    def gap(low: str, high: str) -> Any:
        """Return the distance between boxes along one axis, which is negative if they overlap."""
        i_to_j = rows[low][:, None] - rows[high][:, :, None]
        return xp.maximum(i_to_j, rows[low][:, :, None] - rows[high][:, None])

    across, down = gap("left", "right"), gap("top", "bottom")
    near = xp.maximum(across, 0) ** 2 + xp.maximum(down, 0) ** 2 <= NEAR**2
    kin = [xp.equal(rows[name][:, None], rows[name][:, :, None]) for name in ANCESTORS]
    real, itself = rows["tag"] > 0, np.eye(rows["tag"].shape[1], dtype=bool)
    other = (real & (rows["types"] < 1))[:, None] & ~itself
    related = [other & holds for holds in (near, down < 0, across < 0, *kin)]
    return xp.stack([real[:, None] & itself, *related], 1)
