"""Before any rollout: find the skills in the demonstrations, and clone every level on them."""

from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space, spaces

from hgail.algos.cloning import MINIBATCH, clone
from hgail.algos.discovery import Discovery
from hgail.core import random
from hgail.core.backend import Tensor, tf
from hgail.core.batch import Expert, Latent
from hgail.core.kernel import kernel, part
from hgail.core.tensors import as_grid, as_rows, where
from hgail.data.tree import Tree
from hgail.hierarchy.labelling import Demonstrated, as_latent, find_skills, follows_state, summarize
from hgail.hierarchy.segmentation import latent_posteriors
from hgail.hierarchy.skills import skill_values
from hgail.options.options import Options
from hgail.policies.context import Examples
from hgail.policies.latents import LatentSampler
from hgail.policies.stack import Stack

_DEFAULT_STEPS, _DEFAULT_EPOCHS = 5000, 10
_SELDOM, _OFTEN = 0.002, 0.2  # The share of rows that are cloned under a wrong skill.
_JITTER = 0.3  # Around a Gaussian latent's code.


class WarmStart(NamedTuple):
    policies: list[Tree]  # Each level's weights.
    labels: tuple[Latent, ...]  # Each latent at each demonstrated step, [S, 1].
    findings: dict[str, Any]  # For the user to read, and for warm_start.json.


def warm_start(stack: Stack, weights: Tree, expert: Expert, args: Options) -> WarmStart:
    batch, shown = expert.batch, Demonstrated.of(expert)
    found = find_skills(stack, shown, args.skill_starts, args.seed)
    pairs, rng = (
        list(zip(stack.samplers, found, strict=True)),
        random.generator(args.seed, "labels"),
    )
    labels = tuple(as_latent(sampler, one, shown.steps, rng) for sampler, one in pairs)
    blurs = [None, *(_Blur.of(sampler, one) for sampler, one in pairs), None]

    steps = -(-(args.bc_epochs or _DEFAULT_EPOCHS) * len(shown.steps) // MINIBATCH)
    steps = steps if args.bc_epochs else max(steps, _DEFAULT_STEPS)
    policies, fits = [], []
    for depth, policy in enumerate(stack.policies):
        examples = _examples(stack, depth, weights["normalizer"], batch._replace(latents=labels))
        key = random.make_key(args.seed, "cloning", depth)
        vary = _Variation(own=blurs[depth], given=blurs[depth + 1])
        own_steps = np.int32(-(-steps // 2) if depth else steps)  # Upper levels have fewer rows.
        # Telling several skills apart by discrete choices takes large logits.
        several = any(one.labels.any() for one in found[max(depth - 1, 0) : depth + 1])
        sharp = several and isinstance(policy.spec.action_space, spaces.Discrete)
        rate = args.bc_learning_rate * (3 if sharp else 1)
        cloned, fit = clone(
            policy,
            weights["policies"][depth],
            examples,
            own_steps,
            rate,
            key,
            vary,
        )
        policies.append(cloned)
        fits.append(float(fit))
    latents = [summarize(sampler, one, shown.steps) for sampler, one in pairs]
    return WarmStart(policies, labels, {"latents": latents, "log_likelihoods": fits})


def labels_under(stack: Stack, weights: Tree, expert: Expert, seed: int) -> tuple[Latent, ...]:
    """The labels that trained policies give the demonstrations, in place of a search."""
    shown, rng = Demonstrated.of(expert), random.generator(seed, "labels")
    posteriors = latent_posteriors(stack, weights, shown) if stack.samplers else []
    return tuple(
        as_latent(sampler, Discovery(posterior.argmax(1)), shown.steps, rng)
        for sampler, posterior in zip(stack.samplers, posteriors, strict=True)
    )


_examples = kernel(Stack.examples)


@part
class _Blur:
    """Varies a latent in the rows that are cloned, so that no value of it is left with junk.

    The values that no skill took become copies of those that did. A few rows get a wrong skill,
    which counts for nothing where that skill was seen, and elsewhere teaches it to do as the
    demonstrator did. That matters most where skills only restate the state, since one that is held
    for k steps then outlasts its part of the state space.
    """

    space: Space
    found: Tensor  # Skills 0 to found - 1 were found.
    wrong: float

    @classmethod
    def of(cls, sampler: LatentSampler, found: Discovery) -> "_Blur":
        wrong = _OFTEN if follows_state(sampler, found) else _SELDOM
        return cls(sampler.space, found.labels.max() + np.int32(1), wrong)

    def __call__(self, latents: Tensor, key: Tensor, or_none: bool = False) -> Tensor:
        """For B rows. With `or_none`, a row may also lose its latent, as at an episode's start."""
        values, size = skill_values(self.space), latents.shape[:1]
        if isinstance(self.space, spaces.Discrete):
            skills = latents
        else:
            distances = tf.reduce_sum(tf.square(latents[:, None] - values), -1)
            nearest = tf.argmin(distances, -1, tf.int32)
            skills = tf.where(tf.reduce_any(tf.not_equal(latents, 0), -1), nearest, -1)
        original = skills % self.found
        copies = (len(values) - 1 - original) // self.found + 1
        copy = original + self.found * random.integers(random.fold(key, 0), size, copies)
        other = random.integers(random.fold(key, 1), size, len(values) + or_none) - int(or_none)
        is_wrong = random.uniform(random.fold(key, 2), size) < self.wrong
        skills = tf.where(skills < 0, skills, tf.where(is_wrong, other, copy))
        if isinstance(self.space, spaces.Discrete):
            return skills
        codes = self.jittered(tf.gather(values, tf.maximum(skills, 0)), random.fold(key, 3))
        return where(skills < 0, tf.zeros_like(codes), codes)

    def jittered(self, latents: Tensor, key: Tensor) -> Tensor:
        if isinstance(self.space, spaces.Discrete):
            return latents
        return latents + _JITTER * random.normal(key, latents.shape)


@part
class _Variation:
    own: _Blur | None  # Of the latent that the level chooses.
    given: _Blur | None  # Of the latent from above.

    def __call__(self, examples: Examples, key: Tensor) -> Examples:
        context, actions, valid = as_rows(examples)
        if self.given:
            context = context._replace(latent=self.given(context.latent, random.fold(key, 0)))
        if self.own:
            context = context._replace(
                previous=self.own(context.previous, random.fold(key, 1), True)
            )
            actions = self.own.jittered(actions, random.fold(key, 2))
        return as_grid(Examples(context, actions, valid), examples.valid.shape)
