"""A top-down rendering of the road around one controlled vehicle."""

import numpy as np
from PIL import Image, ImageDraw

from hgail.data.tree import take
from hgail.domains.driving.motion import Pose
from hgail.domains.driving.traffic import Traffic

_SIZE, _SCALE = np.array([480, 200]), 5.0  # The image size, and pixels per metre.
_ASIDE = 15.0  # The view is centred on the road unless the vehicle is more metres off than this.
_VERGE, _ASPHALT, _MARKING = (214, 224, 205), (88, 90, 96), (205, 205, 205)
_REPLAYED, _GHOST, DRIVEN = (160, 165, 172), (255, 255, 255), (230, 159, 0)


def picture(traffic: Traffic, row: int, pose: Pose, color: tuple[int, int, int]) -> np.ndarray:
    """Draw the vehicle of `row` at `pose`, and its recording as an outline."""
    image = Image.new("RGB", tuple(_SIZE), _VERGE)
    pen, (first, last) = ImageDraw.Draw(image), traffic.road[row]
    centres = traffic.lanes[first : last + 1, 0]
    across = np.median(centres.min(1) + centres.max(1)) / 2
    middle = np.array([pose.along, np.clip(across, pose.across - _ASIDE, pose.across + _ASIDE)])

    def box(at: Pose, size: np.ndarray) -> list[float]:
        cos, sin = np.cos(at.heading), np.sin(at.heading)
        corners = (size / 2 * [(1, 1), (1, -1), (-1, -1), (-1, 1)]) @ [(cos, sin), (-sin, cos)]
        return (_SIZE / 2 + (_SCALE, -_SCALE) * (corners + at[:2] - middle)).ravel().tolist()

    reach = int(_SIZE[0] / _SCALE / 2) + 2
    for metre in range(int(pose.along) - reach, int(pose.along) + reach):
        lanes = traffic.lanes[np.clip(first + metre, first, last)].T
        for centre, half_width in lanes:
            pen.polygon(box(Pose(metre, centre, 0, 0), np.array([1, 2 * half_width])), _ASPHALT)
        for centre, half_width in lanes:
            if metre % 9 < 3 and centre + half_width < lanes[:, 0].max():  # Between lanes only.
                pen.polygon(box(Pose(metre, centre + half_width, 0, 0), np.array([1, 0])), _MARKING)

    others = take(traffic.vehicles, traffic.frame[row])
    for column in np.flatnonzero(np.abs(others.along - pose.along) < 2 * reach):
        if column != traffic.column[row]:
            along, across, _, _, *size = take(others, column)
            pen.polygon(box(Pose(along, across, 0, 0), np.array(size)), _REPLAYED)
    pen.polygon(box(pose, traffic.size[row]), color)
    pen.polygon(box(take(traffic.truth, row), traffic.size[row]), outline=_GHOST)
    return np.asarray(image)
