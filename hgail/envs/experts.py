"""Scripted experts for the built-in tasks, with ground-truth skill labels.

An expert is a function `(positions [N, 2], skills [N], rng) -> (actions, skills)`. It receives the
previous step's skills, which are balanced at the start, and returns the current ones.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from hgail.core.program import to_numpy
from hgail.core.random import generator, make_key
from hgail.data.demonstrations import Demonstrations
from hgail.data.spaces import as_arrays
from hgail.data.tree import map_tree, stack
from hgail.envs.adapter import advance, begin
from hgail.envs.compiled import circles, four_rooms, goals, point_maze
from hgail.envs.compiled.plane import MOVES, steps_to
from hgail.envs.environment import make_env
from hgail.errors import InputError

Array = np.ndarray
Rng = np.random.Generator
Expert = Callable[[Array, Array, Rng], tuple[Array, Array]]

_NOISE_STD = 0.1  # The standard deviation of the noise on continuous actions.
_RANDOM_MOVE_PROB = 0.02
_MEAN_GOAL_DURATION = 25


def record(
    env_id: str, n_episodes: int, seed: int = 0, kwargs: Mapping[str, Any] | None = None
) -> tuple[Demonstrations, Array]:
    """Return episodes of a task's scripted expert, and the true skill `[N]` of each step."""
    env = make_env(env_id, kwargs)
    task, spec = env.task, env.env_spec
    if type(task) not in _EXPERTS or spec.horizon is None:
        known = ", ".join(f"hgail/{kind.__name__}-v0" for kind in _EXPERTS)
        raise InputError(f"{env_id} has no scripted expert. The tasks with one are {known}.")
    if n_episodes < 1:
        raise InputError(f"At least 1 episode must be recorded, not {n_episodes}.")
    make_expert, n_skills = _EXPERTS[type(task)]
    expert, rng = make_expert(task), generator(seed, "expert")
    skills = rng.permutation(np.arange(n_episodes) + rng.integers(n_skills)) % n_skills
    state, observations = begin(task, make_key(seed, "expert", "reset"), n_episodes)
    history, steps = [to_numpy(observations)], []
    for t in range(spec.horizon):
        actions, skills = expert(task.position(history[-1]), skills, rng)
        actions = as_arrays(spec.action_space, actions)
        outcome, observations = advance(task, state, actions, make_key(seed, "expert", t))
        state = outcome.state
        history.append(to_numpy(observations))
        steps.append(to_numpy((actions, skills, outcome.reward, outcome.terminated)))

    paths, (actions, skills, rewards, terminated) = map_tree(
        lambda x: x.swapaxes(0, 1), (stack(history), stack(steps))
    )
    kept = (
        terminated.cumsum(1) - terminated == 0
    )  # [E, T]: the steps up to and including termination.
    demonstrations = Demonstrations(
        observations=paths[:, :-1][kept],
        actions=actions[kept],
        episode_starts=np.nonzero(kept)[1] == 0,
        rewards=rewards[kept],
        terminals=terminated[kept],
        final_observations=paths[np.arange(n_episodes), kept.sum(1)],
        source=f"The expert of {env_id}",
    )
    return demonstrations, skills[kept]


def _circles_expert(task: circles.Circles) -> Expert:
    """The skill is the circle to follow, and is fixed for the episode."""

    def act(positions: Array, skills: Array, rng: Rng) -> tuple[Array, Array]:
        centres, radii = circles.CENTRES[skills], circles.RADII[skills]
        x, y = (positions - centres).T
        ahead = np.arctan2(y, x) + 2 * circles.SPEED / radii
        targets = centres + abs(radii)[:, None] * np.column_stack([np.cos(ahead), np.sin(ahead)])
        return _add_noise(_heading(targets - positions, circles.SPEED), rng), skills

    return act


def _goals_expert(task: goals.Goals) -> Expert:
    """The skill is the goal. It switches at random times, whether or not it has been reached."""

    def act(positions: Array, skills: Array, rng: Rng) -> tuple[Array, Array]:
        switch = rng.random(len(skills)) < 1 / _MEAN_GOAL_DURATION
        skills = np.where(switch, _draw_other_skills(skills, len(goals.GOALS), rng), skills)
        offset = goals.GOALS[skills] - positions
        actions = _add_noise(_heading(offset, 2 * goals.SPEED), rng)
        if task.extra_actions:
            grip = np.where(np.linalg.norm(offset, axis=1) < goals.REACH, 1.0, -1.0)
            actions = np.column_stack([actions, np.zeros_like(grip), grip])
        return actions, skills

    return act


def _four_rooms_expert(task: four_rooms.FourRooms) -> Expert:
    """The skill is the goal. The expert picks another one when it arrives."""
    steps = np.stack([steps_to(goal, four_rooms.WALLS) for goal in four_rooms.GOALS])

    def act(positions: Array, skills: Array, rng: Rng) -> tuple[Array, Array]:
        cells, n = positions.astype(int), len(skills)
        arrived = steps[skills, *cells.T] == 0
        skills = np.where(arrived, _draw_other_skills(skills, len(steps), rng), skills)
        remaining = steps[skills[:, None], *(cells + MOVES[:, None]).T]  # [N, move]
        best = (remaining + rng.random(remaining.shape)).argmin(1)
        slip = rng.random(n) < _RANDOM_MOVE_PROB
        return np.where(slip, rng.integers(len(MOVES), size=n), best), skills

    return act


def _point_maze_expert(task: point_maze.PointMaze) -> Expert:
    """The skill is the direction of the next cell on a shortest path: up, down, left or right."""
    steps = steps_to(np.rint(task.goal).astype(int), point_maze.WALLS)

    def act(positions: Array, skills: Array, rng: Rng) -> tuple[Array, Array]:
        cells = np.rint(positions).astype(int)
        remaining = steps[*(cells + MOVES[:, None]).T]
        at_goal = steps[*cells.T] == 0
        straight_bonus = 0.5 * np.eye(len(MOVES))[skills]  # Break ties by going straight on.
        skills = np.where(at_goal, skills, (remaining - straight_bonus).argmin(1))
        targets = np.where(at_goal[:, None], task.goal, cells + MOVES[skills])
        return _add_noise(_heading(targets - positions, point_maze.SPEED), rng), skills

    return act


def _heading(offset: Array, slow_within: float) -> Array:
    """Return unit vectors along `offset`, scaled down where it is shorter than `slow_within`."""
    return offset / np.maximum(np.linalg.norm(offset, axis=1, keepdims=True), slow_within)


def _add_noise(actions: Array, rng: Rng) -> Array:
    return np.clip(rng.normal(actions, _NOISE_STD), -1, 1)


def _draw_other_skills(skills: Array, count: int, rng: Rng) -> Array:
    return (skills + rng.integers(1, count, len(skills))) % count


_EXPERTS: dict[type, tuple[Callable[[Any], Expert], int]] = {
    circles.Circles: (_circles_expert, len(circles.RADII)),
    four_rooms.FourRooms: (_four_rooms_expert, len(four_rooms.GOALS)),
    goals.Goals: (_goals_expert, len(goals.GOALS)),
    point_maze.PointMaze: (_point_maze_expert, len(MOVES)),
}
