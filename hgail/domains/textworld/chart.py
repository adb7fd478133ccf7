"""All that the interpreter can say in a coin-collector game, asked once and then looked up.

Such a game has no chance in it, and its commands change only the room, until the coin ends it.
"""

import json
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple, Self

from hgail.domains.textworld.engine import Engine, Turn


class TransitionTable(NamedTuple):
    """The interpreter's reply to every command in every room of a coin-collector game."""

    first: Turn
    answers: dict[str, dict[str, Turn]]  # Indexed by room description, then by command.

    @classmethod
    def explore(cls, engine: Engine, commands: Sequence[str]) -> Self:
        """Build the table by trying every command in every room."""
        table = cls(turn := engine.reset(), {})
        while path := table._path_to_untried_command(turn.description, commands):
            for command in path:
                answers = table.answers.setdefault(turn.description, {})
                turn = answers[command] = engine.step(command)
            turn = engine.reset() if turn.over else turn
        return table

    @classmethod
    def from_json(cls, text: str) -> Self:
        first, rooms = json.loads(text)
        answers = {room: {c: Turn(*t) for c, t in said.items()} for room, said in rooms.items()}
        return cls(Turn(*first), answers)

    def _path_to_untried_command(self, start: str, commands: Sequence[str]) -> list[str]:
        """Return the shortest path that ends in an untried command, or [] if none is left."""
        paths: dict[str, list[str]] = {start: []}
        rooms = deque(paths)
        while rooms:
            room = rooms.popleft()
            for command in commands:
                turn = self.answers.get(room, {}).get(command)
                if turn is None:
                    return [*paths[room], command]
                if not turn.over and turn.description not in paths:
                    paths[turn.description] = [*paths[room], command]
                    rooms.append(turn.description)
        return []


class TabulatedGame:
    """Has the interface of `Engine`, but looks replies up in a transition table."""

    def __init__(self, table: TransitionTable) -> None:
        self._table, self._turn = table, table.first

    def reset(self) -> Turn:
        self._turn = self._table.first
        return self._turn

    def step(self, command: str) -> Turn:
        self._turn = self._table.answers[self._turn.description][command]
        return self._turn

    def close(self) -> None:
        pass
