"""Behavioural cloning of a base policy, with regularisation against compounding error."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hgail.algos.bc import held_out_rows
from hgail.core import random
from hgail.core.adam import init_adam, minimize
from hgail.core.backend import Tensor, tf
from hgail.core.kernel import kernel, part
from hgail.core.normalizer import MOST_SENSOR_NOISE
from hgail.core.program import to_numpy, to_tensors
from hgail.core.tensors import gather
from hgail.data import motion
from hgail.data.tree import Tree, take
from hgail.policies.context import Context, Examples
from hgail.policies.residual import BasePolicy

_STEPS_IN_A_CALL = 100


class Recording(NamedTuple):
    """S demonstrated steps, and how they are perturbed."""

    context: Context
    actions: Tensor  # [S, A]
    last_rows: Tensor  # [S], the last row of each row's episode.
    noise: Tensor  # [F], the standard deviation that is added to each normalised column.
    speeds: Tensor  # [F], the usual change of each in one step.
    corrections: Tensor  # [F, A], the change of action that undoes such noise within a chunk.
    lasso: float  # The weight of the group lasso, for each input.


@part
class ChunkCloning:
    """AdamW on the head's loss, with a cosine schedule, and noise on the normalised observations.

    The noise keeps errors from compounding when the policy acts. A column gets at most
    `input_noise`, and gets that much in two cases:

    - It is mostly sensor noise. So the policy leans on precise positions, and not on velocities
      that echo its last action.
    - It moves that far while a chunk is played, the actions are velocities, and the demonstrator's
      deviations last, as people's do. Such recordings show few corrections, so where the noise
      displaces a position that the actions drive, the chunk is changed to lead back.

    A column's last change, where that is an input, gets `speed_noise` times its usual size.

    Where deviations don't last, the demonstrator is a noisy function of some of the columns. A
    group lasso on the first layer then removes those that only tell the episodes apart. Its weight
    is `sparsity` times the number of inputs, over the number of rows.
    """

    base: BasePolicy
    learning_rate: float = 2e-3
    weight_decay: float = 0.3
    batch_size: int = 256
    input_noise: float = 0.25
    speed_noise: float = 0.1
    sparsity: float = 0.4

    def fit(
        self,
        examples: Examples,
        stds: np.ndarray,
        steps: int,
        seed: int,
        vary: Callable[[Context, Tensor], Context],
        report: Callable[[int, float], None],
    ) -> tuple[Tree, dict[str, float]]:
        """The base policy's weights, and its losses on the training and the held-out rows.

        `examples` are `[S, 1]`, and `stds` `[F]` are those that normalised their columns. Held-out
        episodes join the last fifth of the steps, after their loss is taken, so none is wasted.
        """
        starts = to_numpy(examples.context.starts)[:, 0]
        measured, recording = self._measure(examples, stds, starts)
        network = self.base.init_network(random.generator(seed, "base"), measured)
        weights, moments = to_tensors((measured | {"network": network}, init_adam(network)))
        held_out, key = held_out_rows(starts), random.make_key(seed, "cloning", "base")
        order, counts = to_tensors(np.argsort(held_out, kind="stable")), np.bincount(held_out)
        done, losses = 0, {}
        for end, n_rows in ((steps * 4 // 5, counts[0]), (steps, len(starts))):
            while done < end:
                span = np.array([done, min(_STEPS_IN_A_CALL, end - done), steps, n_rows])
                weights, moments, loss = self._train(
                    weights, moments, recording, order, span, key, vary
                )
                done += int(span[1])
                report(done, float(loss))
            for name, rows in (("training_loss", ~held_out), ("held_out_loss", held_out)):
                if name not in losses and rows.any():
                    sample = random.generator(seed, name).choice(np.flatnonzero(rows), 2048)
                    losses[name] = float(self._plain_loss(weights, recording, sample, key))
        return weights, losses

    def _measure(
        self, examples: Examples, stds: np.ndarray, starts: np.ndarray
    ) -> tuple[Tree, Recording]:
        """The weights that are not learned, and the rows to learn from."""
        context, all_actions, _ = take(to_numpy(examples), np.s_[:, 0])
        all_actions = all_actions.reshape(len(starts), -1)
        episodes, firsts = starts.cumsum() - 1, np.flatnonzero(starts)
        some = slice(motion.MOST_ROWS)
        columns = motion.as_columns(self.base.spec.observation_space, context.observations)[some]
        actions, steps = all_actions[some], (np.arange(len(starts)) - firsts[episodes])[some]
        last_rows = np.flatnonzero(np.roll(starts, -1))[episodes]

        is_angle = motion.angles(columns * stds, steps)
        anchor = motion.position_map(columns, actions, steps)
        offsets = actions[_chunk_rows(len(steps), last_rows[some], self.base.chunk)]
        offsets = offsets - (columns @ anchor)[:, None]
        # A position command needs the speed, which such environments often leave unobserved.
        speeds = motion.movement(columns * stds, steps, 1) / stds
        moving = np.flatnonzero(anchor.any() & (speeds > 0))
        measured = {
            "anchor": anchor,
            "mean": offsets.mean((0, 1), np.float64),
            "scale": np.maximum(offsets.std((0, 1), np.float64), 1e-6),
            "radians": is_angle * stds,
            "angles": np.flatnonzero(is_angle),
            "moving": moving,
            "noise": np.zeros(self.base.chunk_size),
            "speeds": speeds[moving],
        }

        noisiness = motion.sensor_noise(columns * stds, steps) / stds / MOST_SENSOR_NOISE
        noisiness /= np.maximum(columns.std(0), 1e-12)
        noise, corrections = self.input_noise * np.square(noisiness), np.zeros_like(anchor)
        deviations_last = motion.action_errors(columns, actions, steps).correlation_time > 1
        if deviations_last and not anchor.any():
            reach = motion.movement(columns * stds, steps, self.base.chunk) / stds
            noise = np.maximum(noise, reach)
            spread = actions.std(0)
            effects = motion.lasting_effects(columns, actions, steps, self.base.chunk) * spread
            # Damping leaves out the directions that only a large action could move along.
            damped = effects.T @ effects + 0.01 * np.eye(len(spread))
            corrections = -np.linalg.solve(damped, effects.T).T * spread
        noise = np.minimum(noise, self.input_noise)
        lasso = 0.0 if deviations_last else self.sparsity / len(starts)
        return measured, to_tensors(
            Recording(context, all_actions, last_rows, noise, speeds, corrections, lasso)
        )

    @kernel
    def _train(
        self,
        weights: Tree,
        moments: Tree,
        recording: Recording,
        order: Tensor,
        span: Tensor,
        key: Tensor,
        vary: Callable[[Context, Tensor], Context],
    ) -> tuple[Tree, Tree, Tensor]:
        """Take `count` of the `total` steps, from step `first` on, on `order[:n_rows]`."""
        first, count, total, n_rows = tf.unstack(span)

        def loss(network: Tree, index: Tensor) -> Tensor:
            keys = tf.unstack(random.fold(random.fold(key, first + index), tf.range(4)))
            rows = tf.gather(order, random.integers(keys[0], [self.batch_size], n_rows))
            context, chunks = self._perturb(recording, *self._examples(recording, rows), keys[1])
            trained = weights | {"network": network}
            fit = tf.reduce_mean(self.base.loss(trained, vary(context, keys[2]), chunks, keys[3]))
            inputs = network["layers"][0]["w"][self.base.head.input_size(self.base.chunk_size) :]
            columns = recording.noise.shape[0]
            norms = tf.sqrt(tf.reduce_sum(tf.square(inputs), 1) + 1e-12)
            return fit + recording.lasso * columns * tf.reduce_sum(norms)

        def rate(index: Tensor) -> Tensor:
            progress = tf.cast((first + index + 1) / (total + 1), tf.float32)
            warm_up = tf.minimum(25 * progress, 1.0)
            return self.learning_rate * warm_up * (1 + tf.cos(math.pi * progress)) / 2

        network, moments, mean_loss = minimize(
            loss, weights["network"], moments, count, rate, self.weight_decay
        )
        return weights | {"network": network}, moments, mean_loss

    @kernel
    def _plain_loss(self, weights: Tree, recording: Recording, rows: Tensor, key: Tensor) -> Tensor:
        return tf.reduce_mean(self.base.loss(weights, *self._examples(recording, rows), key))

    def _examples(self, recording: Recording, rows: Tensor) -> tuple[Context, Tensor]:
        """A chunk that runs past the end of its episode repeats the last action."""
        ends = tf.gather(recording.last_rows, rows)
        following = tf.minimum(rows[:, None] + tf.range(self.base.chunk), ends[:, None])
        before = self.base.columns(gather(recording.context, tf.maximum(rows - 1, 0)))
        context = gather(recording.context, rows)._replace(previous=before)
        return context, tf.gather(recording.actions, following)

    def _perturb(
        self, recording: Recording, context: Context, chunks: Tensor, key: Tensor
    ) -> tuple[Context, Tensor]:
        columns = self.base.columns(context)
        shifts = recording.noise * random.normal(key, columns.shape)
        jitter = (
            self.speed_noise * recording.speeds * random.normal(random.fold(key, 0), columns.shape)
        )
        context = context._replace(previous=context.previous + shifts + jitter)
        chunks += tf.matmul(shifts, recording.corrections)[:, None]
        return self.base.with_columns(context, columns + shifts), chunks


def _chunk_rows(n: int, last_rows: np.ndarray, chunk: int) -> np.ndarray:
    return np.minimum(np.arange(n)[:, None] + np.arange(chunk), last_rows.clip(max=n - 1)[:, None])
