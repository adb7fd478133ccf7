"""`hgail/Conversation-v0`: a goal and a decoy look alike, and a guide can tell them apart."""

from collections.abc import Sequence
from typing import Any, cast

import gymnasium
import numpy as np
from gymnasium import spaces

from hgail.domains.conversation.wrapper import Conversation, Reply

HELP = "h"
DIRECTIONS = {"n": (-1, 0), "e": (0, 1), "s": (1, 0), "w": (0, -1)}
FLOOR, ROCK, WALL, PRIZE = range(4)  # The goal and the decoy are both observed as PRIZE.
_SIDE, _CENTRE = 5, (2, 2)


def conversation(observe_utterance: bool = True, render_mode: str | None = None) -> gymnasium.Env:
    return Conversation(WalledGrid(render_mode), Guide(), observe_utterance=observe_utterance)


class WalledGrid(gymnasium.Env):
    """A corridor in which the agent starts between two walls that it cannot remove.

    It observes its four neighbouring cells. The reward is -1 per step, plus 10 at the goal.
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 2}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None) -> None:
        self.observation_space = spaces.MultiDiscrete([4] * len(DIRECTIONS))
        self.action_space, self.render_mode = spaces.Discrete(len(DIRECTIONS)), render_mode

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.direction = list(DIRECTIONS)[self.np_random.integers(len(DIRECTIONS))]
        self.position, self.goal = _CENTRE, _ahead(_CENTRE, self.direction, 2)
        corridor = zip(range(-2, 3), (PRIZE, WALL, FLOOR, WALL, PRIZE), strict=True)
        self.cells = {_ahead(_CENTRE, self.direction, steps): kind for steps, kind in corridor}
        return self.view(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        cell = _ahead(self.position, list(DIRECTIONS)[action])
        if self.cells.get(cell) in (FLOOR, PRIZE):
            self.position = cell
        arrived = self.position == self.goal
        return self.view(), 10.0 * arrived - 1, arrived, False, {"is_success": arrived}

    def view(self) -> np.ndarray:
        return np.array([self.cells.get(_ahead(self.position, way), ROCK) for way in DIRECTIONS])

    def remove_wall(self, direction: str) -> bool:
        """Remove the wall on that side of the start, and return whether there was one."""
        cell = _ahead(_CENTRE, direction)
        if found := self.cells.get(cell) == WALL:
            self.cells[cell] = FLOOR
        return found

    def render(self) -> Any:
        marks = {cell: ".#+d"[kind] for cell, kind in self.cells.items()}
        marks |= {self.goal: "G", self.position: "@"}
        rows = (" ".join(marks.get((y, x), "#") for x in range(_SIDE)) for y in range(_SIDE))
        return "\n".join(rows)


class Guide:
    """Replies to the last word of a message. The first question and first wall are rewarded by 1.

    It answers "h" with the goal's direction. It echoes a direction, and removes the wall there.
    """

    vocabulary = (HELP, *DIRECTIONS)

    def reset(self, env: gymnasium.Env) -> None:
        self.was_asked = self.has_opened = False

    def reply(self, message: Sequence[str], env: gymnasium.Env) -> Reply:
        grid = cast(WalledGrid, env.unwrapped)
        if not message:
            return Reply()
        if message[-1] == HELP:
            is_first, self.was_asked = not self.was_asked, True
            return Reply([grid.direction], float(is_first))
        is_first = grid.remove_wall(message[-1]) and not self.has_opened
        self.has_opened |= is_first
        return Reply(message[-1:], float(is_first), grid.view())


def _ahead(cell: tuple[int, int], direction: str, steps: int = 1) -> tuple[int, int]:
    down, right = DIRECTIONS[direction]
    return cell[0] + steps * down, cell[1] + steps * right
