"""An adapter that presents a `CompiledEnv` as a Gymnasium environment."""

from functools import cached_property
from typing import Any

import gymnasium
import numpy as np
from gymnasium import Space, spaces

from hgail.core.backend import Tensor
from hgail.core.kernel import forget_traces, kernel, resident
from hgail.core.program import to_numpy
from hgail.data.padding import unpadded
from hgail.data.spaces import array_dtype, map_space
from hgail.data.tree import Tree, take
from hgail.envs.protocol import CompiledEnv, Outcome
from hgail.options.references import Reference


@kernel
def begin(task: CompiledEnv, key: Tensor, n: int) -> tuple[Tree, Tree]:
    """Reset `n` environments, and return their states and observations."""
    state = task.reset(key, n)
    return state, task.observe(state)


@kernel
def advance(task: CompiledEnv, state: Tree, action: Tree, key: Tensor) -> tuple[Outcome, Tree]:
    """Take one step, and return its outcome and the next observations."""
    outcome = task.step(state, action, key)
    return outcome, task.observe(outcome.state)


@kernel
def _past_steps(task: Any, state: Tree) -> Tensor:
    return task.past_steps(state)


@kernel
def _recall(task: Any, state: Tree, ago: Tensor) -> Tree:
    return task.recall(state, ago)


class GymnasiumAdapter(gymnasium.Env):
    """Wraps `task`, which is a `CompiledEnv` or a `module:factory` to call with `kwargs`.

    It can render if the task has `draw(observation) -> [height, width, 3] uint8` or
    `draw_state(state, color)`, where `color` is the active skill's colour or None. The time limit
    is left to a `TimeLimit` wrapper, as in any Gymnasium environment.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 20}  # noqa: RUF012
    skill_color: tuple[int, int, int] | None = None  # The video recorder sets this.

    def __init__(self, task: Any, render_mode: str | None = None, **kwargs: Any) -> None:
        forget_traces(begin, advance, _past_steps, _recall)
        self.task = Reference(task, kwargs).build() if isinstance(task, str) else task
        self.observation_space = self.task.spec.observation_space
        self.action_space = self.task.spec.action_space
        self.render_mode = render_mode
        if not (hasattr(self.task, "draw") or hasattr(self.task, "draw_state")):
            self.metadata = {"render_modes": []}
        elif hasattr(self.task, "render_fps"):
            self.metadata = self.metadata | {"render_fps": self.task.render_fps}

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._state, observations = begin(self._resident, self._key(), 1)
        return self._keep(observations), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        actions = map_space(_as_batch, self.action_space, action)
        outcome, observations = advance(self._resident, self._state, actions, self._key())
        self._state = outcome.state
        _, reward, terminated, truncated, _, info = to_numpy(outcome)
        return (
            self._keep(observations),
            reward.item(),
            terminated.item(),
            truncated is not None and truncated.item(),
            {name: value.item() for name, value in (info or {}).items()},
        )

    def render(self) -> Any:
        can_draw = self.render_mode in self.metadata["render_modes"]
        if can_draw and hasattr(self.task, "draw_state"):
            return self.task.draw_state(to_numpy(self._state), self.skill_color)
        return self.task.draw(self._observation) if can_draw else None

    def past(self) -> list[Any]:
        """Return the observations before the last `reset` for burn-in, if the task has `recall`."""
        if not hasattr(self.task, "recall"):
            return []
        count = to_numpy(_past_steps(self._resident, self._state)).item()
        agos = np.arange(count, 0, -1)[:, None]
        return [self._single(_recall(self._resident, self._state, ago)) for ago in agos]

    @cached_property
    def _resident(self) -> CompiledEnv:
        return resident(self.task)

    def _key(self) -> np.ndarray:
        return self.np_random.bit_generator.random_raw(1).view(np.uint32)

    def _keep(self, observations: Tree) -> Any:
        self._observation = self._single(observations)
        return self._observation

    def _single(self, observations: Tree) -> Any:
        return unpadded(self.observation_space, take(to_numpy(observations), 0))


def _as_batch(space: Space, action: Any) -> np.ndarray:
    if isinstance(space, spaces.Box):
        action = np.clip(action, space.low, space.high)
    return np.asarray(action, array_dtype(space)).reshape(1, *(space.shape or ()))
