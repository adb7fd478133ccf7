"""How the latents in the demonstrations are varied while a level is cloned."""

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

_SELDOM, _OFTEN = 0.002, 0.2  # The share of rows that are cloned under a wrong skill.
_JITTER = 0.3  # Around a Gaussian latent's code.


@part
class Blur:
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
    def of(cls, sampler: LatentSampler, found: Discovery) -> "Blur":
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
class GivenVariation:
    """Varies the latent from above, in a context of B rows."""

    given: Blur | None

    def __call__(self, context: Context, key: Tensor) -> Context:
        if self.given is None:
            return context
        return context._replace(latent=self.given(context.latent, random.fold(key, 0)))


@part
class HiddenLatent:
    """Replaces the latent from above by "none", whose features are all 0."""

    def __call__(self, context: Context, key: Tensor) -> Context:
        none = 0 if context.latent.dtype.is_floating else -1
        return context._replace(latent=0 * context.latent + none)


@part
class Variation:
    own: Blur | None  # Of the latent that the level chooses.
    given: Blur | None  # Of the latent from above.

    def __call__(self, examples: Examples, key: Tensor) -> Examples:
        context, actions, valid = as_rows(examples)
        context = GivenVariation(self.given)(context, key)
        if self.own:
            context = context._replace(
                previous=self.own(context.previous, random.fold(key, 1), True)
            )
            actions = self.own.jittered(actions, random.fold(key, 2))
        return as_grid(Examples(context, actions, valid), examples.valid.shape)
