"""Small stand-ins for a robot and for its human demonstrator."""

import gymnasium
import numpy as np
from gymnasium import spaces

from hgail.data.demonstrations import Demonstrations

HORIZON = 24


class Fork(gymnasium.Env):
    """A point whose velocity is commanded. It succeeds by ending far to the left or the right."""

    observation_space = spaces.Box(-np.inf, np.inf, (2,), np.float32)
    action_space = spaces.Box(-1, 1, (2,), np.float32)

    def __init__(self, reward=1.0):
        self.reward = reward

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.steps = np.array([0, self.np_random.uniform(-0.1, 0.1)], "f"), 0
        return self.position.copy(), {}

    def step(self, action):
        self.position, self.steps = self.position + 0.1 * action, self.steps + 1
        far = abs(self.position[0]) > 1
        return self.position.copy(), self.reward * far, False, self.steps == HORIZON, {}


class GoalFork(gymnasium.ObservationWrapper):
    def __init__(self):
        super().__init__(Fork())
        entries = ("observation", "achieved_goal", "desired_goal")
        self.observation_space = spaces.Dict(dict.fromkeys(entries, Fork.observation_space))

    def observation(self, position):
        return dict.fromkeys(self.observation_space, position)


def fork_demonstrations(episodes=40, memory=0.8, seed=0):
    """Half go left and half right, with deviations that last for a few steps."""
    env, rng, recorded = Fork(), np.random.default_rng(seed), []
    for episode in range(episodes):
        observations, actions, deviation = [env.reset(seed=episode)[0]], [], np.zeros(2)
        for step in range(HORIZON):
            deviation = memory * deviation + rng.normal(0, 0.05, 2)
            actions.append(np.array([0.7 * (-1) ** episode, 1 - step / 12]) * 0.9 + deviation)
            observations.append(env.step(actions[-1].astype("f"))[0])
        recorded.append({"observations": observations, "actions": actions, "terminal": False})
    return Demonstrations.from_episodes(recorded)
