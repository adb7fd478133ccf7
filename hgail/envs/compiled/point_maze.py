"""A maze with a sparse reward at its goal."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box

from hgail.core import random
from hgail.core.backend import Tensor, tf
from hgail.core.kernel import part
from hgail.data.spec import EnvSpec
from hgail.envs.compiled.plane import PlaneTask, Scenery, read_plan
from hgail.envs.protocol import Outcome
from hgail.errors import InputError

# The maze is symmetric under quarter turns, so its four corners are equally hard to reach.
_PLAN = read_plan("""
    ###########
    #...#.....#
    #...#.....#
    #...#.....#
    #...#.#####
    #....S....#
    #####.#...#
    #.....#...#
    #.....#...#
    #.....#...#
    ###########
""")
WALLS = _PLAN == "#"
SPEED = 0.2
REACH = 0.75
_START = np.argwhere(_PLAN == "S").astype(np.float32)


@part
class PointMaze(PlaneTask):
    """The action is a velocity, and the state and observation `[N, 2]` are the position.

    The point slides along walls. Coming within reach of `goal`, an unobserved (x, y), gives a
    reward of 1 and terminates the episode.
    """

    goal: Any = (9, 9)

    spec = EnvSpec(Box(0.5, np.array(WALLS.shape, np.float32) - 1.5), Box(-1, 1, (2,)), 300)

    def __post_init__(self) -> None:
        goal = np.asarray(self.goal, np.float32)
        if not self.spec.observation_space.contains(goal) or WALLS[*np.rint(goal).astype(int)]:
            raise InputError(
                f"The goal {self.goal} is not on the maze's floor. Give [x, y] outside the walls, "
                "such as [1, 1], [1, 9], [9, 1] or [9, 9]."
            )
        self.goal = goal

    @property
    def scenery(self) -> Scenery:
        return Scenery.of_grid(WALLS, np.array([[*self.goal, REACH]]))

    def reset(self, key: Tensor, n: int) -> Tensor:
        return random.uniform(key, [n, 2], -0.25, 0.25) + _START

    def observe(self, state: Tensor) -> Tensor:
        return state

    def step(self, state: Tensor, action: Tensor, key: Tensor) -> Outcome:
        x, y = tf.unstack(state, axis=1)
        wanted_x, wanted_y = tf.unstack(state + SPEED * action, axis=1)
        x = tf.where(_in_wall(wanted_x, y), x, wanted_x)
        y = tf.where(_in_wall(x, wanted_y), y, wanted_y)
        state = tf.stack([x, y], 1)
        arrived = tf.reduce_sum(tf.square(state - self.goal), 1) < REACH**2
        reward = tf.cast(arrived, tf.float32)
        return Outcome(state, reward, arrived, info={"is_success": reward})


def _in_wall(x: Tensor, y: Tensor) -> Tensor:
    column, row = tf.cast(x + 0.5, tf.int32), tf.cast(y + 0.5, tf.int32)
    return tf.gather(WALLS.ravel(), column * WALLS.shape[1] + row)
