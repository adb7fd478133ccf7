"""Synthetic traffic with known driving styles, for use without recordings."""

import functools

import numpy as np

from hgail.domains.driving.idm import IDM
from hgail.domains.driving.motion import Pose, move
from hgail.domains.driving.roads import LANE_WIDTH, Road
from hgail.domains.driving.scenes import DT, Scene, scenes_of

# Track i of each scene has style i % 3.
STYLES = {
    "cautious": IDM(22.0, 2.2, 4.0, 0.9, 1.5),
    "ordinary": IDM(27.0, 1.4, 2.5, 1.4, 2.0),
    "pushy": IDM(33.0, 0.7, 1.5, 2.2, 2.5),
}
_SCENES, _LANES, _IN_A_LANE, _SETTLING, _FRAMES = 8, 3, 7, 150, 100
_NOISE = 0.01  # The standard deviation of the position noise, in metres.


@functools.cache
def generated_scenes() -> list[Scene]:
    return [_scene(np.random.default_rng(index)) for index in range(_SCENES)]


def _scene(rng: np.random.Generator) -> Scene:
    """Simulate a platoon of noisy drivers in each lane, behind a leader whose speed oscillates."""
    n = _LANES * _IN_A_LANE
    lane, place = np.divmod(rng.permutation(n), _IN_A_LANE)
    ahead = np.argsort(lane * _IN_A_LANE + place)[lane * _IN_A_LANE + place - 1]
    drivers = IDM(*np.array([*STYLES.values()])[np.arange(n) % len(STYLES)].T)
    size = rng.uniform((4.0, 1.7), (5.5, 2.1), (n, 2))
    usual, rate, phase = rng.uniform((9, 0.25, 0), (17, 0.5, 7), (_LANES, 3))[lane].T
    pose = Pose(-28.0 * place, -LANE_WIDTH * lane, usual, np.zeros(n))
    noise, path = np.zeros((n, 2)), []
    for step in range(_SETTLING + _FRAMES):
        noise = 0.95 * noise + rng.normal(0, (0.05, 0.004), (n, 2))
        gap = pose.along[ahead] - pose.along - (size[ahead, 0] + size[:, 0]) / 2
        following = drivers.acceleration(pose.speed, gap, pose.speed[ahead] - pose.speed, np)
        leading = usual + 4 * np.sin(rate * step * DT + phase) - pose.speed
        turn = IDM.turn_rate(pose.speed, pose.across + LANE_WIDTH * lane, pose.heading, np)
        action = np.column_stack([np.where(place, following, leading).clip(-3.5, 3.5), turn])
        pose = move(pose, action + noise, np)
        path.append(np.column_stack(pose[:2]))
    positions = np.concatenate(path[_SETTLING:]) + rng.normal(0, _NOISE, (_FRAMES * n, 2))
    frame, vehicle = np.divmod(np.arange(_FRAMES * n), n)
    ends = positions[:, 0].min(), positions[:, 0].max()
    lanes = [np.array([(x, -LANE_WIDTH * i, LANE_WIDTH / 2) for x in ends]) for i in range(_LANES)]
    return scenes_of(vehicle, frame * DT, positions, size[vehicle], Road.from_lanes(lanes))[0]
