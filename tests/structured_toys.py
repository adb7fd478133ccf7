"""Tiny environments with masks, texts, sets and graphs. Each raises at an illegal action."""

import gymnasium
import numpy as np
from gymnasium import spaces

import hgail

NUMBER = spaces.Box(-1, 1, (1,))


class BestLegal(gymnasium.Env):
    """Action i pays i, but the mask in `info` allows only two of the four."""

    observation_space, action_space = NUMBER, spaces.Discrete(4)

    def __init__(self, n_legal=2):
        self.n_legal = n_legal

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.mask = self.np_random.permutation(4) < self.n_legal
        return np.zeros(1, np.float32), {"action_mask": self.mask}

    def step(self, action):
        assert self.mask[action]
        best = action == np.flatnonzero(self.mask)[-1]
        return np.zeros(1, np.float32), float(action), True, False, {"is_success": best}


class Largest(gymnasium.Env):
    """Point at the largest of 2 to `most` numbers, or at the smallest if the text says so."""

    def __init__(self, most=6, declared=True):
        self.most = most
        self.observation_space = spaces.Dict(
            numbers=spaces.Sequence(NUMBER, stack=True), wish=spaces.Text(8)
        )
        self.action_space = hgail.Pointer(64) if declared else spaces.Discrete(most)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        numbers = self.np_random.uniform(-1, 1, (self.np_random.integers(2, self.most + 1), 1))
        self.seen = {"numbers": numbers.astype("f"), "wish": self.np_random.choice(["up", "down"])}
        return self.seen, {}

    def step(self, action):
        assert action < len(self.seen["numbers"]) or type(self.action_space) is spaces.Discrete
        right = action == self.best(self.seen)
        return self.seen, float(right), True, False, {"is_success": right}

    @staticmethod
    def best(observation):
        return (np.argmax if observation["wish"] == "up" else np.argmin)(observation["numbers"])


class Neighbours(gymnasium.Env):
    """Pick the two nodes that the marked one links to. The mask rules out the marked one."""

    observation_space = spaces.Dict(
        graph=spaces.Graph(spaces.Discrete(2), spaces.Discrete(1)),
        action_mask=spaces.Sequence(spaces.Discrete(2), stack=True),
    )
    action_space = hgail.Subset(100, 2)

    def __init__(self, nodes=7):
        self.nodes = nodes

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        order = self.np_random.permutation(self.nodes)
        links = np.concatenate([np.stack([order, np.roll(order, -k)], 1) for k in (1, 2)])
        marks = (np.arange(self.nodes) == order[0]).astype(int)
        graph = spaces.GraphInstance(marks, np.zeros(len(links), int), links)
        self.seen, self.order = {"graph": graph, "action_mask": 1 - marks}, order
        return self.seen, {}

    def step(self, action):
        assert len(set(action)) == 2 and self.seen["action_mask"][action].all()
        return self.seen, np.isin(action, self.order[1:3]).mean(), True, False, {}
