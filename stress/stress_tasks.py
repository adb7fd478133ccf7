"""What the stress checks share: an environment with any spaces, and a tiny end-to-end run."""

import copy
import os
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

import hgail
from hgail.options.methods import METHODS

_POINT = spaces.Box(-1, 1, (2,))
_CHOICES = [spaces.MultiDiscrete([3, 2], start=[1, -1]), spaces.MultiBinary(2)]
OBSERVATIONS = {
    "discrete": spaces.Discrete(5, start=-2),
    "nested": spaces.Dict(
        vector=spaces.Box(-np.inf, np.inf, (3,), np.float64),
        image=spaces.Box(0, 255, (8, 8, 3), np.uint8),
        choices=spaces.Tuple(_CHOICES),
    ),
    "text": spaces.Text(16),
    "sequence": spaces.Sequence(_POINT, stack=True),
    "graph": spaces.Graph(_POINT, spaces.Discrete(2)),
}
CANDIDATES = ("sequence", "graph")
ACTIONS = {
    "box": spaces.Box(-2, 2, (2,)),
    "masked": spaces.Discrete(4),  # With a mask in `info`.
    "nested": spaces.Dict(point=_POINT, choices=spaces.Tuple(_CHOICES)),
    "pointer": hgail.Pointer(16),
    "subset": hgail.Subset(16, 2),
}
TINY = {
    **dict.fromkeys(["policy_hidden", "baseline_hidden", "critic_hidden", "recognition_hidden"], 8),
    **dict.fromkeys(["baseline_steps", "critic_steps", "recognition_steps", "skill_starts"], 2),
    **{"batch_size": 32, "n_envs": 4, "max_path_length": 12, "n_itr": 2, "bc_epochs": 1},
    **{"latent_dim": 2, "threads": 1, "quiet": True},
}


class Anything(gymnasium.Env):
    """Has random observations, rewards and terminations, and raises on an illegal action.

    A text, a sequence or a graph has from `fewest` to `most` items.
    """

    def __init__(
        self, observation: str, action: str, fewest: int = 3, most: int = 6, ending: float = 0.05
    ) -> None:
        self.observation_space = copy.deepcopy(OBSERVATIONS[observation])
        self.action_space = copy.deepcopy(ACTIONS[action])
        self.kinds, self.sizes, self.ending = (observation, action), (fewest, most + 1), ending

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        return self.observe()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        assert self.action_space.contains(action), f"{action!r} is not in {self.action_space}"
        assert self.legal is None or self.legal[action].all(), f"{action!r} is illegal"
        (observation, info), (reward, luck) = self.observe(), self.np_random.random(2)
        return observation, reward, bool(luck < self.ending), False, info

    def observe(self) -> tuple[Any, dict]:
        (observation, action), space, rng = self.kinds, self.observation_space, self.np_random
        n = int(rng.integers(*self.sizes))
        sizes = {"text": {"mask": (n, None)}, "graph": {"num_nodes": n, "num_edges": n - 3}}
        self.legal = None
        if action == "masked":
            self.legal = rng.permutation(4) > 0
        elif action in ("pointer", "subset"):
            self.legal = np.arange(16) < (n if observation in CANDIDATES else 16)
        info = {"action_mask": self.legal} if action == "masked" else {}
        if observation == "sequence":  # Gymnasium would draw the items one by one.
            return 2 * rng.random((n, 2), np.float32) - 1, info
        return space.sample(**sizes.get(observation, {})), info


class Vectors(Anything):
    """Observations are `width` standard normal values, multiplied by `scale`."""

    def __init__(self, width: int = 3, scale: float = 1.0, ending: float = 0.0) -> None:
        super().__init__("nested", "box", ending=ending)
        self.observation_space, self.scale = spaces.Box(-np.inf, np.inf, (width,)), scale

    def observe(self) -> tuple[Any, dict]:
        self.legal = None
        return self.scale * self.np_random.standard_normal(self.observation_space.shape, "f"), {}


def record(env: Anything, episodes: int = 8, steps: int = 12) -> hgail.Demonstrations:
    """Record two skills, each of which repeats its own action for six steps where that is legal."""
    made = hgail.make_env(lambda: env)  # This moves a mask into the observation.
    env.action_space.seed(0)
    habits, recorded = [env.action_space.sample() for _ in range(2)], []
    for seed in range(episodes):
        seen, acted, ended = [made.reset(seed=seed)[0]], [], False
        while len(acted) < steps and not ended:
            skill, legal = (seed + len(acted) // 6) % 2, made.unwrapped.legal
            if legal is None:
                acted.append(habits[skill])
            else:
                size = np.size(habits[skill])
                acted.append(np.flatnonzero(legal)[skill:][:size].reshape(np.shape(habits[skill])))
            observation, _, ended, _, _ = made.step(acted[-1])
            seen.append(observation)
        observations = hgail.padded(made.observation_space, seen)
        actions = hgail.padded(made.action_space, acted)
        recorded.append({"observations": observations, "actions": actions, "terminal": ended})
    return hgail.Demonstrations.from_episodes(recorded)


def disable_optimization() -> None:
    """Turn off machine-code optimisation, since tiny runs spend all their time compiling."""
    flags = "--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes=true"
    os.environ.setdefault("XLA_FLAGS", flags)


def exercise(**options: Any) -> hgail.Run:
    """Train a run, resume it from its checkpoint, load it and act with it. Raise on any fault."""
    run = hgail.resume(hgail.train(**options), options["n_itr"] + 1, quiet=True)
    log, method = run.progress, METHODS[run.variant["method"]]
    assert list(log.Iteration) == list(range(options["n_itr"] + 1)), "An iteration is missing."
    assert not log.filter(like="NotFinite").any(axis=None), "A step was not finite."
    if run.variant["method"] not in ("random", "bc"):  # Their iterations only evaluate.
        losses = log.filter(regex="Loss|Entropy$").iloc[-1]
        assert np.isfinite(losses).all(), "A loss is not finite."

    agent, env = hgail.load(run), hgail.make_env(run.options)
    (observation, _), state = env.reset(seed=0), None
    for _ in range(2):
        action, state = agent.predict(observation, state)
        observation, *_ = env.step(action)
    if method.imitates and method.styled:
        assert np.isfinite(hgail.segment(run).table()).all(axis=None), "A posterior is not finite."
    return run
