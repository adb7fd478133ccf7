"""Normalisation statistics of observations and actions, which are saved with the policy."""

from typing import Any

import numpy as np
from gymnasium import Space, spaces

from hgail.core.backend import Tensor, tf
from hgail.core.kernel import kernel
from hgail.core.tensors import count, masked_moments, where
from hgail.data import motion
from hgail.data.demonstrations import Demonstrations
from hgail.data.masks import MASK, at, has_mask
from hgail.data.padding import presence
from hgail.data.rows import count_rows
from hgail.data.spaces import is_image, map_space, varies_in_size
from hgail.data.spec import EnvSpec
from hgail.data.tree import Tree, take

CLIP = 10.0
MOST_SENSOR_NOISE = 0.1  # The largest noise that `with_noise_floor` leaves in a normalised column.
_UNBOUNDED = 1e6  # Some environments use a huge bound to mean that there is none.


def init_normalizer(spec: EnvSpec, demos: Demonstrations | None = None, subsample: int = 1) -> Tree:
    """Return statistics from the demonstrations if there are any, or else from the bounds."""
    rows = demos.one_step_in(subsample) if demos else None
    space = spec.observation_space
    observations = [_without_padding(space, take(demos.observations, rows))] if demos else []
    stats = map_space(_observation_statistics, space, *observations)
    if has_mask(space):  # The heads read the action mask unnormalised.
        stats[MASK] = map_space(lambda _: None, at(space, (MASK,)))
    actions = [take(demos.actions, rows)] if demos and demos.actions is not None else []
    return {
        "observation": stats,
        "action": map_space(action_statistics, spec.action_space, *actions),
        "count": np.zeros((), np.float32),
    }


def with_noise_floor(normalizer: Tree, space: Space, demos: Demonstrations) -> Tree:
    """Raise the standard deviation of each column that would have too much sensor noise.

    Plain standardisation would give a column of pure noise the same scale as an informative one.
    Such a column, as of an object that never moves, is shrunk a hundred times further, since even a
    tiny offset between the recording and the simulator would be many times its noise.
    """
    observations, steps = take((demos.observations, demos.steps), slice(motion.MOST_ROWS))
    noise = iter(motion.sensor_noise(motion.as_columns(space, observations), steps))

    def leaf(space: Space, stats: Tree) -> Tree:
        if not motion.is_vector(space):
            return stats
        noise_std = np.fromiter(noise, float, stats["std"].size).reshape(stats["std"].shape)
        floor = np.where(noise_std > 0.9 * stats["std"], 100, 1) * noise_std / MOST_SENSOR_NOISE
        return _statistics(stats["mean"], np.maximum(stats["std"], floor))

    return normalizer | {"observation": map_space(leaf, space, normalizer["observation"])}


def column_stds(normalizer: Tree, space: Space) -> np.ndarray:
    """Return the divisor `[F]` that `normalize` applies to each column of vector observations."""
    each = motion.vectors_in(space, normalizer["observation"])
    return np.hstack([[], *(np.ravel(_safe_std(stats)) for stats in each)])


def identity_normalizer(space: Space) -> Tree:
    """Return a normaliser that leaves every observation unchanged."""
    return {"observation": map_space(lambda _: None, space)}


def normalize(space: Space, stats: Tree, values: Tree) -> Tree:
    """Standardise and clip each `Box` in `values`, which may have any leading axes."""

    def leaf(_: Space, stats: Tree, x: Tensor) -> Tensor:
        if stats is None:
            return x
        z = (tf.cast(x, tf.float32) - stats["mean"]) / _safe_std(stats)
        return tf.minimum(tf.maximum(z, -CLIP), CLIP)

    return map_space(leaf, space, stats, values)


@kernel
def update_normalizer(normalizer: Tree, space: Space, observations: Tree, valid: Tensor) -> Tree:
    """Merge a batch `[T, N]` into the running moments of observations (Chan et al., 1979)."""
    total = normalizer["count"] + count(valid)

    def leaf(space: Space, stats: Tree, x: Tensor, present: Tensor) -> Tree:
        if stats is None:
            return None
        weight = tf.where(tf.reduce_any(present), count(valid) / tf.maximum(total, 1.0), 0.0)
        x = tf.cast(x, tf.float32)
        scale = _overflow_scale(stats, where(present, x, tf.zeros_like(x)))
        mean, variance = masked_moments(x / scale, present)
        if is_image(space):
            variance = tf.reduce_mean(variance) + tf.math.reduce_variance(mean)
            mean = tf.reduce_mean(mean)
        shift = mean - stats["mean"] / scale
        mixed = (1 - weight) * (tf.square(stats["std"] / scale) + weight * tf.square(shift))
        std = tf.sqrt(mixed + weight * variance)
        return {"mean": stats["mean"] + weight * shift * scale, "std": std * scale}

    present = presence(space, observations, valid)
    merged = map_space(leaf, space, normalizer["observation"], observations, present)
    return {**normalizer, "observation": merged, "count": total}


def action_statistics(space: Space, actions: np.ndarray | None = None) -> Tree:
    """Return a `Box`'s centre and half-range, narrowed if the `actions` `[S, ...]` vary less."""
    if not isinstance(space, spaces.Box):
        return None
    centre, half, bounded = _extent(space)
    if actions is not None:
        mean, reach = actions.mean(0, np.float64), 4 * actions.std(0, np.float64)
        varies = reach > 1e-5 * np.abs(mean)
        narrower = np.where(bounded, varies & (reach < half), varies)
        centre = np.where(narrower | ~bounded, mean, centre)
        half = np.where(narrower, reach, half)
    return _statistics(centre, half)


def _overflow_scale(stats: Tree, x: Tensor) -> Tensor:
    """Return 1, or the magnitude of a column whose squares would overflow float32."""
    leading = list(range(len(x.shape) - len(stats["mean"].shape)))
    size = tf.maximum(tf.reduce_max(tf.abs(x), leading), tf.abs(stats["mean"]) + stats["std"])
    return tf.where(size > 1e12, size, 1.0)


def _without_padding(space: Space, observations: Tree) -> Tree:
    if not varies_in_size(space):
        return observations
    present = presence(space, observations, np.ones(count_rows(observations), bool))
    return map_space(lambda _, x, m: x[m] if m.any() else None, space, observations, present)


def _observation_statistics(space: Space, observations: np.ndarray | None = None) -> Tree:
    """Return the statistics of one space. All pixels of an image share theirs."""
    if not isinstance(space, spaces.Box):
        return None
    if observations is None:
        centre, half, _ = _extent(space)
        return _statistics(*(x.mean() if is_image(space) else x for x in (centre, half)))
    if is_image(space):
        some = observations[:: max(1, observations.size // 10_000_000)]
        return _statistics(some.mean(dtype=np.float64), some.std(dtype=np.float64))
    return _statistics(observations.mean(0, np.float64), observations.std(0, np.float64))


def _extent(space: spaces.Box) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    low, high = space.low.astype(np.float64), space.high.astype(np.float64)
    bounded = (np.abs(low) < _UNBOUNDED) & (np.abs(high) < _UNBOUNDED) & (low < high)
    nearest_zero = np.clip(0.0, low, high)
    low, high = np.where(bounded, low, nearest_zero - 1), np.where(bounded, high, nearest_zero + 1)
    return (low + high) / 2, (high - low) / 2, bounded


def _statistics(mean: Any, std: Any) -> Tree:
    return {"mean": np.asarray(mean, np.float32), "std": np.asarray(std, np.float32)}


def _safe_std(stats: Tree) -> Tensor:
    """Return the standard deviation, or 1 for a column that is constant up to rounding."""
    constant = stats["std"] <= 1e-6 * tf.abs(stats["mean"]) + 1e-12
    return tf.where(constant, 1.0, stats["std"])
