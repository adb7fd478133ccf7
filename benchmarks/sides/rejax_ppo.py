"""Runs rejax's PPO: `rejax_ppo.py ENV SEED CACHE`. It prints one JSON object.

It trains in compiled chunks with its published settings, and evaluates 20 episodes after each.
"""

import json
import sys

import jax
from rejax import PPO
from rejax.evaluate import evaluate

STRETCH = 10_000
TUNED = {
    "CartPole-v1": {
        "agent_kwargs": {"activation": "tanh"},
        "num_envs": 5,
        "num_epochs": 5,
        "num_minibatches": 5,
        "learning_rate": 7.5e-4,
        "max_grad_norm": 0.5,
        "gamma": 0.99,
        "ent_coef": 0.01,
    },
    "Pendulum-v1": {
        "agent_kwargs": {"activation": "swish"},
        "num_envs": 100,
        "num_epochs": 10,
        "num_minibatches": 10,
        "learning_rate": 1e-3,
        "max_grad_norm": 10,
        "gamma": 0.995,
        "ent_coef": 0.0,
        "normalize_observations": True,
    },
}
SCORES = {"CartPole-v1": 475, "Pendulum-v1": -200}


def reaches(env: str, seed: int) -> bool:
    algo = PPO.create(env=env, num_steps=100, gae_lambda=0.95, **TUNED[env])
    iterations, limit = STRETCH // (100 * algo.num_envs), algo.env_params.max_steps_in_episode

    @jax.jit
    def stretch(state):
        state = jax.lax.fori_loop(0, iterations, lambda _, s: algo.train_iteration(s), state)
        _, returns = evaluate(algo.make_act(state), state.rng, algo.env, algo.env_params, 20, limit)
        return state, returns.mean()

    state = jax.jit(algo.init_state)(jax.random.PRNGKey(seed))
    state = jax.tree.map(lambda x: jax.numpy.asarray(x, x.dtype), state)  # Or it compiles twice.
    for _ in range(100):
        state, mean = stretch(state)
        if mean >= SCORES[env]:
            return True
    return False


if __name__ == "__main__":
    env, seed, cache = sys.argv[1:]
    jax.config.update("jax_compilation_cache_dir", cache)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    print(json.dumps({"reached": reaches(env, int(seed))}))
