"""Label noise, which is applied to the demonstrations' latents while a level is cloned."""

import numpy as np
from gymnasium import Space, spaces

from hgail.core import random
from hgail.core.backend import Tensor, tf
from hgail.core.kernel import part
from hgail.core.tensors import as_grid, as_rows, where
from hgail.policies.context import Context, Examples
from hgail.policies.latents import LatentSampler
from hgail.skills.codes import skill_values
from hgail.skills.discovery import Discovery
from hgail.skills.labels import follows_state

_LOW_NOISE, _HIGH_NOISE = 0.002, 0.2  # The fraction of rows that are given a random skill.
_JITTER = 0.3  # The standard deviation of the noise around a Gaussian latent's code.


@part
class LabelNoise:
    """Adds noise to skill labels, so that cloning trains every value of a latent.

    Unused values become copies of the discovered skills. A few rows also get a random skill. That
    has little effect in states where the skill was demonstrated, and elsewhere teaches it to follow
    the demonstrator. This matters most for phases, since a skill that lasts k steps can leave its
    region of the state space.
    """

    space: Space
    found: Tensor  # Skills 0 to found - 1 were found.
    wrong: float

    @classmethod
    def of(cls, sampler: LatentSampler, found: Discovery) -> "LabelNoise":
        wrong = _HIGH_NOISE if follows_state(sampler, found) else _LOW_NOISE
        return cls(sampler.space, found.labels.max() + np.int32(1), wrong)

    def __call__(self, latents: Tensor, key: Tensor, or_none: bool = False) -> Tensor:
        """Return noisy `latents` `[B, ...]`. With `or_none`, the noise may also be "no latent"."""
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
        codes = self.jitter(tf.gather(values, tf.maximum(skills, 0)), random.fold(key, 3))
        return where(skills < 0, tf.zeros_like(codes), codes)

    def jitter(self, latents: Tensor, key: Tensor) -> Tensor:
        if isinstance(self.space, spaces.Discrete):
            return latents
        return latents + _JITTER * random.normal(key, latents.shape)


@part
class ContextNoise:
    """Applies label noise to the latent from the level above, in a context of B rows."""

    given: LabelNoise | None

    def __call__(self, context: Context, key: Tensor) -> Context:
        if self.given is None:
            return context
        return context._replace(latent=self.given(context.latent, random.fold(key, 0)))


@part
class HiddenLatent:
    """Replaces the latent from the level above by "no latent", whose features are all 0."""

    def __call__(self, context: Context, key: Tensor) -> Context:
        none = 0 if context.latent.dtype.is_floating else -1
        return context._replace(latent=0 * context.latent + none)


@part
class ExampleNoise:
    own: LabelNoise | None  # The noise on the latent that the level chooses.
    given: LabelNoise | None  # The noise on the latent from the level above.

    def __call__(self, examples: Examples, key: Tensor) -> Examples:
        context, actions, valid = as_rows(examples)
        context = ContextNoise(self.given)(context, key)
        if self.own:
            previous = self.own(context.previous, random.fold(key, 1), or_none=True)
            context = context._replace(previous=previous)
            actions = self.own.jitter(actions, random.fold(key, 2))
        return as_grid(Examples(context, actions, valid), examples.valid.shape)
