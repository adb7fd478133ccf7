"""Step-by-step playback of a trained policy, for videos and text transcripts."""

import itertools
import os
from collections.abc import Callable, Iterator
from contextlib import closing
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

MAX_FRAMES = 1000  # The default of --max_frames.

Frame = TypeVar("Frame")


class StepInfo(NamedTuple):
    episode: int
    progress: str  # The step, and the return so far.
    latents: list[str]  # Descriptions such as "skill 2", lowest level first.
    color: tuple[int, int, int] | None  # The colour of the lowest latent, if there is one.


class Playback(Player):
    """Plays `n_traj` episodes, up to `max_frames` in total. `latent` fixes level 0's skill."""

    def __init__(
        self,
        run: str | os.PathLike[str],
        n_traj: int,
        seed: int,
        *,
        latent: int | None = None,
        max_frames: int = MAX_FRAMES,
        **options: Any,
    ) -> None:
        if min(n_traj, max_frames) < 1:
            raise InputError("--n_traj and --max_frames must be at least 1.")
        super().__init__(run, seed, **options)
        self.n_traj, self.max_frames = n_traj, max_frames
        self.modes = self.env.metadata.get("render_modes") or []
        fixed = None if latent is None else self._value_of(latent)
        self._act = partial(self.agent.predict, deterministic=self.deterministic, latent=fixed)

    def frames(
        self, env: gymnasium.Env, draw: Callable[[StepInfo], Frame], only_last: bool = False
    ) -> Iterator[Frame]:
        """Call `draw` at each step of `env`. `only_last` keeps only each episode's last frame."""

        def of_episode(index: int) -> Iterator[Frame]:
            drawn = map(draw, itertools.islice(self._steps(env, index), self.max_frames))
            yield from list(drawn)[-1:] if only_last else drawn

        every = itertools.chain.from_iterable(map(of_episode, range(self.n_traj)))
        return itertools.islice(every, self.max_frames)

    def _steps(self, env: gymnasium.Env, episode: int) -> Iterator[StepInfo]:
        """Yield before each step and, in text mode, also after the last to playback the outcome."""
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
            yield StepInfo(episode, f"step {step}, return {total:.4g}", words, color)
            observation, reward, terminated, truncated, _ = env.step(action)
            total += float(reward)
            if terminated or truncated:
                if env.render_mode == "ansi":
                    yield StepInfo(episode, f"step {step + 1}, return {total:.4g}", words, color)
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
            raise InputError("--latent fixes a skill, but this run has none.")
        values = skill_values(self.agent.stack.samplers[0].space)
        if not 0 <= skill < len(values):
            raise InputError(f"--latent is {skill}, but must be from 0 to {len(values) - 1}.")
        return values[skill]


def transcript(run: str | os.PathLike[str], n_traj: int = 1, seed: int = 0, **options: Any) -> str:
    """Play a run and return each `ansi` frame under a heading. The arguments are `render`'s.

    If the environment's metadata sets `render_tells_episode`, only each episode's last frame is
    kept.
    """
    playback = Playback(run, n_traj, seed, **options)
    if "ansi" not in playback.modes:
        raise InputError(f"{playback.env.name} has no text (ansi) to print. For video: --out F.gif")

    def text(info: StepInfo) -> str:
        heading = ", ".join([f"episode {info.episode}", info.progress, *info.latents])
        return f"--- {heading}\n{str(env.render()).rstrip()}"

    with closing(playback.env.make("ansi")) as env:
        return "\n".join(playback.frames(env, text, bool(env.metadata.get("render_tells_episode"))))
