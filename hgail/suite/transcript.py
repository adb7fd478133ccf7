"""`hgail render` with no video: an agent's episodes in the environment's own text."""

import os
from contextlib import closing
from typing import Any

from hgail.errors import InputError
from hgail.suite.playback import Moment, Show


def transcript(run: str | os.PathLike[str], n_traj: int = 1, seed: int = 0, **showing: Any) -> str:
    """The `ansi` frame at each step, under a heading. The other arguments are those of `render`.

    If the environment's metadata has `render_tells_episode`, each episode's last frame is enough.
    """
    show = Show(run, n_traj, seed, **showing)
    if "ansi" not in show.modes:
        raise InputError(f"{show.env.name} has no text (ansi) to print. Film it: --out F.gif")

    def text(moment: Moment) -> str:
        heading = ", ".join([f"episode {moment.episode}", moment.progress, *moment.latents])
        return f"--- {heading}\n{str(env.render()).rstrip()}"

    with closing(show.env.make("ansi")) as env:
        return "\n".join(show.frames(env, text, bool(env.metadata.get("render_tells_episode"))))
