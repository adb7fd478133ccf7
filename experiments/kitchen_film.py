"""The README's film of a Kitchen run: `kitchen_film.py RUN` writes results/kitchen.gif.

It is one episode from `hgail render`, made small, at four times its speed.
"""

import os
import sys
import tempfile

from PIL import Image, ImageSequence
from recording import RESULTS

import hgail

_STRIDE, _SIZE = 4, 280


def main(run: str) -> None:
    os.environ.setdefault("MUJOCO_GL", "osmesa")
    with tempfile.TemporaryDirectory() as scratch:
        hgail.render(
            run, f"{scratch}/whole.gif", stochastic=False, env_kwargs={"width": 320, "height": 320}
        )
        with Image.open(f"{scratch}/whole.gif") as film:
            frames = [frame.convert("RGB") for frame in ImageSequence.Iterator(film)][::_STRIDE]
    small = [frame.resize((_SIZE, _SIZE * frame.height // frame.width)) for frame in frames]
    palette = small[0].quantize(96)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in small)
    first.save(RESULTS / "kitchen.gif", save_all=True, append_images=rest, duration=80, loop=0)


if __name__ == "__main__":
    main(sys.argv[1])
