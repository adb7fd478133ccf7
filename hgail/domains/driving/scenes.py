"""Scenes, the output of every reader: the tracks of vehicles that shared a road, at 10 Hz."""

import warnings
from dataclasses import dataclass, replace

import numpy as np

from hgail.domains.driving.roads import Road

DT = 0.1
LONGEST_GAP = 1.0  # The longest gap that is interpolated, in seconds.
_FASTEST = 150.0  # A jump faster than this, in m/s, means that an id was reused.
_MIN_FRAMES = 5


@dataclass(frozen=True)
class Scene:
    """R rows, ordered by track. The rows of a track are consecutive frames."""

    track: np.ndarray  # [R], ascending.
    frame: np.ndarray  # [R]
    position: np.ndarray  # [R, 2], the vehicle's centre along and across the road.
    size: np.ndarray  # [R, 2], length and width.
    road: Road

    def only(self, kept: np.ndarray) -> "Scene":
        """Keep the rows in the mask `kept`, and drop tracks that become too short to smooth."""
        kept = kept & (np.bincount(self.track, kept)[self.track] >= _MIN_FRAMES)
        track, frame = self.track[kept], self.frame[kept]
        return Scene(track, frame, self.position[kept], self.size[kept], self.road)


def bounds_of(track: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each track's first row and its number of rows."""
    first = np.flatnonzero(np.diff(track, prepend=-1))
    return first, np.diff(first, append=len(track))


def ages(lengths: np.ndarray) -> np.ndarray:
    """Return each row's index within its track."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)


def scenes_of(
    vehicle: np.ndarray, seconds: np.ndarray, position: np.ndarray, size: np.ndarray, road: Road
) -> list[Scene]:
    """Resample records in any order and at any rate into a scene for each direction of travel.

    An id starts a new track after a gap or a jump. Vehicles that cross the road are dropped.
    """
    order = np.lexsort((seconds, vehicle))
    vehicle, seconds, position, size = (x[order] for x in (vehicle, seconds, position, size))
    waits, moves = np.diff(seconds), np.linalg.norm(np.diff(position, axis=0), axis=1)
    breaks = (np.diff(vehicle) != 0) | (waits > LONGEST_GAP + 1e-3) | (moves > _FASTEST * waits)
    if not breaks.all() and (interval := np.median(waits[~breaks])) > 1.5 * DT:
        warnings.warn(
            f"The records are {interval:.2g} s apart. Interpolating them reveals each record to "
            "the frames before it, so errors are understated, most at the shortest horizons.",
            stacklevel=2,
        )
    track = np.cumsum([0, *breaks])
    first, counts = bounds_of(track)
    last, clock = first + counts - 1, (seconds - seconds.min()) / DT
    begins, ends = np.ceil(clock[first] - 0.01), np.floor(clock[last] + 0.01)
    lengths = (ends - begins + 1).astype(int)
    new_track = np.repeat(np.arange(len(first)), lengths)
    frame = begins[new_track] + ages(lengths)

    # Shift the tracks to disjoint time intervals, so that one interpolation handles them all.
    shift = np.cumsum(lengths + 3) - lengths - begins
    wanted = np.clip(frame, clock[first][new_track], clock[last][new_track]) + shift[new_track]
    resampled = np.column_stack([np.interp(wanted, clock + shift[track], x) for x in position.T])
    scene = Scene(new_track, frame.astype(int), resampled, size[first][new_track], road)

    along, across = (position[last] - position[first])[new_track].T
    follows_road, oncoming = np.abs(across) <= np.abs(along) + 2, along < -2
    mirrored = replace(scene, position=-resampled, road=road.reversed())
    both = scene.only(follows_road & ~oncoming), mirrored.only(follows_road & oncoming)
    return [one for one in both if len(one.track)]
