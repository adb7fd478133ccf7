"""Runs imitation's GAIL: `imitation_gail.py DEMOS SCORE SEED THREADS`. It prints one JSON object.

The settings are its GAIL defaults, with the PPO settings that it tuned for Pendulum.
"""

import json
import sys
import tempfile

import numpy as np
import torch
from imitation.algorithms.adversarial.gail import GAIL
from imitation.data.types import Trajectory
from imitation.policies.base import FeedForward32Policy
from imitation.rewards.reward_nets import BasicRewardNet, NormalizedRewardNet
from imitation.util import logger
from imitation.util.networks import RunningNorm
from imitation.util.util import make_vec_env
from stable_baselines3 import PPO

ROUND = 4096


def read(path: str) -> list[Trajectory]:
    """Read trajectories without the pickled `infos`, which the library's own reader would load."""
    with np.load(path) as file:
        cuts = file["indices"]
        observations = np.split(file["obs"], cuts + np.arange(1, len(cuts) + 1))
        actions = np.split(file["acts"], cuts)
    return [Trajectory(o, a, None, True) for o, a in zip(observations, actions, strict=True)]


def reaches(path: str, score: float, seed: int, scratch: str) -> bool:
    envs = make_vec_env("Pendulum-v1", n_envs=8, rng=np.random.default_rng(seed))
    settings = {"gamma": 0.9, "learning_rate": 1e-3, "stats_window_size": 20, "device": "cpu"}
    learner = PPO(FeedForward32Policy, envs, n_steps=ROUND // 8, seed=seed, **settings)
    discriminator = BasicRewardNet(
        envs.observation_space, envs.action_space, normalize_input_layer=RunningNorm
    )
    gail = GAIL(
        demonstrations=read(path),
        demo_batch_size=1024,
        n_disc_updates_per_round=4,
        gen_replay_buffer_capacity=ROUND,
        venv=envs,
        gen_algo=learner,
        reward_net=NormalizedRewardNet(discriminator, RunningNorm),
        custom_logger=logger.configure(scratch, ["log"]),
    )
    for _ in range(100):
        gail.train(ROUND)
        returns = [episode["r"] for episode in learner.ep_info_buffer]
        if len(returns) == 20 and np.mean(returns) >= score:
            return True
    return False


if __name__ == "__main__":
    path, score, seed, threads = sys.argv[1:]
    torch.set_num_threads(int(threads))
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps({"reached": reaches(path, float(score), int(seed), scratch)}))
