"""Vehicle kinematics and causal state estimation, for both NumPy and TensorFlow."""

from typing import Any, NamedTuple

import numpy as np

from hgail.domains.driving.scenes import DT

ACTION_LIMITS = np.array([4.0, 0.15], np.float32)  # Acceleration and turn rate.
MIN_HEADING_SPEED = 2.0  # Below this speed, the direction of travel is mostly noise.
_VELOCITY_GAINS = np.array([0.6, 0.2], np.float32)  # Longitudinal and lateral.
_ACCELERATION_GAIN = 0.1


class Pose(NamedTuple):
    along: Any
    across: Any
    speed: Any
    heading: Any  # The angle relative to the road's direction.


class Estimate(NamedTuple):
    """A vehicle's filtered state. Each field is `[..., 2]`: longitudinal and lateral."""

    position: Any
    velocity: Any
    acceleration: Any


def move(pose: Pose, action: Any, xp: Any) -> Pose:
    """Apply `action` `[N, 2]` for one step with the array library `xp`, never reversing."""
    speed = xp.maximum(pose.speed + DT * action[:, 0], 0.0)
    heading = pose.heading + DT * action[:, 1]
    along = pose.along + DT * speed * xp.cos(heading)
    return Pose(along, pose.across + DT * speed * xp.sin(heading), speed, heading)


def pose_of(position: Any, velocity: Any, xp: Any) -> Pose:
    forward = xp.maximum(velocity[:, 0], 0.0)
    heading = xp.atan2(velocity[:, 1], xp.maximum(forward, MIN_HEADING_SPEED))
    return Pose(position[:, 0], position[:, 1], forward / xp.cos(heading), heading)


def filter_step(estimate: Estimate, position: Any, age: int = 100) -> Estimate:
    """Update the estimate with the `position` measured `age` frames into a track.

    It uses moving averages. A Kalman filter that extrapolates acceleration overshoots on NGSIM's
    noise, which makes every forecast worse, including the constant-velocity baseline.
    """
    place, velocity, acceleration = estimate
    change = ((position - place) / DT - velocity) * np.maximum(_VELOCITY_GAINS, 1 / age)
    innovation = (change / DT - acceleration) * float(age > 1)
    return Estimate(position, velocity + change, acceleration + _ACCELERATION_GAIN * innovation)
