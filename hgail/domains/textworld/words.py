"""Tokenisation of a game's recent output into observations."""

import functools
import itertools
import re
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from gymnasium import spaces

from hgail.domains.textworld.engine import Turn

# The observation entries that describe the current turn, and the parts of each.
ENTRIES = {"state": ("description", "inventory", "quest"), "event": ("previous_action", "feedback")}
PARTS = (*ENTRIES["state"], *ENTRIES["event"])

Texts = dict[str, str]  # The texts of one turn, by part.


@dataclass(frozen=True)
class Vocabulary:
    """Has a token for each part and each command word, and `n_hashed` more for all other words."""

    command_words: tuple[str, ...]
    n_hashed: int

    @property
    def space(self) -> spaces.Sequence:
        tokens = spaces.Discrete(len(PARTS) + len(self.command_words) + self.n_hashed)
        return spaces.Sequence(tokens, stack=True)

    def encode(self, texts: Iterable[tuple[str, str]]) -> np.ndarray:
        """Tokenise `(part, text)` pairs. Each text is preceded by the token of its part."""
        pieces = [_tokens(self, part, text) for part, text in texts if text]
        return np.concatenate(pieces) if pieces else np.zeros(0, np.int64)


def words_in(text: str) -> list[str]:
    return re.findall(r"\w+(?:'\w+)*", text.lower())


def texts_of(turn: Turn, command: str, parts: Sequence[str]) -> Texts:
    """Return the turn's `parts`, removing the room description where the feedback repeats it."""
    texts = turn._asdict() | {"previous_action": command}
    if "description" in parts:
        texts["feedback"] = turn.feedback.replace(turn.description, "").strip()
    return {part: texts[part] for part in parts}


def entries_of(recent: Sequence[Texts]) -> dict[str, list[tuple[str, str]]]:
    """Group `recent`, newest first, into entries. `history` omits state that has not changed."""
    now = recent[0]
    entries = {name: [(p, now[p]) for p in parts if p in now] for name, parts in ENTRIES.items()}
    entries["history"] = [
        (part, text)
        for later, earlier in itertools.pairwise(recent)
        for part, text in earlier.items()
        if part in ENTRIES["event"] or text != later[part]
    ]
    return entries


@functools.lru_cache(2**16)
def _tokens(vocabulary: Vocabulary, part: str, text: str) -> np.ndarray:
    known = {word: index for index, word in enumerate(vocabulary.command_words)}
    numbers = (
        known.get(word, len(known) + zlib.crc32(word.encode()) % vocabulary.n_hashed)
        for word in words_in(text)
    )
    return np.array([PARTS.index(part), *(len(PARTS) + number for number in numbers)])
