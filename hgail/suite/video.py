"""`hgail render`: a video of an agent, with its active latents in a caption under each frame."""

import itertools
import os
import re
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from hgail.data.files import require_writable
from hgail.errors import InputError, import_extra
from hgail.suite.playback import MAX_FRAMES, Playback, StepInfo

MAX_GIF_FRAMES = 5000  # A GIF is assembled in memory.
_NARROWEST, _LARGEST, _BAND = 320, 480, 28  # In pixels.


def render(
    run: str | os.PathLike[str],
    out: str | os.PathLike[str],
    n_traj: int = 1,
    seed: int = 0,
    **options: Any,
) -> int:
    """Write a .gif or .mp4, and return its number of frames.

    `options` may include `latent`, which fixes level 0's skill, `max_frames`, and the arguments of
    `evaluate`.
    """
    path = Path(out).expanduser()
    _check(path, options.get("max_frames", MAX_FRAMES))
    playback = Playback(run, n_traj, seed, **options)
    with closing(_make_render_env(playback)) as env:
        frames = playback.frames(env, lambda info: _add_caption(_render_image(env), info))
        first = next(frames)  # If rendering fails, it fails before a file is created.
        path.parent.mkdir(parents=True, exist_ok=True)
        write = _write_gif if path.suffix.lower() == ".gif" else _write_mp4
        return write(path, itertools.chain([first], frames), env.metadata.get("render_fps") or 20)


def _check(path: Path, max_frames: int) -> None:
    suffix = path.suffix.lower()
    if suffix not in (".gif", ".mp4") or path.is_dir():
        raise InputError(f"A video needs a file that ends in .gif or .mp4, but got {path}.")
    require_writable(path)
    if suffix == ".gif" and max_frames > MAX_GIF_FRAMES:
        raise InputError(f"A GIF holds at most {MAX_GIF_FRAMES:,} frames. Write an .mp4 instead.")
    if suffix == ".mp4":
        import_extra("imageio_ffmpeg", "video", "Writing an .mp4")


def _make_render_env(playback: Playback) -> gymnasium.Env:
    for mode in ("rgb_array", "ansi"):
        if mode in playback.modes:
            return playback.env.make(mode)
    raise InputError(
        f"{playback.env.name} can't be filmed: that needs the render mode rgb_array, and it has "
        f"{', '.join(playback.modes) or 'none'}. To draw its paths instead: hgail plot RUN --skills"
    )


def _render_image(env: gymnasium.Env) -> Image.Image:
    """Render a frame and resize it, with even side lengths as the video encoder requires."""
    if env.render_mode == "ansi":
        return _render_text(str(env.render()))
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


def _render_text(text: str) -> Image.Image:
    """Draw the last lines of a text in fixed-width columns, as a terminal does."""
    page, font = Image.new("RGB", (_LARGEST, _LARGEST), "white"), ImageFont.load_default(13)
    lines = re.sub(r"\x1b\[[\d;]*m", "", text).splitlines()[1 - _LARGEST // 16 :]
    for row, line in enumerate(lines):
        for column, character in enumerate(line[: _LARGEST // 9]):
            ImageDraw.Draw(page).text(
                (12 + 9 * column, 8 + 16 * row), character, "black", font, "ma"
            )
    return page


def _add_caption(image: Image.Image, info: StepInfo) -> Image.Image:
    """Add a caption under the image, in the colour of the lowest latent."""
    frame = Image.new("RGB", (image.width, image.height + _BAND), info.color or (60, 60, 60))
    frame.paste(image)
    pen, font, middle = ImageDraw.Draw(frame), ImageFont.load_default(13), image.height + _BAND // 2
    pen.text((8, middle), ", ".join(info.latents), "white", font, "lm")
    pen.text((image.width - 8, middle), info.progress, "white", font, "rm")
    return frame


def _write_gif(path: Path, frames: Iterator[Image.Image], rate: float) -> int:
    first, *rest = (frame.quantize(method=Image.Quantize.FASTOCTREE) for frame in frames)
    duration = max(20, round(1000 / rate))  # Browsers slow down shorter frame durations.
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
