"""`hgail render` with no video: an agent's episodes in the environment's own text."""

import itertools
import os
from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import Any

from hgail.errors import InputError
from hgail.runs.agent import load
from hgail.runs.evaluation import environment_for
from hgail.suite.video import latent_words, moments, skill_value


def transcript(
    run: str | os.PathLike[str],
    n_traj: int = 1,
    seed: int = 0,
    *,
    stochastic: bool = False,
    latent: int | None = None,
    max_frames: int = 1000,
    env: Any = None,
    env_kwargs: Mapping[str, Any] | None = None,
    checkpoint: str | int = "latest",
) -> str:
    """The `ansi` frame at each step, under a heading.

    If the environment's metadata has `render_tells_episode`, each episode's last frame is enough.
    """
    if min(n_traj, max_frames) < 1:
        raise InputError("--n_traj and --max_frames must be at least 1.")
    environment, agent = environment_for(run, env, env_kwargs), load(run, seed, checkpoint)
    if "ansi" not in (environment.metadata.get("render_modes") or ()):
        raise InputError(f"{environment.name} has no text (ansi) to print. Film it: --out F.gif")
    held = None if latent is None else skill_value(agent, latent)

    def frames(index: int) -> Iterator[str]:
        steps = moments(agent, shown, seed + index, stochastic, held, to_the_end=True)
        texts = (
            f"--- {', '.join([f'episode {index}', progress, *latent_words(agent, state)])}\n"
            + str(shown.render()).rstrip()
            for state, progress in itertools.islice(steps, max_frames)
        )
        yield from list(texts)[-1:] if shown.metadata.get("render_tells_episode") else texts

    with closing(environment.make("ansi")) as shown:
        every = itertools.chain.from_iterable(map(frames, range(n_traj)))
        return "\n".join(itertools.islice(every, max_frames))
