"""`hgail render`: film an agent, with its active latents in a band under each frame."""

import itertools
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from hgail.envs.adapter import GymnasiumAdapter
from hgail.envs.making import Environment
from hgail.errors import InputError, import_extra
from hgail.hierarchy.skills import nearest_skill, skill_values
from hgail.policies.policy import Policy
from hgail.runs.agent import Agent, AgentState, load
from hgail.runs.evaluation import environment_for
from hgail.suite.timelines import skill_colors

MOST_GIF_FRAMES = 5000  # A GIF is put together in memory.
_NARROWEST, _LARGEST, _BAND = 320, 480, 28  # In pixels.


def render(
    run: str | os.PathLike[str],
    out: str | os.PathLike[str],
    n_traj: int = 1,
    seed: int = 0,
    *,
    stochastic: bool = False,
    latent: int | None = None,
    max_frames: int = 1000,
    env: Any = None,
    env_kwargs: Mapping[str, Any] | None = None,
    checkpoint: str | int = "latest",
) -> int:
    """Write a .gif or .mp4, and return its number of frames. `latent` holds level 0 to a skill."""
    path = Path(out)
    _check(path, n_traj, max_frames)
    environment, agent = environment_for(run, env, env_kwargs), load(run, seed, checkpoint)
    held = None if latent is None else skill_value(agent, latent)
    with closing(_drawable(environment)) as drawn:
        episodes = (_frames(agent, drawn, seed + i, stochastic, held) for i in range(n_traj))
        frames = itertools.islice(itertools.chain.from_iterable(episodes), max_frames)
        first = next(frames)  # So that an environment that cannot draw leaves no file.
        path.parent.mkdir(parents=True, exist_ok=True)
        write = _write_gif if path.suffix.lower() == ".gif" else _write_mp4
        return write(path, itertools.chain([first], frames), drawn.metadata.get("render_fps") or 20)


def _check(path: Path, n_traj: int, max_frames: int) -> None:
    suffix = path.suffix.lower()
    if suffix not in (".gif", ".mp4") or path.is_dir():
        raise InputError(f"A video needs a file that ends in .gif or .mp4, but got {path}.")
    if min(n_traj, max_frames) < 1:
        raise InputError("--n_traj and --max_frames must be at least 1.")
    if suffix == ".gif" and max_frames > MOST_GIF_FRAMES:
        raise InputError(f"A GIF holds at most {MOST_GIF_FRAMES:,} frames. Write an .mp4 instead.")
    if suffix == ".mp4":
        import_extra("imageio_ffmpeg", "video", "Writing an .mp4")


def skill_value(agent: Agent, skill: int) -> np.ndarray:
    if not agent.stack.samplers:
        raise InputError("--latent holds a skill, but this run has none.")
    values = skill_values(agent.stack.samplers[0].space)
    if not 0 <= skill < len(values):
        raise InputError(f"--latent is {skill}, but must be from 0 to {len(values) - 1}.")
    return values[skill]


def _drawable(environment: Environment) -> gymnasium.Env:
    modes = environment.metadata.get("render_modes") or []
    if "rgb_array" not in modes:
        if "ansi" in modes:
            return environment.make("ansi")
        raise InputError(
            f"{environment.name} can't be filmed: that needs the render mode rgb_array, and it has "
            f"{', '.join(modes) or 'none'}. To draw its paths instead: hgail plot RUN --skills"
        )
    return environment.make("rgb_array")


def _frames(
    agent: Agent, env: gymnasium.Env, seed: int, stochastic: bool, held: np.ndarray | None
) -> Iterator[Image.Image]:
    for state, progress in moments(agent, env, seed, stochastic, held, env.render_mode == "ansi"):
        yield _captioned(_picture(env), agent, state, progress)


def moments(
    agent: Agent,
    env: gymnasium.Env,
    seed: int,
    stochastic: bool,
    held: np.ndarray | None,
    to_the_end: bool,
) -> Iterator[tuple[AgentState, str]]:
    """Plays an episode, and pauses before each step, and perhaps after the last, to be drawn."""
    (observation, _), state, total = env.reset(seed=seed), None, 0.0
    adapter = env.unwrapped if isinstance(env.unwrapped, GymnasiumAdapter) else None
    if adapter and any(policy.memory_size for policy in agent.stack.policies):
        for earlier in adapter.past():
            _, state = agent.predict(earlier, state, deterministic=not stochastic, latent=held)
    for step in itertools.count():
        action, state = agent.predict(observation, state, deterministic=not stochastic, latent=held)
        if adapter:
            adapter.skill_color = _color(agent, state)
        yield state, f"step {step}, return {total:.4g}"
        observation, reward, terminated, truncated, _ = env.step(action)
        total += float(reward)
        if terminated or truncated:
            if to_the_end:
                yield state, f"step {step + 1}, return {total:.4g}"
            return


def _picture(env: gymnasium.Env) -> Image.Image:
    """A frame of a handy size, with even sides for the video encoder."""
    if env.render_mode == "ansi":
        return _page(str(env.render()))
    try:
        image = Image.fromarray(np.asarray(env.render(), np.uint8)).convert("RGB")
    except Exception as error:
        raise InputError(
            f"The environment gave no picture: {error!r}. On a machine with no display, MuJoCo "
            "needs MUJOCO_GL=egl or MUJOCO_GL=osmesa."
        ) from error
    scale = max(min(1, _LARGEST / max(image.size)), _NARROWEST / image.width)
    width, height = (2 * max(1, round(scale * side / 2)) for side in image.size)
    smooth = Image.Resampling.BOX if scale < 1 else Image.Resampling.NEAREST
    return image.resize((width, height), smooth)


def _page(text: str) -> Image.Image:
    """The last lines of a text, with its characters in columns as on a terminal."""
    page, font = Image.new("RGB", (_LARGEST, _LARGEST), "white"), ImageFont.load_default(13)
    lines = re.sub(r"\x1b\[[\d;]*m", "", text).splitlines()[1 - _LARGEST // 16 :]
    for row, line in enumerate(lines):
        for column, character in enumerate(line[: _LARGEST // 9]):
            ImageDraw.Draw(page).text(
                (12 + 9 * column, 8 + 16 * row), character, "black", font, "ma"
            )
    return page


def _color(agent: Agent, state: AgentState) -> tuple[int, int, int] | None:
    """Of the lowest latent, if there is one."""
    if not agent.stack.samplers:
        return None
    space = agent.stack.samplers[0].space
    (skill,) = nearest_skill(space, state.latents[0])
    red, green, blue, _ = 255 * skill_colors(len(skill_values(space)))[skill]
    return int(red), int(green), int(blue)


def latent_words(agent: Agent, state: AgentState) -> list[str]:
    words = []
    for sampler, value in zip(agent.stack.samplers, state.latents, strict=True):
        (skill,) = nearest_skill(sampler.space, value)
        words.append(f"{'skill' if isinstance(sampler, Policy) else 'style'} {skill}")
    return words


def _captioned(image: Image.Image, agent: Agent, state: AgentState, progress: str) -> Image.Image:
    """The band takes the colour of the lowest latent."""
    color, words = _color(agent, state) or (60, 60, 60), latent_words(agent, state)
    frame = Image.new("RGB", (image.width, image.height + _BAND), color)
    frame.paste(image)
    pen, font, middle = ImageDraw.Draw(frame), ImageFont.load_default(13), image.height + _BAND // 2
    pen.text((8, middle), ", ".join(words), "white", font, "lm")
    pen.text((image.width - 8, middle), progress, "white", font, "rm")
    return frame


def _write_gif(path: Path, frames: Iterator[Image.Image], rate: float) -> int:
    first, *rest = (frame.quantize(method=Image.Quantize.FASTOCTREE) for frame in frames)
    duration = max(20, round(1000 / rate))  # Browsers slow down anything quicker.
    first.save(path, save_all=True, append_images=rest, duration=duration, loop=0, optimize=False)
    return 1 + len(rest)


def _write_mp4(path: Path, frames: Iterator[Image.Image], rate: float) -> int:
    import imageio.v2 as imageio

    count = 0
    with imageio.get_writer(path.resolve(), fps=rate, macro_block_size=2) as writer:
        for frame in frames:
            writer.append_data(np.asarray(frame))  # type: ignore[attr-defined]
            count += 1
    return count
