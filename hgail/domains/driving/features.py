"""The driver's observation. Demonstrations and simulator share these causal features."""

from typing import NamedTuple

import numpy as np

from hgail.core.backend import Tensor, tf
from hgail.core.tensors import gather
from hgail.data.tree import map_tree
from hgail.domains.driving.motion import MIN_HEADING_SPEED, Estimate, pose_of
from hgail.domains.driving.roads import LANE_WIDTH
from hgail.domains.driving.traffic import NOWHERE, Traffic, Vehicles

SIGHT = 100.0  # In metres. With no vehicle this close, the range is this and the range rate is 0.
_IN_LANE = ("leader", "second_leader", "third_leader", "follower")
_BESIDE = ("left_ahead", "left_behind", "right_ahead", "right_behind")
FEATURES = (
    *("speed", "heading", "past_acceleration", "past_turn_rate", "length", "width"),
    *("lane_offset", "left_edge", "right_edge", "flow_ahead"),
    *(f"{who}_{what}" for who in _IN_LANE + _BESIDE for what in ("closeness", "range_rate")),
    *(f"{who}_acceleration" for who in _IN_LANE),
    *(f"{who}_urgency" for who in ("leader", "follower")),
    "leader_range",
)
_SAME_LANE = 2.0  # The largest lateral distance between centres in one lane, in metres.
_NEAR = 10.0  # The range at which closeness is 0.5.
_FARTHEST_EDGE = 6.0
_LENGTH_CLASS = 5.0  # Lengths are rounded, or a network could identify and memorise vehicles.


class Place(NamedTuple):
    """The positions of N points relative to the lanes."""

    lane_offset: Tensor  # The distance to the left of the nearest lane's centre.
    left_edge: Tensor
    right_edge: Tensor
    outside: Tensor  # The distance to the nearest lane, which is negative within one.


def place_of(traffic: Traffic, rows: Tensor, along: Tensor, across: Tensor) -> Place:
    """Locate points on the roads of `rows`. A road continues straight beyond its ends."""
    first, last = tf.unstack(tf.gather(traffic.road, rows), axis=1)
    station = tf.minimum(first + tf.cast(tf.maximum(along, 0.0), tf.int32), last)
    centres, half_widths = tf.unstack(tf.gather(traffic.lanes, station), axis=1)
    offsets = across[:, None] - centres
    nearest = tf.abs(offsets) <= tf.reduce_min(tf.abs(offsets), 1, keepdims=True)
    return Place(
        tf.reduce_max(tf.where(nearest, offsets, -NOWHERE), 1),
        tf.reduce_max(half_widths - offsets, 1),
        tf.reduce_max(half_widths + offsets, 1),
        tf.reduce_min(tf.abs(offsets) - half_widths, 1),
    )


def recorded_others(traffic: Traffic, rows: Tensor) -> Vehicles:
    """Return the other recorded vehicles `[N, M]` in the frames of `rows`."""
    frame, column = gather((traffic.frame, traffic.column), rows)
    return exclude(gather(traffic.vehicles, frame), column)


def exclude(vehicles: Vehicles, column: Tensor) -> Vehicles:
    """Return `vehicles` `[N, M]` with the one at `column` `[N]` removed from the road."""
    is_self = tf.equal(tf.range(vehicles.along.shape[1]), column[:, None])
    return vehicles._replace(along=tf.where(is_self, NOWHERE, vehicles.along))


def recorded_features(traffic: Traffic, rows: Tensor) -> dict[str, Tensor]:
    return features(traffic, rows, gather(traffic.known, rows), recorded_others(traffic, rows))


def features(
    traffic: Traffic, rows: Tensor, known: Estimate, others: Vehicles
) -> dict[str, Tensor]:
    """Return `FEATURES`, each `[N]`, for the vehicles of `rows`, in the estimated state `known`.

    Past actions are averaged over about a second. In a smoothed track, consecutive actions are
    almost equal, so a policy that observed the last one would only learn to copy it.
    """
    own = Vehicles.of(known, tf.gather(traffic.size, rows))
    pose = pose_of(known.position, known.velocity, tf)
    place = place_of(traffic, rows, own.along, own.across)
    ahead, left = others.along - own.along[:, None], others.across - own.across[:, None]

    columns, found = _neighbours(ahead, left)
    near = map_tree(lambda x: tf.gather(x, columns, batch_dims=1), others)
    gaps = tf.abs(near.along - own.along[:, None]) - (near.length + own.length[:, None]) / 2
    ranges = tf.where(found, tf.clip_by_value(gaps, -_NEAR / 2, SIGHT), SIGHT)
    rates = tf.where(found, near.speed - own.speed[:, None], 0.0)
    weights = tf.where(ahead > 0, tf.maximum(1 - ahead / SIGHT, 0.0), 0.0)
    flow = tf.reduce_sum(weights * (others.speed - own.speed[:, None]), 1)

    values = {
        "speed": pose.speed,
        "heading": pose.heading,
        "past_acceleration": own.acceleration,
        "past_turn_rate": known.acceleration[:, 1] / tf.maximum(pose.speed, MIN_HEADING_SPEED),
        "length": tf.round(own.length / _LENGTH_CLASS) * _LENGTH_CLASS,
        "width": tf.round(own.width),
        "lane_offset": tf.clip_by_value(place.lane_offset, -LANE_WIDTH, LANE_WIDTH),
        "left_edge": tf.minimum(place.left_edge, _FARTHEST_EDGE),
        "right_edge": tf.minimum(place.right_edge, _FARTHEST_EDGE),
        "flow_ahead": flow / (tf.reduce_sum(weights, 1) + 1),
        "leader_range": ranges[:, 0],
    }
    for index, who in enumerate(_IN_LANE + _BESIDE):
        gap, rate = ranges[:, index], rates[:, index]
        values |= {
            f"{who}_closeness": _NEAR / (_NEAR + gap),
            f"{who}_range_rate": rate,
            f"{who}_urgency": rate / (tf.maximum(gap, 0.0) + _NEAR / 2),
            f"{who}_acceleration": tf.where(found[:, index], near.acceleration[:, index], 0.0),
        }
    return {name: values[name] for name in FEATURES}


def collides(along: Tensor, across: Tensor, size: Tensor, others: Vehicles) -> Tensor:
    """Return whether each of N vehicles collides. Vehicles are rectangles aligned with the road."""
    lengthwise = 2 * tf.abs(others.along - along[:, None]) < others.length + size[:, :1]
    sideways = 2 * tf.abs(others.across - across[:, None]) < others.width + size[:, 1:]
    return tf.reduce_any(lengthwise & sideways, 1)


def _neighbours(ahead: Tensor, left: Tensor) -> tuple[Tensor, Tensor]:
    """Given offsets `[N, M]`, return the neighbours' columns `[N, 8]` and whether each exists."""
    width, none = ahead.shape[1], np.iinfo(np.int32).max
    # Pack the distance in centimetres and the column into one key, since min is faster than argmin.
    distance = tf.minimum(tf.abs(ahead), SIGHT)
    keys = tf.cast(100 * distance, tf.int32) * width + tf.range(width)
    keys = tf.where(distance < SIGHT, keys, none)

    def nearest(among: Tensor) -> Tensor:
        return tf.reduce_min(tf.where(among, keys, none), 1)

    in_lane, is_ahead = tf.abs(left) < _SAME_LANE, ahead >= 0
    found = [nearest(in_lane & is_ahead)]
    for _ in range(2):
        found.append(nearest(in_lane & is_ahead & (keys > found[-1][:, None])))
    found.append(nearest(in_lane & ~is_ahead))
    for side in (left, -left):
        beside = (side >= _SAME_LANE) & (side < _SAME_LANE + LANE_WIDTH)
        found += [nearest(beside & is_ahead), nearest(beside & ~is_ahead)]
    best = tf.stack(found, 1)
    return best % width, best < none
