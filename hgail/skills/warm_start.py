"""The warm start: behavioural cloning of every level, on the skills that were discovered."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from hgail.algos.bc import MINIBATCH, clone, held_out_losses
from hgail.algos.chunk_cloning import ChunkCloning
from hgail.core import random
from hgail.core.batch import Expert, Latent
from hgail.core.kernel import kernel
from hgail.core.normalizer import column_stds
from hgail.data.tree import Tree
from hgail.options.options import Options
from hgail.policies.stack import Stack
from hgail.skills.discovery import Discovery
from hgail.skills.label_noise import ContextNoise, ExampleNoise, HiddenLatent, LabelNoise
from hgail.skills.labels import DemonstratedSteps, as_latent, summarize
from hgail.skills.posteriors import latent_posteriors
from hgail.skills.progress import Progress

_DEFAULT_STEPS, _DEFAULT_EPOCHS = 5000, 10
_SHARP = 3  # Times the rate. Telling skills apart by discrete choices takes large logits.

_examples = kernel(Stack.examples)


class WarmStart(NamedTuple):
    weights: Tree  # The stack's.
    labels: tuple[Latent, ...]  # Each latent at each demonstrated step, [S, 1].
    findings: dict[str, Any]  # For the user to read, and for `segment`.


def warm_start(
    stack: Stack,
    weights: Tree,
    expert: Expert,
    found: list[Discovery],
    args: Options,
    progress: Progress,
) -> WarmStart:
    shown, rng = DemonstratedSteps.of(expert), random.generator(args.seed, "labels")
    pairs = list(zip(stack.samplers, found, strict=True))
    labels = tuple(as_latent(sampler, one, shown.steps, rng) for sampler, one in pairs)
    batch = expert.batch._replace(latents=labels)
    noises = [None, *(LabelNoise.of(sampler, one) for sampler, one in pairs), None]

    policies, fits, base = [], [], None
    losses: dict[str, float] = {}
    for depth, policy in enumerate(stack.policies):
        examples = _examples(stack, depth, weights["normalizer"], batch)
        if policy.base:
            cloning = ChunkCloning(policy.base, args.bc_learning_rate)
            stds = column_stds(weights["normalizer"], stack.spec.observation_space)
            total = _base_steps(args.bc_epochs, len(shown.steps), cloning.batch_size)
            # Phases tell the clone nothing that it can't see, and a wrong one would mislead it.
            hides = found and (found[0].phases or not found[0].labels.any())
            given = HiddenLatent() if hides else ContextNoise(noises[1])
            base, losses = cloning.fit(
                examples, stds, total, args.seed, given, partial(_report_of_base, progress, total)
            )
            policies.append(weights["policies"][0])
            continue
        steps = _adam_steps(args.bc_epochs, len(shown.steps), depth)
        several = any(one.labels.any() for one in found[max(depth - 1, 0) : depth + 1])
        sharp = several and isinstance(policy.spec.action_space, spaces.Discrete)
        rate = args.bc_learning_rate * (_SHARP if sharp else 1)
        key = random.make_key(args.seed, "cloning", depth)
        vary = ExampleNoise(own=noises[depth], given=noises[depth + 1])
        cloning_of = policy, weights["policies"][depth], examples, steps, rate, key, vary
        cloned, fit = clone(*cloning_of, partial(progress, f"cloning level {depth}, step"))
        policies.append(cloned)
        if depth == 0 and (args.method == "bc" or not args.n_itr):
            stage = "cloning without the held-out episodes, step"
            losses = held_out_losses(*cloning_of, partial(progress, stage))
        fits.append(fit)
    latents = [summarize(sampler, one, shown.steps) for sampler, one in pairs]
    findings = {"latents": latents, "log_likelihoods": fits, **losses}
    return WarmStart(weights | {"policies": policies, "base": base}, labels, findings)


def infer_labels(stack: Stack, weights: Tree, expert: Expert, seed: int) -> tuple[Latent, ...]:
    """The labels that trained policies give the demonstrations, in place of a search."""
    shown, rng = DemonstratedSteps.of(expert), random.generator(seed, "labels")
    posteriors = latent_posteriors(stack, weights, shown) if stack.samplers else []
    return tuple(
        as_latent(sampler, Discovery(posterior.argmax(1)), shown.steps, rng)
        for sampler, posterior in zip(stack.samplers, posteriors, strict=True)
    )


def _report_of_base(progress: Progress, total: int, done: int, loss: float) -> None:
    progress("cloning step", done, total, loss)


def _base_steps(epochs: int | None, rows: int, batch_size: int) -> int:
    """By default 80 passes, but from 2,000 to 8,000 steps, unless 10 passes take more."""
    one_pass = rows / batch_size
    default = max(np.clip(80 * one_pass, 2000, 8000), _DEFAULT_EPOCHS * one_pass)
    return math.ceil(epochs * one_pass if epochs else default)


def _adam_steps(epochs: int | None, rows: int, depth: int) -> int:
    """An upper level takes half as many, since only its decisions are examples."""
    steps = math.ceil((epochs or _DEFAULT_EPOCHS) * rows / MINIBATCH)
    steps = steps if epochs else max(steps, _DEFAULT_STEPS)
    return math.ceil(steps / 2) if depth else steps
