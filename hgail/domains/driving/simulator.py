"""The driving simulator, in which a policy controls some vehicles and the rest are replayed."""

import math
import warnings
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np
from gymnasium.spaces import Box

from hgail.core import random
from hgail.core.backend import Tensor, tf
from hgail.core.kernel import bind, kernel, part
from hgail.core.program import to_numpy
from hgail.core.tensors import gather
from hgail.data.demonstrations import Demonstrations
from hgail.data.spec import EnvSpec
from hgail.data.tree import take
from hgail.domains.driving import metrics
from hgail.domains.driving.features import (
    exclude,
    features,
    recorded_features,
    recorded_others,
)
from hgail.domains.driving.motion import Estimate, Pose, filter_step, move, pose_of
from hgail.domains.driving.picture import DRIVEN, picture
from hgail.domains.driving.scenes import DT
from hgail.domains.driving.traffic import MIN_HISTORY, Traffic, Vehicles
from hgail.envs.protocol import Outcome

_ROWS_AT_ONCE = 1024
_SETTLING = 4  # The first rows of a track are skipped, since the speed estimate is still noisy.


class State(NamedTuple):
    """Each environment controls one vehicle. Consecutive ones form a team that shares a scene."""

    pose: Pose
    known: Estimate  # Its estimated state, from the same filter as the recordings.
    start: Tensor  # The row at which the policy took control.
    steps: Tensor
    captain: Tensor  # The team's first environment index. That vehicle stays for the episode.
    team_size: Tensor


@part
class Driving:
    """The compiled environment, built by `hgail.domains.driving.environment.driving`.

    All episodes begin together. If a vehicle's recording ends early, its environment is inactive
    until the next episodes begin. The reward is RAIL's penalty (Bhattacharyya et al., 2019).
    """

    spec: EnvSpec
    traffic: Traffic
    observed: tuple[str, ...]  # The names of the observed features.
    starts: Tensor  # The rows at which a full episode can start.
    prime: int
    curriculum: Tensor  # [K, 2], an iteration and the team size from then on.
    agents: Tensor  # The current team size, or None if it is always 1.
    tracking: float = 0.0  # The penalty per metre of growth in the tracking error.
    driver: Any = None  # A baseline that drives in place of the policy, if given.
    unseen_split: str = "all"

    evaluation_episodes = 4096
    render_fps = round(1 / DT)
    summarize = staticmethod(metrics.summarize)

    @property
    def length(self) -> int:
        assert self.spec.horizon
        return self.spec.horizon

    def reset(self, key: Tensor, n: int) -> State:
        traffic, envs = self.traffic, tf.range(n)
        rows = tf.gather(self.starts, random.integers(key, [n], self.starts.shape[0]))
        captain, size = envs, tf.ones_like(envs)
        if self.agents is not None:
            rows, captain, size = self._teams(rows)
        known = gather(traffic.known, rows)
        pose = pose_of(known.position, known.velocity, tf)
        return State(pose, known, rows, tf.zeros_like(rows), captain, size)

    def observe(self, state: State) -> Tensor:
        return _observation(self.observed, self.surroundings(state))

    def surroundings(self, state: State) -> dict[str, Tensor]:
        """Return all features, including those that are not observed."""
        return features(self.traffic, self.row(state), state.known, self._other_vehicles(state))

    def step(self, state: State, action: Tensor, key: Tensor) -> Outcome:
        traffic, space = self.traffic, cast(Box, self.spec.action_space)
        if self.driver is not None:
            action = tf.clip_by_value(self.driver(self, state), space.low, space.high)
        pose = move(state.pose, action, tf)
        known = filter_step(state.known, tf.stack(pose[:2], 1))
        moved = state._replace(pose=pose, known=known, steps=state.steps + 1)

        rows, present = self.row(moved), _is_present(state)
        events = metrics.events(traffic, rows, pose, action, self._other_vehicles(moved))
        measured = metrics.measurements(traffic, moved.start, moved.steps, pose)
        info = metrics.at_horizons(measured, moved.steps, self.length) | events._asdict()
        info |= {"agents": state.team_size}
        over = (moved.steps >= self.length) | tf.equal(tf.gather(traffic.left, rows), 0) | ~present
        before = metrics.tracking_error(traffic, rows - 1, state.pose)
        drift = metrics.tracking_error(traffic, rows, pose) - before
        reward = -events.penalty() - self.tracking * drift
        return Outcome(moved, reward, tf.zeros_like(over), over, present, info)

    def row(self, state: State) -> Tensor:
        """Return each vehicle's current row in its recording."""
        return state.start + state.steps

    def past_steps(self, state: State) -> Tensor:
        seen = tf.minimum(tf.gather(self.traffic.age, state.start) - _SETTLING, self.prime)
        return tf.where(_is_present(state), seen, 0)

    def recall(self, state: State, ago: Tensor) -> Tensor:
        return _recorded_observation(self.traffic, self.observed, state.start - ago)

    def at_iteration(self, itr: int) -> "Driving":
        if self.agents is None:
            return self
        table = to_numpy(self.curriculum)
        return replace(self, agents=table[table[:, 0] <= itr][-1, 1])

    def evaluation_kwargs(self, given: dict[str, Any]) -> dict[str, Any]:
        """Evaluate one vehicle at a time, on the given data or else the held-out split."""
        if self.unseen_split == "all" and not {"data", "split"} & given.keys():
            warnings.warn(
                "No traffic was held out, so the policy is evaluated on its training data. Give "
                'other "data" in --env_kwargs to measure how it generalises.',
                stacklevel=2,
            )
        return {"agents": 1, "split": "all" if "data" in given else self.unseen_split}

    def demonstrations(self) -> Demonstrations:
        """Return each track that is long enough for an episode, as a truncated demonstration."""
        traffic = self.traffic
        can_be_driven = traffic.age + traffic.left + 1 >= MIN_HISTORY + self.length
        rows = np.flatnonzero(can_be_driven & (traffic.age >= _SETTLING) & (traffic.left > 0))
        blocks = np.resize(rows, (math.ceil(len(rows) / _ROWS_AT_ONCE), _ROWS_AT_ONCE))
        recorded = bind(_recorded_observation, traffic, self.observed)
        seen = np.concatenate([to_numpy(recorded(block)) for block in blocks])
        return Demonstrations(
            seen[: len(rows)],
            traffic.action[rows],
            traffic.age[rows] == _SETTLING,
            terminals=np.zeros(len(rows), bool),
            format="driving",
            source="The recorded traffic",
        )

    def draw_state(self, state: State, color: tuple[int, int, int] | None) -> np.ndarray:
        pose, row = take((state.pose, state.start + state.steps), 0)
        return picture(self.traffic, row, pose, color or DRIVEN)

    def _teams(self, captains: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Fill the environments with teams: a captain's row, then the next rows in its frame."""
        traffic, n = self.traffic, captains.shape[0]
        sizes = tf.gather(traffic.queue_length, tf.gather(traffic.frame, captains))
        sizes = tf.minimum(sizes, self.agents)
        ends, envs = tf.cumsum(sizes), tf.range(n)
        team = tf.reduce_sum(tf.cast(ends <= envs[:, None], tf.int32), 1)
        first, size, captain = gather((ends - sizes, sizes, captains), team)
        frame, column = gather((traffic.frame, traffic.column), captain)
        place = tf.gather_nd(traffic.place_in_queue, tf.stack([frame, column], 1)) + envs - first
        chosen = tf.stack([frame, place % tf.gather(traffic.queue_length, frame)], 1)
        return tf.gather_nd(traffic.queue, chosen), first, tf.minimum(size, n - first)

    def _other_vehicles(self, state: State) -> Vehicles:
        """Return the other vehicles `[N, M]`, with team members at their simulated positions."""
        traffic, rows = self.traffic, self.row(state)
        if self.agents is None:
            return recorded_others(traffic, rows)
        frame, column, size = gather((traffic.frame, traffic.column, traffic.size), rows)
        recorded, driven = gather(traffic.vehicles, frame), Vehicles.of(state.known, size)
        # A team writes to its captain's copy of the frame, and an inactive vehicle to its own.
        copy = tf.where(_is_present(state), state.captain, tf.range(rows.shape[0]))
        cells = tf.stack([copy, column], 1)
        moving = (
            tf.gather(tf.tensor_scatter_nd_update(everyone, cells, own), copy)
            for everyone, own in zip(recorded[:4], driven[:4], strict=True)
        )
        return exclude(Vehicles(*moving, *recorded[4:]), column)


def _is_present(state: State) -> Tensor:
    """An environment that reset early is out of step with environment 0, which is a captain."""
    return tf.equal(state.steps, state.steps[0])


def _observation(names: tuple[str, ...], values: dict[str, Tensor]) -> Tensor:
    return tf.stack([values[name] for name in names], 1)


@kernel
def _recorded_observation(traffic: Traffic, names: tuple[str, ...], rows: Tensor) -> Tensor:
    return _observation(names, recorded_features(traffic, rows))
