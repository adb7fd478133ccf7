"""Baseline drivers, which replace the policy in the simulator and use the same initial states."""

from dataclasses import replace

import numpy as np
from scipy.optimize import least_squares

from hgail.core import random
from hgail.core.backend import Tensor, tf
from hgail.core.kernel import kernel, part, resident
from hgail.core.program import to_numpy
from hgail.core.tensors import scan
from hgail.domains.driving.features import SIGHT
from hgail.domains.driving.idm import IDM
from hgail.domains.driving.simulator import Driving, State

_BOUNDS = IDM(5.0, 0.05, 0.1, 0.1, 0.1), IDM(60.0, 4.0, 15.0, 6.0, 30.0)
_EPISODES, _EVALUATIONS = 512, 20


@part
class ConstantVelocity:
    def __call__(self, env: Driving, state: State) -> Tensor:
        return tf.zeros_like(state.known.position)


@part
class IntelligentDriver:
    model: IDM

    def __call__(self, env: Driving, state: State) -> Tensor:
        seen = env.surroundings(state)
        gap = tf.where(seen["leader_range"] < SIGHT, seen["leader_range"], np.inf)
        speed, heading = state.pose.speed, state.pose.heading
        acceleration = self.model.acceleration(speed, gap, seen["leader_range_rate"], tf)
        return tf.stack([acceleration, IDM.turn_rate(speed, seen["lane_offset"], heading, tf)], 1)


def fit_idm(env: Driving) -> IDM:
    """Fit the IDM's parameters to minimise the position error over whole episodes.

    This gives a stronger baseline than a fit to single-step accelerations.
    """
    alone, key = resident(replace(env, agents=None)), random.make_key(0, "idm")

    def residuals(logs: np.ndarray) -> np.ndarray:
        driver = IntelligentDriver(IDM(*np.exp(logs).tolist()))
        return to_numpy(_errors(replace(alone, driver=driver), key)).ravel().astype(float)

    def slopes(logs: np.ndarray) -> np.ndarray:
        steps = 0.01 * np.eye(len(logs))  # The step is large because the simulator uses float32.
        here = residuals(logs)
        return np.column_stack([(residuals(logs + step) - here) / 0.01 for step in steps])

    start, bounds = np.log(IDM()), np.log(_BOUNDS)
    fit = least_squares(residuals, start, slopes, bounds, ftol=1e-3, max_nfev=_EVALUATIONS)
    return IDM(*np.exp(fit.x).tolist())


@kernel
def _errors(env: Driving, key: Tensor) -> Tensor:
    """Return the longitudinal error at one-second intervals, counting back from the last step."""

    def step(state: State, _: Tensor) -> tuple[State, Tensor]:
        state = env.step(state, None, key).state
        return state, state.pose.along - tf.gather(env.traffic.truth.along, env.row(state))

    return scan(step, env.reset(key, _EPISODES), tf.range(env.length))[1][::-10]
