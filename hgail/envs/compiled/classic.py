"""Gymnasium's classic control tasks, with the same equations in float32."""

import math

import numpy as np
from gymnasium.spaces import Box, Discrete

from hgail.core import random
from hgail.core.backend import Tensor, tf
from hgail.core.kernel import part
from hgail.data.spec import EnvSpec
from hgail.envs.protocol import Outcome

_MAX_CART_OFFSET = 2.4
_MAX_POLE_ANGLE = math.radians(12)
_LEFT_WALL, _RIGHT_WALL, _MAX_CAR_SPEED = -1.2, 0.6, 0.07


def _box(low: list[float], high: list[float]) -> Box:
    return Box(np.array(low, np.float32), np.array(high, np.float32))


def _symmetric_box(*high: float) -> Box:
    return _box([-bound for bound in high], list(high))


@part
class Pendulum:
    """The state `[N, 2]` is the angle from upright, within ±π, and the angular velocity."""

    spec = EnvSpec(_symmetric_box(1, 1, 8), _symmetric_box(2), 200)

    def reset(self, key: Tensor, n: int) -> Tensor:
        return random.uniform(key, [n, 2], -1.0, 1.0) * np.array([math.pi, 1], np.float32)

    def observe(self, state: Tensor) -> Tensor:
        angle, speed = tf.unstack(state, axis=1)
        return tf.stack([tf.cos(angle), tf.sin(angle), speed], 1)

    def step(self, state: Tensor, action: Tensor, key: Tensor) -> Outcome:
        dt, gravity = 0.05, 10.0
        angle, speed = tf.unstack(state, axis=1)
        torque = tf.squeeze(action, 1)
        cost = tf.square(angle) + 0.1 * tf.square(speed) + 0.001 * tf.square(torque)
        speed += (1.5 * gravity * tf.sin(angle) + 3.0 * torque) * dt
        speed = tf.clip_by_value(speed, -8.0, 8.0)
        angle += speed * dt
        # Wrap the angle at every step, or float32 would lose precision as the pendulum spins.
        angle -= 2 * math.pi * tf.floor(angle / (2 * math.pi) + 0.5)
        return Outcome(tf.stack([angle, speed], 1), -cost, tf.zeros(cost.shape, tf.bool))


@part
class CartPole:
    """The state `[N, 4]` is the cart's position and velocity, and the pole's angle and velocity."""

    spec = EnvSpec(
        _symmetric_box(2 * _MAX_CART_OFFSET, np.inf, 2 * _MAX_POLE_ANGLE, np.inf), Discrete(2), 500
    )

    def reset(self, key: Tensor, n: int) -> Tensor:
        return random.uniform(key, [n, 4], -0.05, 0.05)

    def observe(self, state: Tensor) -> Tensor:
        return state

    def step(self, state: Tensor, action: Tensor, key: Tensor) -> Outcome:
        dt, gravity, mass, pole_mass, half_length = 0.02, 9.8, 1.1, 0.1, 0.5
        leverage = pole_mass * half_length / mass
        _, speed, angle, spin = tf.unstack(state, axis=1)
        force = 20.0 * tf.cast(action, tf.float32) - 10.0
        cos, sin = tf.cos(angle), tf.sin(angle)
        push = force / mass + leverage * tf.square(spin) * sin
        spin_rate = (gravity * sin - cos * push) / (4 / 3 * half_length - leverage * tf.square(cos))
        state += dt * tf.stack([speed, push - leverage * spin_rate * cos, spin, spin_rate], 1)
        offset, _, tilt, _ = tf.unstack(tf.abs(state), axis=1)
        fallen = (offset > _MAX_CART_OFFSET) | (tilt > _MAX_POLE_ANGLE)
        return Outcome(state, tf.ones(fallen.shape), fallen)


class _Valley:
    """The dynamics of both mountain cars. The state `[N, 2]` is the position and velocity."""

    observation_space = _box([_LEFT_WALL, -_MAX_CAR_SPEED], [_RIGHT_WALL, _MAX_CAR_SPEED])

    def reset(self, key: Tensor, n: int) -> Tensor:
        return tf.pad(random.uniform(key, [n, 1], -0.6, -0.4), [[0, 0], [0, 1]])

    def observe(self, state: Tensor) -> Tensor:
        return state

    def drive(self, state: Tensor, push: Tensor, flag: float) -> tuple[Tensor, Tensor]:
        """Return the next state, and whether the car has reached the position `flag`."""
        position, speed = tf.unstack(state, axis=1)
        speed += push - 0.0025 * tf.cos(3 * position)
        speed = tf.clip_by_value(speed, -_MAX_CAR_SPEED, _MAX_CAR_SPEED)
        position = tf.clip_by_value(position + speed, _LEFT_WALL, _RIGHT_WALL)
        speed = tf.where((position <= _LEFT_WALL) & (speed < 0), 0.0, speed)
        return tf.stack([position, speed], 1), (position >= flag) & (speed >= 0)


@part
class MountainCar(_Valley):
    spec = EnvSpec(_Valley.observation_space, Discrete(3), 200)

    def step(self, state: Tensor, action: Tensor, key: Tensor) -> Outcome:
        state, arrived = self.drive(state, 0.001 * tf.cast(action - 1, tf.float32), flag=0.5)
        return Outcome(state, tf.fill(arrived.shape, -1.0), arrived)


@part
class MountainCarContinuous(_Valley):
    spec = EnvSpec(_Valley.observation_space, _symmetric_box(1), 999)

    def step(self, state: Tensor, action: Tensor, key: Tensor) -> Outcome:
        force = tf.squeeze(action, 1)
        state, arrived = self.drive(state, 0.0015 * force, flag=0.45)
        reward = 100.0 * tf.cast(arrived, tf.float32) - 0.1 * tf.square(force)
        return Outcome(state, reward, arrived)
