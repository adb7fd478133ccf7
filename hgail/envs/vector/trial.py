"""A short seeded rollout that measures an environment, to choose how to vectorise it."""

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
    seconds: float  # The median duration of a step.
    digest: bytes  # A hash of everything that the steps returned.
    shares_randomness: bool  # Whether it uses the `random` module, which a process shares.


def run_trial(recipe: Recipe, spec: EnvSpec) -> Trial:
    space = copy.deepcopy(spec.action_space)
    space.seed(0)
    choices = choices_of(spec)
    digest, times = hashlib.sha256(), []
    with closing(LocalVector(recipe, spec)) as vector:
        observations = vector.reset([0])
        for _ in range(_STEPS):
            if dead_end(choices, observations):  # The training rollout reports this error.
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
