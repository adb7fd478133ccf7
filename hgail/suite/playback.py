"""Playing a run one step at a time, so that each moment can be filmed or printed."""

import itertools
import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple, TypeVar

import gymnasium
import numpy as np

from hgail.envs.adapter import GymnasiumAdapter
from hgail.errors import InputError
from hgail.policies.policy import Policy
from hgail.runs.agent import AgentState
from hgail.runs.evaluate import Player
from hgail.skills.codes import nearest_skill, skill_values
from hgail.suite.timelines import skill_colors

MAX_FRAMES = 1000  # Unless the user asks for more.

Frame = TypeVar("Frame")


class Moment(NamedTuple):
    episode: int
    progress: str  # The step, and the return so far.
    latents: list[str]  # As "skill 2", lowest first.
    color: tuple[int, int, int] | None  # Of the lowest latent, if there is one.


class Show(Player):
    """`n_traj` episodes, up to `max_frames` in all. `latent` holds level 0 to a skill."""

    def __init__(
        self,
        run: str | os.PathLike[str],
        n_traj: int,
        seed: int,
        *,
        latent: int | None = None,
        max_frames: int = MAX_FRAMES,
        **playing: Any,
    ) -> None:
        if min(n_traj, max_frames) < 1:
            raise InputError("--n_traj and --max_frames must be at least 1.")
        super().__init__(run, seed, **playing)
        self.n_traj, self.max_frames = n_traj, max_frames
        self.modes = self.env.metadata.get("render_modes") or []
        held = None if latent is None else self._value_of(latent)
        self._act = partial(
            self.agent.predict, deterministic=self.manner.deterministic, latent=held
        )

    def frames(
        self, env: gymnasium.Env, draw: Callable[[Moment], Frame], only_last: bool = False
    ) -> Iterator[Frame]:
        """`draw` is called while `env` is at that moment. `only_last` keeps an episode's last."""

        def of_episode(index: int) -> Iterator[Frame]:
            drawn = map(draw, itertools.islice(self._moments(env, index), self.max_frames))
            yield from list(drawn)[-1:] if only_last else drawn

        every = itertools.chain.from_iterable(map(of_episode, range(self.n_traj)))
        return itertools.islice(every, self.max_frames)

    def _moments(self, env: gymnasium.Env, episode: int) -> Iterator[Moment]:
        """One before each step. A text also has one after the last, which tells how it ended."""
        (observation, _), state, total = env.reset(seed=self.seed + episode), None, 0.0
        adapter = env.unwrapped if isinstance(env.unwrapped, GymnasiumAdapter) else None
        if adapter and any(policy.memory_size for policy in self.agent.stack.policies):
            for earlier in adapter.past():
                _, state = self._act(earlier, state)
        for step in itertools.count():
            action, state = self._act(observation, state)
            words, color = self._active_latents(state)
            if adapter:
                adapter.skill_color = color
            yield Moment(episode, f"step {step}, return {total:.4g}", words, color)
            observation, reward, terminated, truncated, _ = env.step(action)
            total += float(reward)
            if terminated or truncated:
                if env.render_mode == "ansi":
                    yield Moment(episode, f"step {step + 1}, return {total:.4g}", words, color)
                return

    def _active_latents(self, state: AgentState) -> tuple[list[str], tuple[int, int, int] | None]:
        samplers = self.agent.stack.samplers
        if not samplers:
            return [], None
        pairs = zip(samplers, state.latents, strict=True)
        skills = [nearest_skill(sampler.space, value)[0] for sampler, value in pairs]
        nouns = ["skill" if isinstance(sampler, Policy) else "style" for sampler in samplers]
        red, green, blue, _ = 255 * skill_colors(len(skill_values(samplers[0].space)))[skills[0]]
        words = [f"{noun} {skill}" for noun, skill in zip(nouns, skills, strict=True)]
        return words, (int(red), int(green), int(blue))

    def _value_of(self, skill: int) -> np.ndarray:
        if not self.agent.stack.samplers:
            raise InputError("--latent holds a skill, but this run has none.")
        values = skill_values(self.agent.stack.samplers[0].space)
        if not 0 <= skill < len(values):
            raise InputError(f"--latent is {skill}, but must be from 0 to {len(values) - 1}.")
        return values[skill]
