"""Roads in Frenet coordinates: `along` follows the traffic, and `across` points to its left."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree

from hgail.errors import InputError

LANE_WIDTH = 3.6576  # 12 feet.
LONGEST_ROAD = 100_000
_OVERLAP = 5  # Metres added to both ends of a lane, since a map's segments do not meet exactly.
_STRETCH = 50  # Metres of traffic that give one estimate of a lane's position.
_SMOOTHING = 15  # Metres over which a map's direction is averaged.


@dataclass(frozen=True)
class Road:
    """The lanes `[S, L]` at each metre from `origin`, padded with NaN where there are fewer.

    `is_wide` is false if the recording has no lateral positions within lanes.
    """

    origin: float
    centres: np.ndarray
    half_widths: np.ndarray
    is_wide: bool = True

    @classmethod
    def from_lanes(cls, lanes: Sequence[np.ndarray]) -> "Road":
        """Build a road from lanes, each `[P, 3]`: along, across and half width."""
        stations = _stations(np.concatenate(lanes)[:, 0])
        table = np.full((2, len(stations), len(lanes)), np.nan)
        for index, lane in enumerate(lanes):
            along, *values = lane[np.argsort(lane[:, 0])].T
            inside = (stations >= along[0] - _OVERLAP) & (stations <= along[-1] + _OVERLAP)
            table[:, inside, index] = [np.interp(stations[inside], along, x) for x in values]
        counts = np.isfinite(table[0]).sum(1)
        table = np.take_along_axis(table, np.argsort(table[:1]), 2)[..., : counts.max()]
        last_with_lanes = np.maximum.accumulate(np.where(counts, np.arange(len(counts)), 0))
        return cls(stations[0], *table[:, last_with_lanes])

    @classmethod
    def from_traffic(cls, positions: np.ndarray, lane_ids: np.ndarray) -> "Road":
        """Infer the lanes without a map, from the median positions of the vehicles in each."""
        lanes = []
        for lane_id in np.unique(lane_ids):
            along, across = positions[lane_ids == lane_id].T
            stretches = along // _STRETCH
            parts = (stretches == stretch for stretch in np.unique(stretches))
            points = [(np.median(along[part]), np.median(across[part])) for part in parts]
            points = [(along.min(), points[0][1]), *points, (along.max(), points[-1][1])]
            lanes.append(np.column_stack([points, np.full(len(points), LANE_WIDTH / 2)]))
        return cls.from_lanes(lanes)

    def reversed(self) -> "Road":
        """Return the road as oncoming traffic sees it, with both coordinates negated."""
        return replace(
            self,
            origin=-(self.origin + len(self.centres) - 1),
            centres=-self.centres[::-1],
            half_widths=self.half_widths[::-1],
        )


def to_frenet(lanes: Sequence[np.ndarray], points: np.ndarray) -> tuple[Road, np.ndarray]:
    """Project lanes (`[P, 3]`: x, y, half width) and `points` `[R, 2]` to Frenet coordinates."""
    line = _reference_line([lane[:, :2] for lane in lanes])
    steps = np.diff(line, axis=0)
    lengths = np.linalg.norm(steps, axis=1)
    tangents, distances = steps / lengths[:, None], np.cumsum(lengths) - lengths
    tree = KDTree(line[:-1], balanced_tree=False, compact_nodes=False, leafsize=64)

    def project(xy: np.ndarray) -> np.ndarray:
        nearest = tree.query(xy)[1]
        (x, y), (cos, sin) = (xy - line[nearest]).T, tangents[nearest].T
        return np.column_stack([distances[nearest] + x * cos + y * sin, y * cos - x * sin])

    road = Road.from_lanes([np.column_stack([project(lane[:, :2]), lane[:, 2]]) for lane in lanes])
    return road, project(points)


def _reference_line(lanes: Sequence[np.ndarray]) -> np.ndarray:
    """Return a smooth curve along the lanes' median direction, which ramps do not affect."""
    middle = np.concatenate(lanes).mean(0)
    chords = np.array([lane[-1] - lane[0] for lane in lanes])
    axis = np.linalg.svd(chords, full_matrices=False)[2][0]
    axis = axis if chords.sum(0) @ axis >= 0 else -axis
    rotation = np.array([axis, (-axis[1], axis[0])])
    turned = [(lane - middle) @ rotation.T for lane in lanes]
    x = _stations(np.concatenate(turned)[:, 0])
    turned = [lane[np.argsort(lane[:, 0])] for lane in turned]
    heights = [np.interp(x, lane[:, 0], lane[:, 1], np.nan, np.nan) for lane in turned]
    slopes = np.ma.median(np.ma.masked_invalid(np.diff(heights)), axis=0)
    known = ~np.ma.getmaskarray(slopes)
    if not known.any():
        raise InputError("The map's lanes have no length.")
    slope = np.interp(x[:-1], x[:-1][known], slopes.data[known])
    y = np.cumsum([0, *gaussian_filter1d(slope, _SMOOTHING, mode="nearest")])
    return np.column_stack([x, y - y.mean()]) @ rotation + middle


def _stations(along: np.ndarray) -> np.ndarray:
    if np.ptp(along) > LONGEST_ROAD:
        raise InputError(
            f"The positions span {np.ptp(along) / 1000:,.0f} km, and a road can be at most "
            f"{LONGEST_ROAD // 1000} km long. Is one of them wrong?"
        )
    return np.arange(np.floor(along.min()), np.ceil(along.max()) + 1)
