import numpy as np

from hgail import kernel
from hgail.core.backend import tf
from hgail.core.blocks import map_rows, over_blocks


def test_uneven_blocks_count_each_column_once_and_keep_their_order():
    grid, widths = np.arange(3 * 20_001, dtype=np.int32).reshape(3, -1), set()

    def step(total, block, fresh):
        widths.add(block.shape[1])
        return total + tf.reduce_sum(tf.where(fresh, block, 0)), -block

    total, negated = kernel(lambda x: over_blocks(step, 0, x))(grid)
    assert widths == {5001}
    assert total.numpy() == grid.sum()
    np.testing.assert_array_equal(negated, -grid)


def test_nested_rows_are_mapped_as_if_at_once():
    rows = {"x": np.arange(80_002, dtype=np.float32).reshape(-1, 2)}
    sums = kernel(lambda rows: map_rows(lambda some: tf.reduce_sum(some["x"], 1), rows))(rows)
    np.testing.assert_array_equal(sums, rows["x"].sum(1))
