"""Before any rollout: clone every level on the skills that were found in the demonstrations."""

import math
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from hgail.algos.bc import MINIBATCH, clone
from hgail.core import random
from hgail.core.batch import Expert, Latent
from hgail.core.kernel import kernel
from hgail.data.tree import Tree
from hgail.options.options import Options
from hgail.policies.stack import Stack
from hgail.skills.discovery import Discovery
from hgail.skills.label_noise import Blur, Variation
from hgail.skills.labels import Demonstrated, as_latent, summarize
from hgail.skills.posteriors import latent_posteriors

_DEFAULT_STEPS, _DEFAULT_EPOCHS = 5000, 10
_WITH_SKILLS = 10.0
_SHARP = 3  # Times the rate. Telling skills apart by discrete choices takes large logits.

_examples = kernel(Stack.examples)


class WarmStart(NamedTuple):
    policies: list[Tree]  # Each level's weights.
    labels: tuple[Latent, ...]  # Each latent at each demonstrated step, [S, 1].
    findings: dict[str, Any]  # For the user to read, and for `segment`.


def warm_start(
    stack: Stack, weights: Tree, expert: Expert, found: list[Discovery], args: Options
) -> WarmStart:
    shown, rng = Demonstrated.of(expert), random.generator(args.seed, "labels")
    pairs = list(zip(stack.samplers, found, strict=True))
    labels = tuple(as_latent(sampler, one, shown.steps, rng) for sampler, one in pairs)
    batch = expert.batch._replace(latents=labels)
    blurs = [None, *(Blur.of(sampler, one) for sampler, one in pairs), None]

    policies, fits = [], []
    for depth, policy in enumerate(stack.policies):
        examples = _examples(stack, depth, weights["normalizer"], batch)
        steps = _adam_steps(args.bc_epochs, len(shown.steps), depth)
        several = any(one.labels.any() for one in found[max(depth - 1, 0) : depth + 1])
        sharp = several and isinstance(policy.spec.action_space, spaces.Discrete)
        rate = args.bc_learning_rate * (_SHARP if sharp else 1)
        key = random.make_key(args.seed, "cloning", depth)
        vary = Variation(own=blurs[depth], given=blurs[depth + 1])
        cloned, fit = clone(policy, weights["policies"][depth], examples, steps, rate, key, vary)
        policies.append(cloned)
        fits.append(float(fit))
    latents = [summarize(sampler, one, shown.steps) for sampler, one in pairs]
    return WarmStart(policies, labels, {"latents": latents, "log_likelihoods": fits})


def expert_weight(findings: dict[str, Any]) -> float:
    """The factor on `--bc_weight`. The critic sees no latent, and lets skills trade places."""
    hidden = any(one["skills"] > 1 and not one["phases"] for one in findings["latents"])
    return _WITH_SKILLS if hidden else 1.0


def labels_under(stack: Stack, weights: Tree, expert: Expert, seed: int) -> tuple[Latent, ...]:
    """The labels that trained policies give the demonstrations, in place of a search."""
    shown, rng = Demonstrated.of(expert), random.generator(seed, "labels")
    posteriors = latent_posteriors(stack, weights, shown) if stack.samplers else []
    return tuple(
        as_latent(sampler, Discovery(posterior.argmax(1)), shown.steps, rng)
        for sampler, posterior in zip(stack.samplers, posteriors, strict=True)
    )


def _adam_steps(epochs: int | None, rows: int, depth: int) -> np.int32:
    """An upper level takes half as many, since only its decisions are examples."""
    steps = math.ceil((epochs or _DEFAULT_EPOCHS) * rows / MINIBATCH)
    steps = steps if epochs else max(steps, _DEFAULT_STEPS)
    return np.int32(math.ceil(steps / 2) if depth else steps)
