"""The lookup tables that the simulator uses, built from scenes."""

import heapq
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hgail.core.backend import Tensor
from hgail.data.tree import Tree, map_tree, take
from hgail.domains.driving import tracks
from hgail.domains.driving.motion import Estimate, Pose
from hgail.domains.driving.scenes import Scene, ages, bounds_of
from hgail.errors import InputError

MIN_HISTORY = 10  # A vehicle must be observed for this many frames before it can be controlled.
NOWHERE = 1e6  # The position of an absent vehicle.
_MAX_CELLS = 60_000_000  # The limit on frames times the vehicles in the busiest frame.


class Vehicles(NamedTuple):
    """The observable state of surrounding vehicles."""

    along: Tensor
    across: Tensor
    speed: Tensor
    acceleration: Tensor
    length: Tensor
    width: Tensor

    @classmethod
    def of(cls, known: Estimate, size: Tensor) -> "Vehicles":
        place, velocity, acceleration = known
        motion = place[:, 0], place[:, 1], velocity[:, 0], acceleration[:, 0]
        return cls(*motion, size[:, 0], size[:, 1])


class Traffic(NamedTuple):
    """R rows, ordered by track, in F frames of M columns. A track stays in one column."""

    known: Estimate  # [R, 2], causal. It gives all observations and initial states.
    truth: Pose  # [R], from the smoothed tracks.
    action: Tensor  # [R, 2], which leads to the next row's smoothed pose.
    size: Tensor  # [R, 2]
    age: Tensor  # [R], the number of earlier rows in the track.
    left: Tensor  # [R], the number of later rows.
    frame: Tensor  # [R]
    column: Tensor  # [R]
    road: Tensor  # [R, 2], the scene's first and last row in `lanes`, which are a metre apart.
    lanes: Tensor  # [S, 2, L], centres and half widths.
    vehicles: Vehicles  # [F, M]
    queue: Tensor  # [F, M], the rows that can be controlled, from back to front.
    queue_length: Tensor  # [F]
    place_in_queue: Tensor  # [F, M], each column's index in the queue, or -1.


def traffic_of(scenes: Sequence[Scene]) -> Traffic:
    lengths = np.concatenate([bounds_of(scene.track)[1] for scene in scenes])
    positions = np.concatenate([scene.position - (scene.road.origin, 0) for scene in scenes])
    truth, action = tracks.derive_actions(tracks.smooth_positions(positions, lengths), lengths)
    lanes, road = _roads(scenes)
    size = np.concatenate([scene.size for scene in scenes])
    rows = tracks.filter_positions(positions, lengths), truth, action, size, road, _frames(scenes)
    # Drop each track's first frame, at which its speed is not yet known.
    known, truth, action, size, road, frame = _to_32_bits(take(rows, ages(lengths) > 0))
    lengths = lengths - 1
    age = ages(lengths)
    left = np.repeat(lengths, lengths) - 1 - age
    column = np.repeat(_columns(frame[age == 0], lengths), lengths)

    shape = frame.max() + 1, column.max() + 1
    if int(shape[0]) * int(shape[1]) > _MAX_CELLS:
        raise InputError(
            f"There are {shape[0]:,} frames with up to {shape[1]:,} vehicles, and the product can "
            f"be at most {_MAX_CELLS:,}. Use fewer recordings."
        )
    vehicles = np.zeros((len(Vehicles._fields), *shape), np.float32)
    vehicles[0] = NOWHERE
    vehicles[:, frame, column] = Vehicles.of(known, size)

    ready = np.flatnonzero((age + 1 >= MIN_HISTORY) & (left > 0))
    ready = ready[np.lexsort((known.position[ready, 0], frame[ready]))]
    queue_length = np.bincount(frame[ready], minlength=shape[0])
    queue, place = np.zeros(shape, np.int32), np.full(shape, -1, np.int32)
    queue[frame[ready], ages(queue_length)] = ready
    place[frame[ready], column[ready]] = ages(queue_length)
    by_row = known, truth, action, size, age, left, frame, column, road
    return _to_32_bits(Traffic(*by_row, lanes, Vehicles(*vehicles), queue, queue_length, place))


def _to_32_bits(tree: Tree) -> Tree:
    return map_tree(lambda x: np.asarray(x, "i4" if x.dtype.kind == "i" else "f4"), tree)


def _frames(scenes: Sequence[Scene]) -> np.ndarray:
    """Number the frames consecutively across scenes, skipping empty ones."""
    frames, count = [], 0
    for scene in scenes:
        frames.append(count + np.unique(scene.frame, return_inverse=True)[1])
        count = int(frames[-1].max()) + 1
    return np.concatenate(frames)


def _roads(scenes: Sequence[Scene]) -> tuple[np.ndarray, np.ndarray]:
    """Return one table of all scenes' lanes, and each row's range within it."""
    roads = [scene.road for scene in scenes]
    lengths = np.array([len(road.centres) for road in roads])
    first = np.cumsum(lengths) - lengths
    lanes = np.full((lengths.sum(), 2, max(road.centres.shape[1] for road in roads)), np.nan)
    for road, start in zip(roads, first, strict=True):
        count, width = road.centres.shape
        lanes[start : start + count, :, :width] = np.stack([road.centres, road.half_widths], 1)
    lanes = np.where(np.isnan(lanes), lanes[..., :1], lanes)  # Padded with copies of one lane.
    spans = np.column_stack([first, first + lengths - 1])
    return lanes, np.repeat(spans, [len(scene.track) for scene in scenes], 0)


def _columns(first_frames: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Assign each track a column, using only as many as the busiest frame has vehicles."""
    columns = np.zeros(len(lengths), int)
    taken: list[tuple[int, int]] = []  # A heap of (first free frame, column).
    for track in np.argsort(first_frames, kind="stable"):
        is_free = taken and taken[0][0] <= first_frames[track]
        columns[track] = heapq.heappop(taken)[1] if is_free else len(taken)
        heapq.heappush(taken, (first_frames[track] + lengths[track], columns[track]))
    return columns
