"""All that the interpreter can say in a coin-collector game, asked once and then looked up.

Such a game has no chance in it, and its commands change only the room, until the coin ends it.
"""

import json
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple, Self

from hgail.domains.textworld.engine import Engine, Turn


class Chart(NamedTuple):
    """The interpreter's reply to every command in every room of a coin-collector game."""
    first: Turn
    answers: dict[str, dict[str, Turn]]  # Indexed by room description, then by command.

    @classmethod
    def explored(cls, engine: Engine, commands: Sequence[str]) -> Self:
        """Build the table by trying every command in every room."""
        chart = cls(turn := engine.reset(), {})
        while way := chart._way_to_the_untried(turn.description, commands):
            for command in way:
                answers = chart.answers.setdefault(turn.description, {})
                turn = answers[command] = engine.step(command)
            turn = engine.reset() if turn.over else turn
        return chart

    @classmethod
    def from_json(cls, text: str) -> Self:
        first, rooms = json.loads(text)
        answers = {room: {c: Turn(*t) for c, t in said.items()} for room, said in rooms.items()}
        return cls(Turn(*first), answers)

    def _way_to_the_untried(self, start: str, commands: Sequence[str]) -> list[str]:
        """Return the shortest path that ends in an untried command, or [] if none is left."""
        ways: dict[str, list[str]] = {start: []}
        rooms = deque(ways)
        while rooms:
            room = rooms.popleft()
            for command in commands:
                turn = self.answers.get(room, {}).get(command)
                if turn is None:
                    return [*ways[room], command]
                if not turn.over and turn.description not in ways:
                    ways[turn.description] = [*ways[room], command]
                    rooms.append(turn.description)
        return []


class ChartedGame:
    """Has the interface of `Engine`, but looks replies up in a transition table."""

    def __init__(self, chart: Chart) -> None:
        self._chart, self._turn = chart, chart.first

    def reset(self) -> Turn:
        self._turn = self._chart.first
        return self._turn

    def step(self, command: str) -> Turn:
        self._turn = self._chart.answers[self._turn.description][command]
        return self._turn

    def close(self) -> None:
        pass
