"""A large batch as blocks, so that a network's activations stay small enough for the cache."""

import math
from collections.abc import Callable

from hgail.core.backend import Tensor, tf
from hgail.core.tensors import as_rows, scan
from hgail.data.tree import Tree, leaves, map_tree

_NUMBERS_IN_A_BLOCK = 2**20
_HIDDEN = 64  # The numbers that a row adds to its own, in a usual layer.
_FEWEST_COLUMNS = 64  # With fewer, matrix products are slow.


def over_blocks(
    step: Callable[[Tree, Tree, Tensor], tuple[Tree, Tree]], carry: Tree, grid: Tree
) -> tuple[Tree, Tree]:
    """`carry, outputs = step(carry, block, fresh)` for blocks of the columns of `grid` `[T, N]`.

    The last block is filled up with columns that were seen before, and there `fresh` `[n]` is
    false. A block's outputs are `[T, n, ...]`, and they are returned as `[T, N, ...]`.
    """
    length, columns = leaves(grid)[0].shape[:2]
    numbers = sum(math.prod(x.shape) for x in leaves(grid)) + _HIDDEN * length * columns
    count = min(math.ceil(numbers / _NUMBERS_IN_A_BLOCK), columns // _FEWEST_COLUMNS)
    if count <= 1:
        return step(carry, grid, tf.ones([columns], tf.bool))
    size = math.ceil(columns / count)

    def one_block(carry: Tree, index: Tensor) -> tuple[Tree, Tree]:
        chosen = index * size + tf.range(size)
        block = map_tree(lambda x: tf.gather(x, chosen % columns, axis=1), grid)
        return step(carry, block, chosen < columns)

    def joined(blocks: Tensor) -> Tensor:
        side_by_side = tf.transpose(blocks, [1, 0, *range(2, len(blocks.shape))])
        return tf.reshape(side_by_side, [length, count * size, *blocks.shape[3:]])[:, :columns]

    carry, outputs = scan(one_block, carry, tf.range(count))
    return carry, map_tree(joined, outputs)


def as_columns(rows: Tree) -> Tree:
    """[B, ...] to [1, B, ...]."""
    return map_tree(lambda x: x[None], rows)


def map_rows(compute: Callable[[Tree], Tree], rows: Tree) -> Tree:
    """`compute(rows)`, for rows `[B, ...]` that do not depend on one another."""

    def step(_: Tree, block: Tree, fresh: Tensor) -> tuple[Tree, Tree]:
        return (), as_columns(compute(as_rows(block)))

    return as_rows(over_blocks(step, (), as_columns(rows))[1])
