"""A noisy scripted expert for FetchPickAndPlace: `fetch_expert.py FILE.npz` records 25 episodes."""

import sys

import gymnasium
import numpy as np

import hgail
from hgail.data.tree import stack

_ABOVE = np.array([0.0, 0.0, 0.05])
_GAIN, _NOISE, _STEPS_TO_GRASP = 10.0, 0.1, 4


def record_fetch(episodes: int = 25, seed: int = 1000) -> hgail.Demonstrations:
    env = gymnasium.make("gymnasium_robotics:FetchPickAndPlace-v4", disable_env_checker=True)
    rng = np.random.default_rng(seed)
    return hgail.Demonstrations.from_episodes(_episode(env, rng) for _ in range(episodes))


def _episode(env: gymnasium.Env, rng: np.random.Generator) -> dict:
    """Reach above the block, descend, grasp it, and carry it to the goal."""
    observations, actions = [env.reset(seed=int(rng.integers(2**31)))[0]], []
    is_above, grasping, truncated = False, 0, False
    while not truncated:
        seen = observations[-1]
        to_block = seen["achieved_goal"] - seen["observation"][:3]
        is_above = is_above or np.linalg.norm(to_block + _ABOVE) < 0.02
        if grasping or (is_above and np.linalg.norm(to_block) < 0.015):
            grasping += 1
        move = to_block if is_above else to_block + _ABOVE
        if grasping >= _STEPS_TO_GRASP:
            move = seen["desired_goal"] - seen["achieved_goal"]
        action = np.append(_GAIN * move, -1.0 if grasping else 1.0)
        actions.append(np.clip(action + rng.normal(0, _NOISE, 4), -1, 1))
        observation, _, _, truncated, _ = env.step(actions[-1])
        observations.append(observation)
    return {"observations": stack(observations), "actions": actions}


if __name__ == "__main__":
    hgail.save_demonstrations(record_fetch(), sys.argv[1])
