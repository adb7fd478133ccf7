"""A recurrent cell run along time, with derivatives that are cheap to compile and to take.

TensorFlow can differentiate a loop, but doing so twice, as the Fisher product needs, makes XLA
compile anew for each value of the inputs. Here no loop is differentiated. With A_t = ∂h_t/∂h_{t-1},
a change δ_t made by the weights at each step moves the states by the linear map

    L: h'_t = δ_t + A_t h'_{t-1}.

The δ_t come from one pass of the cell over all steps at once. The gradient of L is Lᵀ, a loop
backwards in time, and the gradient of Lᵀ is L. That gives J and Jᵀ exactly, and no higher terms.
"""

from collections.abc import Callable

from hgail.core.backend import Tensor, tf
from hgail.core.tensors import as_grid, as_rows, scan
from hgail.data.tree import Tree, map_tree


def unroll(
    cell: Callable[[Tree, Tensor, Tree], Tensor], weights: Tree, first: Tensor, inputs: Tree
) -> Tensor:
    """h_t = cell(weights, h_{t-1}, inputs[t]) from h_{-1} = `first` [N, H]. Returns [T, N, H]."""
    fixed, first, fixed_inputs = map_tree(tf.stop_gradient, (weights, first, inputs))
    states = tf.stop_gradient(scan(lambda h, x: (cell(fixed, h, x),) * 2, first, fixed_inputs)[1])
    before = tf.concat([first[None], states[:-1]], 0)

    def pull_back(memory: Tensor, x: Tree, cotangent: Tensor) -> Tensor:
        """A_tᵀ · cotangent."""
        memory = tf.identity(memory)
        return tf.gradients(cell(fixed, memory, x), memory, cotangent)[0]

    def backward_step(later: Tensor, step: Tree) -> tuple[Tensor, Tensor]:
        memory, x, cotangent = step
        return pull_back(memory, x, cotangent + later), cotangent + later

    def forward_step(earlier: Tensor, step: Tree) -> tuple[Tensor, Tensor]:
        memory, x, change = step
        probe = tf.zeros_like(earlier)
        moved = change + tf.gradients(pull_back(memory, x, probe), probe, earlier)[0]
        return moved, moved

    def run(step: Callable[..., Tree], values: Tensor, reverse: bool) -> Tensor:
        return scan(step, tf.zeros_like(first), (before, fixed_inputs, values), reverse)[1]

    @tf.custom_gradient
    def transposed(cotangents: Tensor) -> Tree:
        pulled = run(backward_step, tf.stop_gradient(cotangents), reverse=True)
        return pulled, lambda changes: run(forward_step, changes, reverse=False)

    @tf.custom_gradient
    def carried(_: Tensor) -> Tree:
        return tf.identity(states), lambda cotangents: transposed(cotangents)

    return carried(as_grid(cell(weights, *as_rows((before, inputs))), states.shape[:2]))
