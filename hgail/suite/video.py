"""`hgail render`: film an agent, with its active latents in a band under each frame."""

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
from hgail.suite.playback import MAX_FRAMES, Moment, Show

MOST_GIF_FRAMES = 5000  # A GIF is put together in memory.
_NARROWEST, _LARGEST, _BAND = 320, 480, 28  # In pixels.


def render(
    run: str | os.PathLike[str],
    out: str | os.PathLike[str],
    n_traj: int = 1,
    seed: int = 0,
    **showing: Any,
) -> int:
    """Write a .gif or .mp4, and return its number of frames.

    `showing` may hold `latent`, which holds level 0 to a skill, `max_frames`, and the arguments
    of `evaluate`.
    """
    path = Path(out).expanduser()
    _check(path, showing.get("max_frames", MAX_FRAMES))
    show = Show(run, n_traj, seed, **showing)
    with closing(_drawable(show)) as drawn:
        frames = show.frames(drawn, lambda moment: _captioned(_picture(drawn), moment))
        first = next(frames)  # So that an environment that cannot draw leaves no file.
        path.parent.mkdir(parents=True, exist_ok=True)
        write = _write_gif if path.suffix.lower() == ".gif" else _write_mp4
        return write(path, itertools.chain([first], frames), drawn.metadata.get("render_fps") or 20)


def _check(path: Path, max_frames: int) -> None:
    suffix = path.suffix.lower()
    if suffix not in (".gif", ".mp4") or path.is_dir():
        raise InputError(f"A video needs a file that ends in .gif or .mp4, but got {path}.")
    require_writable(path)
    if suffix == ".gif" and max_frames > MOST_GIF_FRAMES:
        raise InputError(f"A GIF holds at most {MOST_GIF_FRAMES:,} frames. Write an .mp4 instead.")
    if suffix == ".mp4":
        import_extra("imageio_ffmpeg", "video", "Writing an .mp4")


def _drawable(show: Show) -> gymnasium.Env:
    for mode in ("rgb_array", "ansi"):
        if mode in show.modes:
            return show.env.make(mode)
    raise InputError(
        f"{show.env.name} can't be filmed: that needs the render mode rgb_array, and it has "
        f"{', '.join(show.modes) or 'none'}. To draw its paths instead: hgail plot RUN --skills"
    )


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


def _captioned(image: Image.Image, moment: Moment) -> Image.Image:
    """The band takes the colour of the lowest latent."""
    frame = Image.new("RGB", (image.width, image.height + _BAND), moment.color or (60, 60, 60))
    frame.paste(image)
    pen, font, middle = ImageDraw.Draw(frame), ImageFont.load_default(13), image.height + _BAND // 2
    pen.text((8, middle), ", ".join(moment.latents), "white", font, "lm")
    pen.text((image.width - 8, middle), moment.progress, "white", font, "rm")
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
