"""How far a driven vehicle strays from its recording, and what goes wrong on the way."""

from typing import NamedTuple

import numpy as np

from hgail.core.backend import Tensor, tf
from hgail.core.tensors import gather
from hgail.domains.driving.features import collides, place_of, recorded_around
from hgail.domains.driving.motion import Pose
from hgail.domains.driving.scenes import DT
from hgail.domains.driving.traffic import Traffic, Vehicles

SECONDS = (1, 2, 3, 4, 5, 10, 15, 20)
HARD_BRAKING = 3.0
OFF_THE_ROAD = 1.0  # Metres from the nearest lane to the vehicle's centre.
_SOON, _CLOSE = 2.0, 5.0  # Seconds, and the metres within which a miss counts as its square.
ERRORS = ("position", "speed", "lane_offset", "constant_velocity_position")


class Events(NamedTuple):
    """Each `[N]`, in one step."""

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


def miss(traffic: Traffic, rows: Tensor, pose: Pose) -> Tensor:
    """How far from its recording a vehicle would soon be, if both went on as they are."""
    here, there = (
        tf.stack([at.along + _SOON * at.speed, at.across + _SOON * at.speed * at.heading], 1)
        for at in (pose, gather(traffic.truth, rows))
    )
    return tf.sqrt(tf.reduce_sum(tf.square(here - there), 1) + _CLOSE**2)


def measurements(traffic: Traffic, start: Tensor, steps: Tensor, pose: Pose) -> dict[str, Tensor]:
    """For vehicles `steps` after their `start`: squared errors, and what the human did instead."""
    rows, seconds = start + steps, DT * tf.cast(steps, tf.float32)
    truth, (place, velocity, _) = gather(traffic.truth, rows), gather(traffic.known, start)
    offsets = [place_of(traffic, rows, at.along, at.across).lane_offset for at in (pose, truth)]
    coasted = place + seconds[:, None] * velocity
    errors = (
        tf.square(pose.along - truth.along) + tf.square(pose.across - truth.across),
        tf.square(pose.speed - truth.speed),
        tf.square(offsets[0] - offsets[1]),
        tf.reduce_sum(tf.square(coasted - tf.stack(truth[:2], 1)), 1),
    )
    action, others = tf.gather(traffic.action, rows - 1), recorded_around(traffic, rows)
    human = events(traffic, rows, truth, action, others)
    return dict(zip(ERRORS, errors, strict=True)) | {
        f"human_{name}": value for name, value in human._asdict().items()
    }


def at_horizons(measured: dict[str, Tensor], steps: Tensor, horizon: int) -> dict[str, Tensor]:
    """Each error under a name for each of `SECONDS`, and NaN at every step but that one."""
    return {name: value for name, value in measured.items() if name not in ERRORS} | {
        f"{name}_rmse_{t}s": tf.where(tf.equal(steps, round(t / DT)), measured[name], np.nan)
        for name in ERRORS
        for t in SECONDS
        if round(t / DT) <= horizon
    }


def summarize(info: dict[str, np.ndarray]) -> dict[str, float]:
    """Root-mean-square errors, and for each event the share of episodes in which it happened."""
    scores = {}
    for name in (*Events._fields, *(f"human_{event}" for event in Events._fields)):
        scores[f"{name}_rate"] = float(info[name].mean())
    for name in (f"{error}_rmse_{t}s" for error in ERRORS for t in SECONDS):
        if name in info and not np.isnan(info[name]).all():
            scores[name] = float(np.sqrt(np.nanmean(info[name], dtype=np.float64)))
    return scores | {"agents": float(info["agents"].mean())}
