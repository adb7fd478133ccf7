"""Loops, selections and statistics over trees of tensors, for use inside kernels."""

import math
from collections.abc import Callable
from typing import NamedTuple

import optree

from hgail.core import random
from hgail.core.backend import Tensor, tf
from hgail.data.tree import Tree, leaves, map_tree, to_one_capacity

_LONG_COLUMN = 20_000  # For fewer elements, a scatter takes longer to compile than it saves.
_BLOCKS = 8


def repeat(step: Callable[[Tensor, Tree], Tree], carry: Tree, count: int | Tensor) -> Tree:
    """Run `carry = step(index, carry)` `count` times, and return the carry."""
    return until(lambda index, _: index >= count, step, carry)


def until(
    done: Callable[[Tensor, Tree], Tensor], step: Callable[[Tensor, Tree], Tree], carry: Tree
) -> Tree:
    """Run `carry = step(index, carry)` until `done(index, carry)`, and return the carry."""
    flat, structure = optree.tree_flatten(carry)
    _, flat = tf.while_loop(
        lambda index, flat: tf.logical_not(done(index, structure.unflatten(flat))),
        lambda index, flat: (index + 1, leaves(step(index, structure.unflatten(flat)))),
        (0, flat),
    )
    return structure.unflatten(flat)


def scan(
    step: Callable[[Tree, Tree], tuple[Tree, Tree]],
    carry: Tree,
    inputs: Tree,
    reverse: bool = False,
    stop: Tensor = None,
) -> tuple[Tree, Tree]:
    """Run `carry, output = step(carry, inputs[t])` for each t of `inputs` `[T, ...]`.

    It returns the last carry and the outputs `[T, ...]`, which are zeros from t = `stop` on.
    """
    length = leaves(inputs)[0].shape[0]
    stop = length if stop is None else stop
    flat, structure = optree.tree_flatten(map_tree(tf.convert_to_tensor, carry))
    sliced = map_tree(lambda x: tf.gather(x, 0), inputs)
    examples, nesting = optree.tree_flatten(step(structure.unflatten(flat), sliced)[1])
    columns = [_empty_column(length, x) for x in examples]
    rows = map_tree(lambda x: tf.TensorArray(x.dtype, length).unstack(x), inputs)

    def body(index: Tensor, flat: list[Tensor], columns: list[Tensor]) -> tuple[Tree, ...]:
        t = stop - 1 - index if reverse else index
        carry, output = step(structure.unflatten(flat), map_tree(lambda x: x.read(t), rows))
        written = [column.write(t, x) for column, x in zip(columns, leaves(output), strict=True)]
        return index + 1, leaves(carry), written

    _, flat, columns = tf.while_loop(
        lambda index, *_: index < stop, body, (0, flat, columns), maximum_iterations=length
    )
    stacked = (
        tf.ensure_shape(column.stack(), [length, *x.shape])
        for column, x in zip(columns, examples, strict=True)
    )
    return structure.unflatten(flat), nesting.unflatten(stacked)


class _LongColumn(NamedTuple):
    """A replacement for `TensorArray` that is written in place.

    The code generator that `backend.py` selects copies a whole array to update one row, which makes
    a scan quadratic. It updates two rows in place, so each write also goes to a spare last row.
    """

    rows: Tensor

    def write(self, t: Tensor, row: Tensor) -> "_LongColumn":
        places = tf.stack([t, self.rows.shape[0] - 1])[:, None]
        return _LongColumn(tf.tensor_scatter_nd_update(self.rows, places, tf.stack([row, row])))

    def stack(self) -> Tensor:
        return self.rows[:-1]


def _empty_column(length: int, row: Tensor) -> Tensor:
    if length * math.prod(row.shape) < _LONG_COLUMN:
        return tf.TensorArray(row.dtype, length, element_shape=row.shape)
    return _LongColumn(tf.zeros([length + 1, *row.shape], row.dtype))


def where(condition: Tensor, if_true: Tree, if_false: Tree) -> Tree:
    """Apply `tf.where` to trees, with `condition` aligned to the leading axes."""

    def choose(a: Tensor, b: Tensor) -> Tensor:
        trailing = [1] * (len(a.shape) - len(condition.shape))
        return tf.where(tf.reshape(condition, [*condition.shape, *trailing]), a, b)

    return map_tree(choose, if_true, if_false)


def gather(tree: Tree, indices: Tensor) -> Tree:
    return map_tree(lambda x: tf.gather(x, indices), tree)


def join_rows(*trees: Tree) -> Tree:
    """Concatenate trees of `[B, ...]`, padding their sequences to a common capacity."""
    return map_tree(lambda *parts: tf.concat(parts, 0), *to_one_capacity(trees, tf.pad))


def as_rows(tree: Tree) -> Tree:
    """Reshape `[T, N, ...]` to `[T * N, ...]`."""
    return map_tree(lambda x: tf.reshape(x, [x.shape[0] * x.shape[1], *x.shape[2:]]), tree)


def as_grid(tree: Tree, shape: tuple[int, int]) -> Tree:
    """Reshape `[T * N, ...]` to `[T, N, ...]`."""
    return map_tree(lambda x: tf.reshape(x, [*shape, *x.shape[1:]]), tree)


def as_vectors(x: Tensor) -> Tensor:
    """Flatten `[B, ...]` to float32 `[B, size]`."""
    return tf.reshape(tf.cast(x, tf.float32), [x.shape[0], math.prod(x.shape[1:])])


def count(mask: Tensor) -> Tensor:
    return tf.reduce_sum(tf.cast(mask, tf.float32))


def masked_mean(x: Tensor, mask: Tensor) -> Tensor:
    """Return the mean of `x` over the axes of `mask`, where it is true. An empty mask gives 0."""
    total = tf.reduce_sum(where(mask, x, tf.zeros_like(x)), list(range(len(mask.shape))))
    return total / tf.maximum(count(mask), 1.0)


def masked_moments(x: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """Return the masked mean and variance."""
    mean = masked_mean(x, mask)
    return mean, masked_mean(tf.square(x - mean), mask)


class Positions(NamedTuple):
    """The indices at which a mask `[B]` is true, and their number."""

    rows: Tensor  # [B], padded with 0.
    total: Tensor

    def draw(self, key: Tensor, n: int) -> Tensor:
        """Sample n of the indices with replacement."""
        return tf.gather(self.rows, random.integers(key, [n], self.total))


def positions_of(mask: Tensor) -> Positions:
    size = mask.shape[0]
    ones = tf.cast(mask, tf.int32)
    targets = tf.where(mask, tf.cumsum(ones, exclusive=True), size)
    rows = tf.scatter_nd(targets[:, None], tf.range(size), [size + 1])[:size]
    return Positions(rows, tf.reduce_sum(ones))


def compute_where(
    mask: Tensor, compute: Callable[[Tensor, Tree], Tree], rows: Tree, otherwise: Tree
) -> Tree:
    """Return `where(mask, compute(rows), otherwise)`, computing only the rows in `mask` `[B]`.

    `compute(index, block)` is called on successive blocks of the selected rows.
    """
    (n,), (positions, total) = mask.shape, positions_of(mask)
    size = math.ceil(n / _BLOCKS)

    def block(index: Tensor, results: Tree) -> Tree:
        chosen = tf.gather(positions, tf.minimum(index * size + tf.range(size), n - 1))
        return map_tree(
            lambda all_blocks, one: tf.tensor_scatter_nd_update(all_blocks, [[index]], one[None]),
            results,
            compute(index, gather(rows, chosen)),
        )

    blank = map_tree(lambda x: tf.zeros([_BLOCKS, size, *x.shape[1:]], x.dtype), otherwise)
    results = as_rows(repeat(block, blank, (total + size - 1) // size))
    ranks = tf.cumsum(tf.cast(mask, tf.int32), exclusive=True)
    return where(mask, gather(results, ranks), otherwise)


def ravel(tree: Tree) -> tuple[Tensor, Callable[[Tensor], Tree]]:
    """Flatten a tree of weights to one vector, and return it with the inverse function."""
    arrays, structure = optree.tree_flatten(tree)
    shapes = [tuple(array.shape) for array in arrays]

    def unravel(vector: Tensor) -> Tree:
        pieces = tf.split(vector, [math.prod(shape) for shape in shapes])
        return structure.unflatten(map(tf.reshape, pieces, shapes, strict=True))

    return tf.concat([tf.reshape(array, [-1]) for array in arrays], 0), unravel
