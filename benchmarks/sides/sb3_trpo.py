"""Runs sb3-contrib's TRPO: `sb3_trpo.py JOB ENV SEED THREADS`. It prints one JSON object."""

import json
import os
import statistics
import sys
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import torch
from sb3_contrib import TRPO
from stable_baselines3.common.env_util import make_vec_env

# RL Baselines3 Zoo's tuned settings, each for 2 environments.
TUNED = {
    "CartPole-v1": {
        "n_steps": 512,
        "batch_size": 512,
        "cg_damping": 1e-3,
        "gae_lambda": 0.98,
        "n_critic_updates": 20,
    },
    "Pendulum-v1": {
        "n_steps": 1024,
        "gamma": 0.9,
        "n_critic_updates": 15,
        "use_sde": True,
        "sde_sample_freq": 4,
    },
}
SCORES = {"CartPole-v1": 475, "Pendulum-v1": -200}


def tuned(env: str, seed: int, **settings: float) -> TRPO:
    envs = make_vec_env(env, 2, seed)
    return TRPO(
        "MlpPolicy", envs, seed=seed, device="cpu", stats_window_size=20, **TUNED[env], **settings
    )


def latest_return(model: TRPO) -> float:
    returns = [episode["r"] for episode in model.ep_info_buffer]
    return statistics.fmean(returns) if len(returns) == 20 else float("-inf")


def score(env: str, seed: int) -> dict:
    model = tuned(env, seed)
    model.learn(500_000, lambda *_: latest_return(model) < SCORES[env])  # False stops it.
    return {"reached": latest_return(model) >= SCORES[env]}


def iteration(env: str, seed: int) -> dict:
    """Time an iteration of 10,000 steps from 50 environments, with the library's defaults."""
    model, times = TRPO("MlpPolicy", make_vec_env(env, 50, seed), n_steps=200, device="cpu"), []
    for _ in range(3):
        started = time.perf_counter()
        model.learn(1, reset_num_timesteps=False)
        times.append(time.perf_counter() - started)
    return {"seconds": statistics.mean(times[1:])}


def predict(env: str, seed: int) -> dict:
    model = TRPO("MlpPolicy", env, device="cpu")
    observation = model.observation_space.sample()
    times = timeit.repeat(lambda: model.predict(observation, deterministic=True), number=500)
    return {"seconds": statistics.median(times) / 500}


def trial(env: str, seed: int, step_size: float) -> float:
    torch.set_num_threads(1)
    return latest_return(tuned(env, seed, target_kl=step_size).learn(200_000))


def sweep(env: str, seed: int) -> dict:
    """Time a sweep. All trials take the same steps, so fewer seeds are extrapolated to 8."""
    seeds, started = int(os.environ.get("PEER_SWEEP_SEEDS", 8)), time.perf_counter()
    with ProcessPoolExecutor(2, get_context("fork")) as pool:
        trials = [
            pool.submit(trial, env, seed, kl) for kl in (0.003, 0.01, 0.03) for seed in range(seeds)
        ]
    seconds = (time.perf_counter() - started) * 8 / seeds
    return {"seconds": seconds, "reached": statistics.median(t.result() for t in trials) > -250}


if __name__ == "__main__":
    job, env, seed, threads = sys.argv[1:]
    torch.set_num_threads(int(threads))
    jobs = {"score": score, "iteration": iteration, "predict": predict, "sweep": sweep}
    print(json.dumps(jobs[job](env, int(seed))))
