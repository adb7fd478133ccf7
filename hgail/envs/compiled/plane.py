"""Floor plans and rendering for the two-dimensional tasks."""

from collections import deque
from dataclasses import dataclass, field
from typing import Any

import numpy as np

_FLOOR, _WALL, _TRACK = (255, 255, 255), (90, 90, 90), (200, 200, 200)
_GOAL, _AGENT = (240, 228, 66), (0, 114, 178)
MOVES = np.array([(0, 1), (0, -1), (-1, 0), (1, 0)])  # Up, down, left and right, as (x, y).


def _no_circles() -> np.ndarray:
    return np.zeros((0, 3))


@dataclass(frozen=True)
class Scenery:
    """The background of a task. Show it with `imshow(scenery.image(), extent=scenery.extent)`."""

    extent: tuple[float, float, float, float]  # Left, right, bottom and top.
    walls: np.ndarray | None = None  # [X, Y] bool. Cell (x, y) is the unit square centred there.
    goals: np.ndarray = field(default_factory=_no_circles)  # [G, 3]: x, y and radius.
    tracks: np.ndarray = field(default_factory=_no_circles)  # Like `goals`, drawn as outlines.

    @classmethod
    def of_grid(cls, walls: np.ndarray, goals: np.ndarray) -> "Scenery":
        return cls((-0.5, walls.shape[0] - 0.5, -0.5, walls.shape[1] - 0.5), walls, goals)

    def image(self, agent: np.ndarray | None = None, height: int = 320) -> np.ndarray:
        """Render a `[height, width, 3]` uint8 image, with a dot at the position `agent`."""
        left, right, bottom, top = self.extent
        pixel = (top - bottom) / height
        width = 2 * round((right - left) / pixel / 2)  # Video encoders require even sizes.
        x = left + (np.arange(width) + 0.5) * (right - left) / width
        y = top - (np.arange(height)[:, None] + 0.5) * pixel
        image = np.full((height, width, 3), _FLOOR, np.uint8)
        if self.walls is not None:
            image[self.walls[np.rint(x).astype(int), np.rint(y).astype(int)]] = _WALL
        for centre_x, centre_y, radius in self.tracks:
            image[abs(np.hypot(x - centre_x, y - centre_y) - radius) < pixel] = _TRACK
        for centre_x, centre_y, radius in self.goals:
            image[np.hypot(x - centre_x, y - centre_y) < radius] = _GOAL
        if agent is not None:
            image[np.hypot(x - agent[0], y - agent[1]) < pixel * height / 50] = _AGENT
        return image


class PlaneTask:
    """A two-dimensional task whose trajectories can be plotted."""

    scenery: Any

    def position(self, observations: np.ndarray) -> np.ndarray:
        """Return positions `[..., 2]` in the coordinates of `scenery`."""
        return np.asarray(observations)[..., -2:]

    def draw(self, observation: np.ndarray) -> np.ndarray:
        return self.scenery.image(self.position(observation))


def read_plan(plan: str) -> np.ndarray:
    """Parse a floor plan into characters `[X, Y]`. The last line has y = 0."""
    return np.array([list(line) for line in reversed(plan.split())]).T


def steps_to(goal: np.ndarray, walls: np.ndarray) -> np.ndarray:
    """Return the shortest-path distance `[X, Y]` from each cell to `goal`, infinite in walls."""
    steps = np.full(walls.shape, np.inf)
    steps[tuple(goal)] = 0
    frontier = deque([goal])
    while frontier:
        cell = frontier.popleft()
        for x, y in cell + MOVES:
            if not walls[x, y] and np.isinf(steps[x, y]):
                steps[x, y] = steps[tuple(cell)] + 1
                frontier.append(np.array([x, y]))
    return steps
