"""A few seeded steps on a spare copy of an environment, to learn how it is best stepped."""

import copy
import hashlib
import random
import statistics
import time
from contextlib import closing
from typing import NamedTuple

from hgail.data.masks import choices_of, dead_end, made_legal
from hgail.data.spaces import as_arrays
from hgail.data.spec import EnvSpec
from hgail.data.tree import leaves, stack
from hgail.envs.recipe import Recipe
from hgail.envs.vector.local import LocalVector

_STEPS = 12


class Trial(NamedTuple):
    seconds: float  # Of the median step.
    digest: bytes  # Of all that the steps returned.
    shares_randomness: bool  # It drew from the `random` module, as would its neighbours.


def run_trial(recipe: Recipe, spec: EnvSpec) -> Trial:
    space = copy.deepcopy(spec.action_space)
    space.seed(0)
    choices = choices_of(spec)
    digest, times = hashlib.sha256(), []
    with closing(LocalVector(recipe, spec)) as vector:
        observations = vector.reset([0])
        for _ in range(_STEPS):
            if dead_end(choices, observations):  # The rollout will report it.
                break
            actions = made_legal(choices, observations, stack([as_arrays(space, space.sample())]))
            start = time.perf_counter()
            transition = vector.step(actions)
            times.append(time.perf_counter() - start)
            observations = transition.observations
            for array in leaves(transition):
                digest.update(array.tobytes())
        drew = random.getstate() != random.Random(0).getstate()
    return Trial(statistics.median(times or [0.0]), digest.digest(), drew)
