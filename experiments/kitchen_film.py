"""The README's film of a Kitchen run: `kitchen_film.py RUN` writes results/kitchen.gif.

Drawing in software is slow, so unlike `hgail render` it draws only every fourth step.
"""

import os
import sys

import gymnasium
from PIL import Image
from recording import RESULTS

import hgail

_STRIDE, _SIZE = 4, 320


def main(run: str) -> None:
    os.environ.setdefault("MUJOCO_GL", "osmesa")
    picture = {"render_mode": "rgb_array", "width": _SIZE, "height": _SIZE}
    env = gymnasium.make("gymnasium_robotics:FrankaKitchen-v1", disable_env_checker=True, **picture)
    agent, state, frames = hgail.load(run), None, []
    observation, _ = env.reset(seed=10_000)
    for step in range(env.spec.max_episode_steps):
        action, state = agent.predict(observation, state)
        observation, *_, info = env.step(action)
        if step % _STRIDE == 0:
            frames.append(Image.fromarray(env.render()))
            if len(info["episode_task_completions"]) >= 4:
                break
    env.close()
    print("Completed:", ", ".join(info["episode_task_completions"]))
    palette = frames[0].quantize(96)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    first.save(RESULTS / "kitchen.gif", save_all=True, append_images=rest, duration=100, loop=0)


if __name__ == "__main__":
    main(sys.argv[1])
