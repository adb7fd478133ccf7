"""Forecast errors against the recording, and collision, off-road and hard-braking events."""

from typing import NamedTuple

import numpy as np

from hgail.core.backend import Tensor, tf
from hgail.core.tensors import gather
from hgail.domains.driving.features import collides, place_of, recorded_others
from hgail.domains.driving.motion import Pose
from hgail.domains.driving.scenes import DT
from hgail.domains.driving.traffic import Traffic, Vehicles

SECONDS = (1, 2, 3, 4, 5, 10, 15, 20)
HARD_BRAKING = 3.0
OFF_THE_ROAD = 1.0  # The distance in metres from the nearest lane to the vehicle's centre.
_AHEAD, _ERROR_SCALE = (
    2.0,
    5.0,
)  # In seconds, and the metres within which the error is quadratic.
ERRORS = ("position", "speed", "lane_offset", "constant_velocity_position")


class Events(NamedTuple):
    """The events of one step, each a boolean `[N]`."""

    collision: Tensor
    offroad: Tensor
    hard_brake: Tensor

    def penalty(self) -> Tensor:
        return tf.where(self.collision | self.offroad, 1.0, tf.where(self.hard_brake, 0.5, 0.0))


def events(traffic: Traffic, rows: Tensor, pose: Pose, action: Tensor, others: Vehicles) -> Events:
    return Events(
        collides(pose.along, pose.across, tf.gather(traffic.size, rows), others),
        place_of(traffic, rows, pose.along, pose.across).outside > OFF_THE_ROAD,
        action[:, 0] < -HARD_BRAKING,
    )


def tracking_error(traffic: Traffic, rows: Tensor, pose: Pose) -> Tensor:
    """Return the smoothed distance between a vehicle and its recording, both extrapolated 2 s."""
    here, there = (
        tf.stack([at.along + _AHEAD * at.speed, at.across + _AHEAD * at.speed * at.heading], 1)
        for at in (pose, gather(traffic.truth, rows))
    )
    return tf.sqrt(tf.reduce_sum(tf.square(here - there), 1) + _ERROR_SCALE**2)


def measurements(traffic: Traffic, start: Tensor, steps: Tensor, pose: Pose) -> dict[str, Tensor]:
    """Return the squared errors `steps` after `start`, and the recorded driver's events."""
    rows, seconds = start + steps, DT * tf.cast(steps, tf.float32)
    truth, (place, velocity, _) = gather(traffic.truth, rows), gather(traffic.known, start)
    offsets = [place_of(traffic, rows, at.along, at.across).lane_offset for at in (pose, truth)]
    extrapolated = place + seconds[:, None] * velocity
    errors = (
        tf.square(pose.along - truth.along) + tf.square(pose.across - truth.across),
        tf.square(pose.speed - truth.speed),
        tf.square(offsets[0] - offsets[1]),
        tf.reduce_sum(tf.square(extrapolated - tf.stack(truth[:2], 1)), 1),
    )
    action, others = tf.gather(traffic.action, rows - 1), recorded_others(traffic, rows)
    human = events(traffic, rows, truth, action, others)
    return dict(zip(ERRORS, errors, strict=True)) | {
        f"human_{name}": value for name, value in human._asdict().items()
    }


def at_horizons(measured: dict[str, Tensor], steps: Tensor, horizon: int) -> dict[str, Tensor]:
    """Report each error once per horizon in `SECONDS`, as NaN at all other steps."""
    return {name: value for name, value in measured.items() if name not in ERRORS} | {
        f"{name}_rmse_{t}s": tf.where(tf.equal(steps, round(t / DT)), measured[name], np.nan)
        for name in ERRORS
        for t in SECONDS
        if round(t / DT) <= horizon
    }


def summarize(info: dict[str, np.ndarray]) -> dict[str, float]:
    """Return root-mean-square errors, and the fraction of episodes in which each event occurred."""
    scores = {}
    for name in (*Events._fields, *(f"human_{event}" for event in Events._fields)):
        scores[f"{name}_rate"] = float(info[name].mean())
    for name in (f"{error}_rmse_{t}s" for error in ERRORS for t in SECONDS):
        if name in info and not np.isnan(info[name]).all():
            scores[name] = float(np.sqrt(np.nanmean(info[name], dtype=np.float64)))
    return scores | {"agents": float(info["agents"].mean())}
