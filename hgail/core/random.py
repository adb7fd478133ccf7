"""Stateless random numbers. A key is two uint32, and the same key always gives the same samples.

Each sample is a hash of its position and the key, which XLA fuses into the operation that uses it.
On a CPU, `tf.random.stateless_*` takes five times as long to compile and far longer to run.
"""

import math
import zlib
from collections.abc import Sequence

import numpy as np

from hgail.core.backend import Tensor, tf


def stream(seed: int, *path: str | int) -> np.random.SeedSequence:
    """Return the independent stream named by `path`, as in `stream(seed, "rollout", iteration)`."""
    words = [zlib.crc32(step.encode()) if isinstance(step, str) else int(step) for step in path]
    return np.random.SeedSequence(int(seed), spawn_key=words)


def make_key(seed: int, *path: str | int) -> np.ndarray:
    return stream(seed, *path).generate_state(2)


def generator(seed: int, *path: str | int) -> np.random.Generator:
    return np.random.default_rng(stream(seed, *path))


def fold(key: Tensor, index: Tensor | int) -> Tensor:
    """Derive a new key for each `index`. The result is `[*index.shape, 2]`."""
    index = tf.cast(index, tf.uint32)[..., None]
    return _mix(_mix(key + index * _word(0x9E3779B9)) ^ (tf.reverse(key, [0]) + _word([1, 2])))


def uniform(key: Tensor, shape: Sequence[int], low: Tensor = 0.0, high: Tensor = 1.0) -> Tensor:
    """Sample uniformly from the open interval (low, high)."""
    bits = tf.bitwise.right_shift(_bits(key, shape), 9)
    unit = (tf.cast(tf.bitcast(bits, tf.int32), tf.float32) + 0.5) * 2.0**-23
    return low + (high - low) * unit


def chance(key: Tensor, shape: Sequence[int], probability: Tensor) -> Tensor:
    """Sample Bernoulli booleans. `probability` must be below 1."""
    threshold = tf.cast(tf.cast(probability * 2.0**24, tf.int32), tf.uint32) * _word(2**8)
    return _bits(key, shape) < threshold


def normal(key: Tensor, shape: Sequence[int]) -> Tensor:
    return tf.math.ndtri(uniform(key, shape))


def integers(key: Tensor, shape: Sequence[int], count: Tensor | int) -> Tensor:
    """Sample uniformly from 0, ..., count - 1."""
    wide = tf.cast(_bits(key, shape), tf.int64) * tf.cast(count, tf.int64)
    return tf.cast(tf.bitwise.right_shift(wide, 32), tf.int32)


def categorical(key: Tensor, logits: Tensor) -> Tensor:
    """Sample an index into the last axis of `logits` `[..., K]` by the Gumbel-max trick."""
    return tf.argmax(logits + gumbel(key, logits.shape), axis=-1, output_type=tf.int32)


def gumbel(key: Tensor, shape: Sequence[int]) -> Tensor:
    return -tf.math.log(-tf.math.log(uniform(key, shape)))


def _bits(key: Tensor, shape: Sequence[int]) -> Tensor:
    position = tf.bitcast(tf.reshape(tf.range(math.prod(shape)), list(shape)), tf.uint32)
    first, second = tf.unstack(key)
    return _mix(_mix(position ^ first) + second)


def _mix(x: Tensor) -> Tensor:
    """Hash a uint32 bijectively, with the constants of Wellons's lowbias32."""
    x = (x ^ tf.bitwise.right_shift(x, 16)) * _word(0x7FEB352D)
    x = (x ^ tf.bitwise.right_shift(x, 15)) * _word(0x846CA68B)
    return x ^ tf.bitwise.right_shift(x, 16)


def _word(value: int | list[int]) -> Tensor:
    return tf.constant(value, tf.uint32)
