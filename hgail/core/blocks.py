"""Splits a large batch into blocks, so that a network's activations fit in the CPU cache."""

import math
from collections.abc import Callable

from hgail.core.backend import Tensor, tf
from hgail.core.tensors import as_rows, scan
from hgail.data.tree import Tree, leaves, map_tree

_BLOCK_ELEMENTS = 2**20
_HIDDEN = 64  # The assumed width of a hidden layer, for estimating the memory that a row needs.
_MIN_COLUMNS = 64  # With fewer, matrix products are slow.


def over_blocks(
    step: Callable[[Tree, Tree, Tensor], tuple[Tree, Tree]], carry: Tree, grid: Tree
) -> tuple[Tree, Tree]:
    """Run `carry, outputs = step(carry, block, is_new)` on blocks of columns of `grid` `[T, N]`.

    The last block is padded with repeated columns, for which `is_new` `[n]` is false. The outputs
    of the blocks, `[T, n, ...]`, are concatenated to `[T, N, ...]`.
    """
    length, columns = leaves(grid)[0].shape[:2]
    elements = sum(math.prod(x.shape) for x in leaves(grid)) + _HIDDEN * length * columns
    count = min(math.ceil(elements / _BLOCK_ELEMENTS), columns // _MIN_COLUMNS)
    if count <= 1:
        return step(carry, grid, tf.ones([columns], tf.bool))
    size = math.ceil(columns / count)

    def one_block(carry: Tree, index: Tensor) -> tuple[Tree, Tree]:
        chosen = index * size + tf.range(size)
        block = map_tree(lambda x: tf.gather(x, chosen % columns, axis=1), grid)
        return step(carry, block, chosen < columns)

    def concatenate_blocks(blocks: Tensor) -> Tensor:
        side_by_side = tf.transpose(blocks, [1, 0, *range(2, len(blocks.shape))])
        return tf.reshape(side_by_side, [length, count * size, *blocks.shape[3:]])[:, :columns]

    carry, outputs = scan(one_block, carry, tf.range(count))
    return carry, map_tree(concatenate_blocks, outputs)


def as_columns(rows: Tree) -> Tree:
    """Reshape `[B, ...]` to `[1, B, ...]`."""
    return map_tree(lambda x: x[None], rows)


def map_rows(compute: Callable[[Tree], Tree], rows: Tree) -> Tree:
    """Return `compute(rows)`, evaluated in blocks. The rows `[B, ...]` must be independent."""

    def step(_: Tree, block: Tree, is_new: Tensor) -> tuple[Tree, Tree]:
        return (), as_columns(compute(as_rows(block)))

    return as_rows(over_blocks(step, (), as_columns(rows))[1])
