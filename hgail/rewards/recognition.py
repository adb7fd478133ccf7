"""InfoGAIL's recognition model (Li, Song and Ermon, 2017), for any level."""

import math

import numpy as np
from gymnasium import spaces

from hgail.core import random
from hgail.core.adam import init_adam, minimize
from hgail.core.backend import Tensor, tf
from hgail.core.batch import Batch, Iteration
from hgail.core.blocks import map_rows
from hgail.core.distributions import Categorical, Distribution, Gaussian
from hgail.core.encoders import Encoder
from hgail.core.kernel import kernel, part
from hgail.core.networks import hidden_layers, init_layers
from hgail.core.normalizer import action_statistics
from hgail.core.tensors import (
    as_rows,
    compute_where,
    gather,
    join_rows,
    masked_mean,
    masked_moments,
    positions_of,
)
from hgail.data.spec import EnvSpec
from hgail.data.tree import Tree
from hgail.options.part_settings import RecognitionSettings
from hgail.policies.heads import Head, head_for
from hgail.policies.latents import LatentSampler, UniformlyRandomLatentSampler
from hgail.rewards.source import Reward
from hgail.rewards.steps import StepEncoder, Steps


@part
class RecognitionModel(RecognitionSettings):
    """q(z | step), where z is the latent that level `depth` was given and `spec` is that level's.

    Each of the level's decisions is rewarded with log q(z | step) - log p(z), whose mean is a lower
    bound on the mutual information of latent and behaviour. The absorbing state gets the batch's
    mean, so neither survival nor termination is rewarded. If the warm start has labelled the
    demonstrations, half of the rows come from them, which ties each latent to its skill.
    """

    spec: EnvSpec
    latent_sampler: LatentSampler
    depth: int = 0
    encoder: Encoder | None = None

    @property
    def inputs(self) -> StepEncoder:
        return StepEncoder(self.spec, self.encoder, self.sees, not self.depth)

    @property
    def head(self) -> Head:
        return head_for(self.latent_sampler.space, 0.0)

    def init(self, rng: np.random.Generator) -> Tree:
        width = (self.inputs.size, *self.hidden)[-1]
        weights = {
            "encoder": self.inputs.init(rng),
            "layers": init_layers(rng, self.inputs.size, self.hidden),
            "head": self.head.init(rng, width, action_statistics(self.latent_sampler.space)),
        }
        space = self.latent_sampler.space
        marginal = np.zeros(
            (1, space.n) if isinstance(space, spaces.Discrete) else (2, *(space.shape or ()))
        )
        statistics = {  # Those of the latest batch.
            "marginal": marginal.astype(np.float32),
            "mean": np.zeros((), np.float32),
            "change_scale": self.inputs.initial_change_scale(),
        }
        return {"weights": weights, "adam": init_adam(weights), "statistics": statistics}

    @kernel
    def update(
        self, state: Tree, batch: Batch, iteration: Iteration
    ) -> tuple[Tree, Reward, dict[str, Tensor]]:
        normalizer = iteration.normalizer
        steps, latents, decided = self._rows(batch)
        scale = self.inputs.change_scale(state["weights"]["encoder"], normalizer, steps, decided)
        pools: list[Tree] = [((steps, latents), positions_of(decided))]
        if (expert := iteration.expert) is not None and expert.batch.latents:
            *labelled, chose = self._rows(expert.batch)
            usable = expert.decisions[self.depth]
            if self.sees == "states":
                usable = positions_of(chose & as_rows(expert.has_next))
            pools.append((tuple(labelled), usable))

        def posterior(weights: Tree, steps: Steps) -> Distribution:
            return self._posterior(weights, normalizer, steps, scale)

        def loss(weights: Tree, index: Tensor) -> Tensor:
            key, size = random.fold(iteration.key, index), math.ceil(self.batch_size / len(pools))
            drawn = [gather(rows, usable.draw(key, size)) for rows, usable in pools]
            steps, latents = join_rows(*drawn)
            return -tf.reduce_mean(posterior(weights, steps).log_prob(latents))

        weights, adam, _ = minimize(
            loss, state["weights"], state["adam"], self.steps, self.learning_rate
        )

        def judge(_: Tensor, rows: Tree) -> tuple[Tensor, Tensor]:
            """log q of the true latent, and whether it is the likeliest."""
            q, given = posterior(weights, rows[0]), rows[1]
            right = tf.reshape(tf.equal(q.mode(), given), [given.shape[0], -1])[:, 0]
            return q.log_prob(given), tf.cast(right, tf.float32)

        nothing = (tf.zeros(decided.shape),) * 2
        log_q, right = (
            compute_where(decided, judge, (steps, latents), nothing)
            if self.depth
            else map_rows(lambda rows: judge(0, rows), (steps, latents))
        )
        marginal = self._marginal(latents, decided)
        bonus = tf.where(decided, log_q - self._log_prior(marginal, latents), 0.0)
        after_ending = masked_mean(bonus, as_rows(batch.valid))
        reward = Reward(tf.reshape(bonus, batch.valid.shape), after_ending, evidence=0.0)
        metrics = {"Loss": -masked_mean(log_q, decided), "Information": masked_mean(bonus, decided)}
        if isinstance(self.latent_sampler.space, spaces.Discrete):
            metrics["Accuracy"] = masked_mean(right, decided)
        statistics = {"marginal": marginal, "mean": after_ending, "change_scale": scale}
        return {"weights": weights, "adam": adam, "statistics": statistics}, reward, metrics

    @kernel
    def rescore(self, state: Tree, batch: Batch, iteration: Iteration) -> Reward:
        (steps, latents, decided), statistics = self._rows(batch), state["statistics"]
        scale = statistics["change_scale"]
        q = self._posterior(state["weights"], iteration.normalizer, steps, scale)
        bonus = q.log_prob(latents) - self._log_prior(statistics["marginal"], latents)
        rewards = tf.reshape(tf.where(decided, bonus, 0.0), batch.valid.shape)
        return Reward(rewards, statistics["mean"], evidence=0.0)

    def _posterior(
        self, weights: Tree, normalizer: Tree, steps: Steps, scale: Tensor
    ) -> Distribution:
        normalizer = normalizer | ({"action": None} if self.depth else {})
        features = self.inputs(weights["encoder"], normalizer, steps, scale)
        return self.head(weights["head"], hidden_layers(weights["layers"], features), None)

    def _rows(self, batch: Batch) -> tuple[Steps, Tensor, Tensor]:
        """The level's steps, the latents that it was given, and where it decided."""
        actions, decided = batch.applied_actions, batch.valid
        if self.depth:
            own = batch.latents[self.depth - 1]
            actions, decided = own.value, decided & own.decided
        steps = self.inputs.pick(batch.observations, actions, batch.next_observations)
        return as_rows((steps, batch.latents[self.depth].value, decided))

    def _marginal(self, latents: Tensor, decided: Tensor) -> Tensor:
        """The batch's latents as logits `[1, K]`, or as a mean and a log std `[2, D]`."""
        space = self.latent_sampler.space
        if isinstance(space, spaces.Discrete):
            usage = masked_mean(tf.one_hot(latents, int(space.n)), decided)
            return tf.math.log(usage + 1e-8)[None]
        mean, variance = masked_moments(latents, decided)
        return tf.stack([mean, 0.5 * tf.math.log(variance + 1e-8)])

    def _log_prior(self, marginal: Tensor, latents: Tensor) -> Tensor:
        """log p(z): known for a random latent, and for a chosen one, the batch's marginal."""
        sampler = self.latent_sampler
        if isinstance(sampler, UniformlyRandomLatentSampler):
            return sampler.prior(latents.shape[0]).log_prob(latents)
        if isinstance(sampler.space, spaces.Discrete):
            return Categorical(marginal).log_prob(latents)
        return Gaussian(marginal[:1], marginal[1:]).log_prob(latents)
