"""The reader for CommonRoad XML scenes (2018b and 2020a), which contain lanelets and vehicles."""

import math
from typing import IO
from xml.etree import ElementTree

import numpy as np

from hgail.domains.driving.roads import to_frenet
from hgail.domains.driving.scenes import Scene, scenes_of
from hgail.errors import InputError


def read(stream: IO[bytes]) -> list[Scene]:
    root = ElementTree.parse(stream).getroot()
    if root.tag != "commonRoad" or "timeStepSize" not in root.attrib:
        raise InputError(f"it opens with <{root.tag}>, not <commonRoad> with a timeStepSize.")
    lanes = [_lane(lanelet) for lanelet in root.findall("lanelet")]
    vehicles = root.findall("dynamicObstacle") + root.findall("obstacle[role='dynamic']")
    vehicles = [v for v in vehicles if v.findtext("type") != "pedestrian"]
    if not (lanes and vehicles):
        raise InputError(f"it has no {'dynamicObstacle' if lanes else 'lanelet'}.")
    rows = np.array(
        [
            (
                index,
                *_numbers(state, vehicle, "time/exact", "position/point/x", "position/point/y"),
                *_numbers(vehicle, vehicle, "shape/rectangle/length", "shape/rectangle/width"),
            )
            for index, vehicle in enumerate(vehicles)
            for state in vehicle.findall("initialState") + vehicle.findall("trajectory/state")
        ]
    ).reshape(-1, 6)
    road, position = to_frenet(lanes, rows[:, 2:4])
    seconds = rows[:, 1] * float(root.attrib["timeStepSize"])
    return scenes_of(rows[:, 0], seconds, position, rows[:, 4:], road)


def _lane(lanelet: ElementTree.Element) -> np.ndarray:
    """Return the lanelet's centre line and half width, `[P, 3]`."""
    left, right = (
        np.array([_numbers(point, lanelet, "x", "y") for point in lanelet.findall(f"{side}/point")])
        for side in ("leftBound", "rightBound")
    )
    if len(left) != len(right) or len(left) < 2:
        raise InputError(
            f"lanelet {lanelet.get('id')} has {len(left)} points on its left and {len(right)} on "
            "its right. It needs as many on each side, and at least 2."
        )
    return np.column_stack([(left + right) / 2, np.linalg.norm(left - right, axis=1) / 2])


def _numbers(element: ElementTree.Element, owner: ElementTree.Element, *paths: str) -> list[float]:
    numbers = [float(element.findtext(path) or "nan") for path in paths]
    for path, number in zip(paths, numbers, strict=True):
        if not math.isfinite(number):
            raise InputError(f"{owner.tag} {owner.get('id')} has no number for {path}.")
    return numbers
