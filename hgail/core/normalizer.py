"""The units in which networks see observations and give actions. They are part of the policy."""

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
MOST_SENSOR_NOISE = 0.1  # In a normalised column, under `with_noise_floor`.
_UNBOUNDED = 1e6  # Environments write "no bound" as a huge number, too.


def init_normalizer(spec: EnvSpec, demos: Demonstrations | None = None, subsample: int = 1) -> Tree:
    """Units from the demonstrations if there are any, and otherwise from the spaces' bounds."""
    rows = demos.one_step_in(subsample) if demos else None
    space = spec.observation_space
    observations = [_without_padding(space, take(demos.observations, rows))] if demos else []
    units = map_space(_observation_units, space, *observations)
    if has_mask(space):  # Heads read it as it is.
        units[MASK] = map_space(lambda _: None, at(space, (MASK,)))
    actions = [take(demos.actions, rows)] if demos and demos.actions is not None else []
    return {
        "observation": units,
        "action": map_space(action_units, spec.action_space, *actions),
        "count": np.zeros((), np.float32),
    }


def with_noise_floor(normalizer: Tree, space: Space, demos: Demonstrations) -> Tree:
    """Raise the standard deviation of each column that would have too much sensor noise.

    Plain standardisation would make a column that holds only noise as loud as any other. Such a
    column, as of an object that never moves, is shrunk a hundred times further, since even a tiny
    offset between the recording and the simulator would be many times its noise.
    """
    observations, steps = take((demos.observations, demos.steps), slice(motion.MOST_ROWS))
    noise = iter(motion.sensor_noise(motion.as_columns(space, observations), steps))

    def leaf(space: Space, units: Tree) -> Tree:
        if not motion.is_vector(space):
            return units
        own = np.fromiter(noise, float, units["std"].size).reshape(units["std"].shape)
        floor = np.where(own > 0.9 * units["std"], 100 * own, own) / MOST_SENSOR_NOISE
        return _units(units["mean"], np.maximum(units["std"], floor))

    return normalizer | {"observation": map_space(leaf, space, normalizer["observation"])}


def column_stds(normalizer: Tree, space: Space) -> np.ndarray:
    """`[F]`: what `normalize` divides each column of the vector observations by."""
    each = motion.vectors_in(space, normalizer["observation"])
    return np.hstack([[], *(np.ravel(_deviation(units)) for units in each)])


def left_raw(space: Space) -> Tree:
    """A normaliser that changes no observation."""
    return {"observation": map_space(lambda _: None, space)}


def normalize(space: Space, units: Tree, values: Tree) -> Tree:
    """Standardise and clip each `Box` in `values`, which may have any leading axes."""

    def leaf(_: Space, units: Tree, x: Tensor) -> Tensor:
        if units is None:
            return x
        z = (tf.cast(x, tf.float32) - units["mean"]) / _deviation(units)
        return tf.minimum(tf.maximum(z, -CLIP), CLIP)

    return map_space(leaf, space, units, values)


@kernel
def absorb(normalizer: Tree, space: Space, observations: Tree, valid: Tensor) -> Tree:
    """Merge a batch `[T, N]` into the running moments of observations (Chan et al., 1979)."""
    total = normalizer["count"] + count(valid)

    def leaf(space: Space, units: Tree, x: Tensor, real: Tensor) -> Tree:
        if units is None:
            return None
        share = tf.where(tf.reduce_any(real), count(valid) / tf.maximum(total, 1.0), 0.0)
        x = tf.cast(x, tf.float32)
        unit = _safe_unit(units, where(real, x, tf.zeros_like(x)))
        mean, variance = masked_moments(x / unit, real)
        if is_image(space):
            variance = tf.reduce_mean(variance) + tf.math.reduce_variance(mean)
            mean = tf.reduce_mean(mean)
        shift = mean - units["mean"] / unit
        mixed = (1 - share) * (tf.square(units["std"] / unit) + share * tf.square(shift))
        std = tf.sqrt(mixed + share * variance)
        return {"mean": units["mean"] + share * shift * unit, "std": std * unit}

    real = presence(space, observations, valid)
    merged = map_space(leaf, space, normalizer["observation"], observations, real)
    return {**normalizer, "observation": merged, "count": total}


def action_units(space: Space, actions: np.ndarray | None = None) -> Tree:
    """The middle and half the range of a `Box`, or less where the expert uses little of it."""
    if not isinstance(space, spaces.Box):
        return None
    middle, half, bounded = _extent(space)
    if actions is not None:
        mean, reach = actions.mean(0, np.float64), 4 * actions.std(0, np.float64)
        varies = reach > 1e-5 * np.abs(mean)
        narrower = np.where(bounded, varies & (reach < half), varies)
        middle = np.where(narrower | ~bounded, mean, middle)
        half = np.where(narrower, reach, half)
    return _units(middle, half)


def _safe_unit(units: Tree, x: Tensor) -> Tensor:
    """1, or for a column so large that its squares would overflow float32, its size."""
    leading = list(range(len(x.shape) - len(units["mean"].shape)))
    size = tf.maximum(tf.reduce_max(tf.abs(x), leading), tf.abs(units["mean"]) + units["std"])
    return tf.where(size > 1e12, size, 1.0)


def _without_padding(space: Space, observations: Tree) -> Tree:
    if not varies_in_size(space):
        return observations
    real = presence(space, observations, np.ones(count_rows(observations), bool))
    return map_space(lambda _, x, kept: x[kept] if kept.any() else None, space, observations, real)


def _observation_units(space: Space, observations: np.ndarray | None = None) -> Tree:
    """An image has one mean and deviation for all its pixels."""
    if not isinstance(space, spaces.Box):
        return None
    if observations is None:
        middle, half, _ = _extent(space)
        return _units(middle.mean(), half.mean()) if is_image(space) else _units(middle, half)
    if is_image(space):
        some = observations[:: max(1, observations.size // 10_000_000)]
        return _units(some.mean(dtype=np.float64), some.std(dtype=np.float64))
    return _units(observations.mean(0, np.float64), observations.std(0, np.float64))


def _extent(space: spaces.Box) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    low, high = space.low.astype(np.float64), space.high.astype(np.float64)
    bounded = (np.abs(low) < _UNBOUNDED) & (np.abs(high) < _UNBOUNDED) & (low < high)
    nearest_zero = np.clip(0.0, low, high)
    low, high = np.where(bounded, low, nearest_zero - 1), np.where(bounded, high, nearest_zero + 1)
    return (low + high) / 2, (high - low) / 2, bounded


def _units(mean: Any, std: Any) -> Tree:
    return {"mean": np.asarray(mean, np.float32), "std": np.asarray(std, np.float32)}


def _deviation(units: Tree) -> Tensor:
    """A column that is constant up to rounding is left unscaled."""
    constant = units["std"] <= 1e-6 * tf.abs(units["mean"]) + 1e-12
    return tf.where(constant, 1.0, units["std"])
