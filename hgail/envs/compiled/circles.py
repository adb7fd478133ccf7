"""The three-circles task of InfoGAIL (Li, Song and Ermon, 2017)."""

import numpy as np
from gymnasium.spaces import Box

from hgail.core import random
from hgail.core.backend import Tensor, tf
from hgail.core.kernel import part
from hgail.data.spec import EnvSpec
from hgail.envs.compiled.plane import PlaneTask, Scenery
from hgail.envs.protocol import Outcome

# The circles touch at the origin, heading right. A negative radius means clockwise motion.
RADII = np.array([1.0, 0.5, -0.5], np.float32)
CENTRES = np.stack([np.zeros_like(RADII), RADII], 1)
SPEED = 0.05
_HISTORY = 5
_TRACK_WIDTH = 0.1


@part
class Circles(PlaneTask):
    """A point moves at constant speed in the direction of its action.

    The state and observation `[N, 10]` are its last five positions, oldest first. The reward is up
    to 1 per step for moving along any of the circles.
    """

    spec = EnvSpec(Box(-np.inf, np.inf, (2 * _HISTORY,)), Box(-1, 1, (2,)), 128)
    scenery = Scenery((-1.7, 1.7, -1.2, 2.2), tracks=np.column_stack([CENTRES, abs(RADII)]))

    def reset(self, key: Tensor, n: int) -> Tensor:
        return tf.tile(random.uniform(key, [n, 2], -0.02, 0.02), [1, _HISTORY])

    def observe(self, state: Tensor) -> Tensor:
        return state

    def step(self, state: Tensor, action: Tensor, key: Tensor) -> Outcome:
        heading = tf.math.l2_normalize(action, 1)
        position = state[:, -2:] + SPEED * heading
        x, y = position[:, :1], position[:, 1:] - RADII  # Relative to each centre: [N, 3].
        distance = tf.sqrt(tf.square(x) + tf.square(y))
        along = (x * heading[:, 1:] - y * heading[:, :1]) / (distance + 1e-6) * np.sign(RADII)
        nearness = tf.exp(-tf.square((distance - abs(RADII)) / _TRACK_WIDTH))
        reward = tf.reduce_max(along * nearness, 1)
        return Outcome(tf.concat([state[:, 2:], position], 1), reward, tf.zeros_like(reward, bool))

    def nearest_circle(self, observations: np.ndarray) -> np.ndarray:
        """Return the index of the circle that each trajectory `[..., T, 10]` stays closest to."""
        offsets = self.position(observations)[..., None, :] - CENTRES
        return abs(np.linalg.norm(offsets, axis=-1) - abs(RADII)).mean(-2).argmin(-1)
