"""The four-rooms task of Directed-Info GAIL (Sharma, Sharma, Rhinehart and Kitani, 2019)."""

from typing import NamedTuple

import numpy as np
from gymnasium.spaces import Box, Discrete

from hgail.core import random
from hgail.core.backend import Tensor, tf
from hgail.core.kernel import part
from hgail.data.spec import EnvSpec
from hgail.envs.compiled.plane import MOVES, PlaneTask, Scenery, read_plan
from hgail.envs.protocol import Outcome

_PLAN = read_plan("""
    ###########
    #...###...#
    #.2.###.3.#
    #...###...#
    ###.###.###
    ###.###.###
    ###.###.###
    ###.....###
    ###.###.###
    ###.###.###
    ###.###.###
    #...###...#
    #.0.###.1.#
    #...###...#
    ###########
""")
WALLS = _PLAN == "#"
GOALS = np.concatenate([np.argwhere(digit == _PLAN) for digit in "0123"])

# The dynamics are lookup tables over the free cells.
_CELLS = np.argwhere(~WALLS)
_NUMBERS = np.full(WALLS.shape, -1, np.int32)
_NUMBERS[~WALLS] = range(len(_CELLS))
_NEIGHBOURS = _NUMBERS[*(_CELLS + MOVES[:, None]).T]  # [cell, action]
_NEXT = np.where(_NEIGHBOURS < 0, _NUMBERS[~WALLS][:, None], _NEIGHBOURS).ravel()
_IS_GOAL = _PLAN[~WALLS] != "."
_STARTS = _NUMBERS[_PLAN == "."]


class State(NamedTuple):
    cell: Tensor
    last_goal: Tensor  # The cell of the goal visited last, or -1.


@part
class FourRooms(PlaneTask):
    """A grid world, observed as (x, y). Episodes start in any free cell that is not a goal.

    Moving into a wall has no effect. The reward is 1 for reaching a goal other than the one visited
    last, so the return is the number of visits.
    """

    spec = EnvSpec(Box(0, np.array(WALLS.shape, np.float32) - 1), Discrete(len(MOVES)), 50)
    scenery = Scenery.of_grid(WALLS, np.column_stack([GOALS, np.full(len(GOALS), 0.45)]))

    def reset(self, key: Tensor, n: int) -> State:
        return State(tf.gather(_STARTS, random.integers(key, [n], len(_STARTS))), tf.fill([n], -1))

    def observe(self, state: State) -> Tensor:
        return tf.gather(_CELLS.astype(np.float32), state.cell)

    def step(self, state: State, action: Tensor, key: Tensor) -> Outcome:
        cell = tf.gather(_NEXT, state.cell * len(MOVES) + action)
        visit = tf.gather(_IS_GOAL, cell) & tf.not_equal(cell, state.last_goal)
        state = State(cell, tf.where(visit, cell, state.last_goal))
        return Outcome(state, tf.cast(visit, tf.float32), tf.zeros_like(visit))
