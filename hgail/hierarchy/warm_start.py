"""Before any rollout: label the demonstrations with latents, and clone every level on them."""

from typing import NamedTuple

import numpy as np
from gymnasium import spaces

from hgail.algos.cloning import MINIBATCH, clone
from hgail.core import random
from hgail.core.batch import Expert, Latent
from hgail.core.kernel import kernel
from hgail.core.program import to_numpy
from hgail.data.tree import Tree
from hgail.options.options import Options
from hgail.policies.latents import no_latent
from hgail.policies.stack import Stack

_DEFAULT_STEPS, _DEFAULT_EPOCHS = 5000, 10


class WarmStart(NamedTuple):
    policies: list[Tree]  # Each level's weights.
    labels: tuple[Latent, ...]  # Each latent at each demonstrated step, [S, 1].
    findings: dict[str, float]  # For the user to read.


def warm_start(stack: Stack, weights: Tree, expert: Expert, args: Options) -> WarmStart:
    rows = expert.has_next.shape[0]
    steps = -(-(args.bc_epochs or _DEFAULT_EPOCHS) * rows // MINIBATCH)
    steps = np.int32(steps if args.bc_epochs else max(steps, _DEFAULT_STEPS))
    labels = _labels_by_chance(stack, to_numpy(expert.batch.steps)[:, 0], args.seed)
    batch = expert.batch._replace(latents=labels)
    policies, findings = [], {}
    for depth, policy in enumerate(stack.policies):
        examples = kernel(Stack.examples)(stack, depth, weights["normalizer"], batch)
        key = random.make_key(args.seed, "cloning", depth)
        cloned, fit = clone(
            policy, weights["policies"][depth], examples, steps, args.bc_learning_rate, key
        )
        policies.append(cloned)
        findings[f"log-likelihood of level {depth}"] = float(fit)
    return WarmStart(policies, labels, findings)


def _labels_by_chance(stack: Stack, steps: np.ndarray, seed: int) -> tuple[Latent, ...]:
    rng, labels = random.generator(seed, "labels"), []
    for sampler in stack.samplers:
        space, size = sampler.space, len(steps)
        decided = (steps == 0) | (rng.random(size) < 1 / (sampler.scheduler.k or np.inf))
        discrete = isinstance(space, spaces.Discrete)
        draws = (
            rng.integers(space.n, size=size) if discrete else rng.normal(size=(size, *space.shape))
        )
        value = draws[np.cumsum(decided) - 1].astype(np.int32 if discrete else np.float32)
        previous = np.roll(value, 1, 0)
        previous[steps == 0] = no_latent(space, 1)
        labels.append(Latent(value[:, None], previous[:, None], decided[:, None], None))
    return tuple(labels)
