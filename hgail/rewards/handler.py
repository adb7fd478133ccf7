"""The mix of rewards that one level learns from."""

from collections.abc import Mapping
from dataclasses import field
from typing import NamedTuple

from hgail.core.backend import Tensor, tf
from hgail.core.kernel import part
from hgail.core.tensors import masked_mean
from hgail.rewards.source import Reward, RewardSource


@part
class Term:
    """A reward's weight. From `start_itr` it rises to `scale` over `ramp` iterations."""

    scale: float = 1.0
    ramp: int = 0
    start_itr: int = 0
    end_itr: int | None = None

    def weight(self, itr: int) -> float:
        if itr < self.start_itr or (self.end_itr is not None and itr >= self.end_itr):
            return 0.0
        return self.scale * (min(1.0, (itr - self.start_itr) / self.ramp) if self.ramp else 1.0)


@part
class RewardHandler:
    """`terms` weights rewards by name. `recognition` is the level's own recognition model.

    Every other name is in `sources`. Levels that use one name share that source and its state.
    """

    terms: dict[str, Term]
    sources: dict[str, RewardSource] = field(default_factory=dict)
    clip: float | None = None
    most_boost: float = 30.0  # See `Mix.cloning_boost`.

    def mix(self, rewards: Mapping[str, Reward], itr: int) -> "Mix":
        """The terms of iteration `itr`, ready for a kernel to add up."""
        weights = {name: float(term.weight(itr)) for name, term in self.terms.items()}
        return Mix({name: rewards[name] for name in weights}, weights, self.clip, self.most_boost)


class Mix(NamedTuple):
    rewards: dict[str, Reward]
    weights: dict[str, float]
    clip: float | None
    most_boost: float = 1.0

    def total(self) -> Reward:
        """Σ weight · clip(reward)."""
        steps = after_ending = 0.0
        for name, reward in self.rewards.items():
            steps += self.weights[name] * self._clipped(reward.steps)
            after_ending += self.weights[name] * self._clipped(reward.after_ending)
        return Reward(steps, after_ending)

    def cloning_boost(self) -> Tensor:
        """A factor on the cloning weight: 1 over the rewards' best `evidence`, up to `most_boost`.

        Advantages are standardised, so a discriminator with no margin would otherwise push the
        policy as hard as one with a wide margin, and in no useful direction.
        """
        margins = (
            tf.where(tf.equal(self.weights[name], 0), 0.0, reward.evidence)
            for name, reward in self.rewards.items()
        )
        return 1 / tf.reduce_max([*margins, 1 / self.most_boost])

    def means(self, valid: Tensor) -> dict[str, Tensor]:
        """Of each reward, before it is weighted."""
        return {name: masked_mean(reward.steps, valid) for name, reward in self.rewards.items()}

    def _clipped(self, x: Tensor) -> Tensor:
        x = tf.cast(x, tf.float32)
        return x if self.clip is None else tf.clip_by_value(x, -self.clip, self.clip)
