"""Classic strategies for Bernoulli bandits, used as baselines and as experts to imitate."""

import functools
from collections.abc import Callable

import numpy as np

from hgail.data.demonstrations import Demonstrations
from hgail.errors import InputError

MAX_PULLS = 500  # The cost of a table of Gittins indices grows with the square of this.
_RATES = np.linspace(0, 1, 401)

# A strategy maps the arms' Beta parameters `[..., 2]` to scores. The highest-scoring arm is pulled.
Strategy = Callable[[np.ndarray, np.random.Generator], np.ndarray]


def greedy(counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return counts[..., 0] / counts.sum(-1)


def thompson(counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return rng.beta(counts[..., 0], counts[..., 1])


def gittins(discount: float, pulls: int) -> Strategy:
    """Return the Gittins index strategy for episodes of at most `pulls` steps."""
    table = gittins_indices(discount, pulls)
    return lambda counts, rng: table[counts[..., 0].astype(int), counts[..., 1].astype(int)]


@functools.cache
def gittins_indices(discount: float, pulls: int) -> np.ndarray:
    """Return `table[a, b]`, the Gittins index of a Beta(a, b) arm, for a + b ≤ `pulls` + 2.

    The index is the constant reward at which retiring is worth as much as pulling again. It is
    found by backward induction on a grid of rewards, from a depth where the discount is negligible.
    """
    if not (0 < discount <= 0.99 and 0 <= pulls <= MAX_PULLS):
        raise InputError(
            f"Gittins indices take a discount above 0 and up to 0.99, and up to {MAX_PULLS} "
            f"pulls, but got {discount} and {pulls}."
        )
    depth = pulls + 2 + int(np.log(1e-3) / np.log(discount))
    table, values = np.zeros((pulls + 2, pulls + 2)), np.zeros((depth, len(_RATES)))
    for total in range(depth, 1, -1):
        wins = np.arange(1, total)
        mean = (wins / total)[:, None]
        ahead = mean * values[1:] + (1 - mean) * values[:-1]
        gains = mean - _RATES + discount * ahead  # The advantage of pulling over retiring.
        values = np.maximum(gains, 0)
        if total <= pulls + 2:
            table[wins, total - wins] = [np.interp(0, -gain, _RATES) for gain in gains]
    return table


def play(
    strategy: Strategy, episodes: int, seed: int = 0, n_arms: int = 4, horizon: int = 50
) -> Demonstrations:
    """Record episodes of a strategy in `hgail/Bandit-v0`. Ties are broken at random."""
    rng, rows = np.random.default_rng(seed), np.arange(episodes)
    means = rng.random((episodes, n_arms))
    counts = np.ones((episodes, horizon + 1, n_arms, 2), np.float32)
    actions, rewards = np.zeros((2, episodes, horizon), np.int32)
    for t in range(horizon):
        arms = np.argmax(strategy(counts[:, t], rng) + 1e-9 * rng.random(means.shape), 1)
        actions[:, t], rewards[:, t] = arms, rng.random(episodes) < means[rows, arms]
        counts[:, t + 1] = counts[:, t]
        counts[rows, t + 1, arms, 1 - rewards[:, t]] += 1

    left = np.tile(np.arange(horizon, 0, -1, dtype=np.float32), episodes)
    items = counts[:, :-1].reshape(-1, n_arms, 2)
    posteriors = {"items": items, "present": np.ones(items.shape[:2], np.int32)}
    observations = {"arms": posteriors, "steps_left": left[:, None]}
    return Demonstrations(
        observations, actions.ravel(), left == horizon, rewards.ravel(), left == 1
    )
