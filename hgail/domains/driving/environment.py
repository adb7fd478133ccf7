"""`hgail/Driving-v0`: validates the arguments and builds the simulator."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium.spaces import Box

from hgail.data.spec import EnvSpec
from hgail.domains.driving.baselines import ConstantVelocity, IntelligentDriver, fit_idm
from hgail.domains.driving.features import FEATURES
from hgail.domains.driving.generated import generated_scenes
from hgail.domains.driving.motion import ACTION_LIMITS
from hgail.domains.driving.readers import read_scenes
from hgail.domains.driving.scenes import DT, Scene, ages, bounds_of
from hgail.domains.driving.simulator import Driving
from hgail.domains.driving.splits import SPLITS, select_split
from hgail.domains.driving.traffic import MIN_HISTORY, Traffic, traffic_of
from hgail.errors import InputError, require_among, require_number, require_whole

DRIVERS = ("policy", "constant_velocity", "idm")
_LENGTHS = (200, 100, 50)
_ALL_VEHICLES = 1_000_000


def driving(
    data: str | os.PathLike[str] | None = None,
    split: str = "train",
    agents: int | str | dict[Any, int | str] = 1,
    steps: int | None = None,
    prime: int = 50,
    tracking: float = 0.0,
    driver: str = "policy",
    roadway: str | None = None,
    site: str | None = None,
    features: Sequence[str] = FEATURES,
) -> Driving:
    """Build the driving simulator. docs/domains/driving.md describes the arguments."""
    require_among("split", split, SPLITS)
    require_among("driver", driver, DRIVERS)
    if steps is not None:
        require_whole("steps", steps, 1, 10_000)
    require_whole("prime", prime, 0, 1000)
    require_number("tracking", tracking, 0, 1e9)
    for name, value in {"data": data, "roadway": roadway, "site": site}.items():
        _check(name, value, value != "" and isinstance(value, str | os.PathLike | None), "text")
    are_known = isinstance(features, list | tuple) and all(name in FEATURES for name in features)
    _check("features", features, are_known and bool(features), f"a list from {', '.join(FEATURES)}")
    curriculum = _curriculum(agents)

    scenes = generated_scenes() if data is None else read_scenes(str(data), roadway, site)
    steps = steps or next((n for n in _LENGTHS if _usable_share(scenes, n) >= 1 / 3), _LENGTHS[-1])
    chosen = select_split(scenes, split)
    if not _usable_share(chosen, steps):
        raise InputError(
            f"No vehicle in the split {split!r} of {data or 'the generated traffic'} is recorded "
            f"for the {(MIN_HISTORY + steps) * DT:g} s that an episode and its history need. Give "
            'fewer "steps", or "split": "all".'
        )
    traffic = traffic_of(chosen)
    can_steer = any(scene.road.is_wide for scene in scenes)
    limits = ACTION_LIMITS * [True, can_steer]
    can_hold_out = split != "all" and _usable_share(select_split(scenes, "test"), steps)
    env = Driving(
        spec=EnvSpec(Box(-np.inf, np.inf, (len(features),)), Box(0 - limits, limits), int(steps)),
        traffic=traffic,
        observed=tuple(features),
        starts=_starts(traffic, steps),
        prime=int(prime),
        curriculum=curriculum,
        agents=curriculum[0, 1] if curriculum[:, 1].max() > 1 else None,
        tracking=float(tracking),
        unseen_split="test" if can_hold_out else "all",
    )
    if driver == "idm":
        training = driving(data, steps=steps, roadway=roadway, site=site)
        return replace(env, driver=IntelligentDriver(fit_idm(training)))
    return replace(env, driver=ConstantVelocity()) if driver == "constant_velocity" else env


def _starts(traffic: Traffic, steps: int) -> np.ndarray:
    """Return the rows at which a full episode can start, repeated to weight tracks by length.

    The demonstrations are weighted likewise, or the discriminator would favour short tracks.
    """
    first = np.flatnonzero((traffic.age + 1 == MIN_HISTORY) & (traffic.left >= steps))
    lengths = traffic.left[first]
    choices = np.repeat(lengths - steps + 1, lengths)
    return np.repeat(first, lengths) + ages(lengths) * choices // np.repeat(lengths, lengths)


def _curriculum(agents: Any) -> np.ndarray:
    """Return sorted rows `[K, 2]` of an iteration and the number of agents from then on."""
    stages = agents if isinstance(agents, dict) else {0: agents}
    table = {str(itr): _ALL_VEHICLES if n == "all" else n for itr, n in stages.items()}
    counts = all(type(n) is int and 1 <= n <= _ALL_VEHICLES for n in table.values())
    iterations = "0" in table and all(itr.isdecimal() and len(itr) < 10 for itr in table)
    wanted = 'a number from 1, "all", or those by iteration from 0 on, as in {"0": 10, "200": 50}'
    _check("agents", agents, counts and iterations, wanted)
    return np.array(sorted((int(itr), n) for itr, n in table.items()), np.int32)


def _usable_share(scenes: list[Scene], steps: int) -> float:
    """Return the fraction of tracks that are long enough for an episode."""
    lengths = [length for scene in scenes for length in bounds_of(scene.track)[1]]
    return sum(length > MIN_HISTORY + steps for length in lengths) / max(len(lengths), 1)


def _check(name: str, value: Any, is_right: bool, wanted: str) -> None:
    if not is_right:
        raise InputError(f"{name} is {value!r}, but must be {wanted}.")
