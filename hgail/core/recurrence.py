"""Backpropagation through time, with derivatives that are cheap to compile and to evaluate.

TensorFlow can differentiate a loop, but doing so twice, as Fisher-vector products need, makes XLA
recompile for each value of the inputs. Here no loop is differentiated. With A_t = ∂h_t/∂h_{t-1},
a change δ_t made by the weights at each step moves the states by the linear map

    L: h'_t = δ_t + A_t h'_{t-1}.

The δ_t come from one pass of the cell over all steps at once. The gradient of L is Lᵀ, a loop
backwards in time, and the gradient of Lᵀ is L. That gives J and Jᵀ exactly, and no higher terms.
"""

from collections.abc import Callable

import optree

from hgail.core.backend import Tensor, tf
from hgail.core.tensors import as_grid, as_rows, scan
from hgail.data.tree import Tree, leaves, map_tree


def unroll(
    cell: Callable[[Tree, Tree, Tree], Tree],
    weights: Tree,
    first: Tree,
    inputs: Tree,
    stop: Tensor = None,
) -> Tree:
    """Return h `[T, N, H]`, where h_t = cell(weights, h_{t-1}, inputs[t]) and h_{-1} = `first`.

    h may be a tuple of arrays. Steps from t = `stop` on are skipped, and their states are zeros.
    """
    fixed, first, fixed_inputs = map_tree(tf.stop_gradient, (weights, first, inputs))
    _, states = scan(lambda h, x: (cell(fixed, h, x),) * 2, first, fixed_inputs, stop=stop)
    states, nest = map_tree(tf.stop_gradient, states), optree.tree_structure(first).unflatten
    before = map_tree(lambda h, later: tf.concat([h[None], later[:-1]], 0), first, states)

    def gradient(of: Tree, by: Tree, cotangent: Tree) -> Tree:
        return nest(tf.gradients(leaves(of), leaves(by), leaves(cotangent)))

    def pull_back(hidden: Tree, x: Tree, cotangent: Tree) -> Tree:
        """Return the vector-Jacobian product A_tᵀ · cotangent."""
        hidden = map_tree(tf.identity, hidden)
        return gradient(cell(fixed, hidden, x), hidden, cotangent)

    def backward_step(later: Tree, step: Tree) -> tuple[Tree, Tree]:
        hidden, x, cotangent = step
        total = map_tree(tf.add, cotangent, later)
        return pull_back(hidden, x, total), total

    def forward_step(earlier: Tree, step: Tree) -> tuple[Tree, Tree]:
        hidden, x, change = step
        probe = map_tree(tf.zeros_like, earlier)
        moved = map_tree(tf.add, change, gradient(pull_back(hidden, x, probe), probe, earlier))
        return moved, moved

    def run(step: Callable[..., Tree], values: Tree, reverse: bool) -> list[Tensor]:
        start = map_tree(tf.zeros_like, first)
        return leaves(scan(step, start, (before, fixed_inputs, nest(values)), reverse, stop)[1])

    @tf.custom_gradient
    def adjoint(*cotangents: Tensor) -> Tree:
        pulled = run(backward_step, map(tf.stop_gradient, cotangents), reverse=True)
        return pulled, lambda *changes: run(forward_step, changes, reverse=False)

    @tf.custom_gradient
    def attach_gradient(*_: Tensor) -> Tree:
        return list(map(tf.identity, leaves(states))), lambda *cotangents: adjoint(*cotangents)

    all_steps = as_grid(cell(weights, *as_rows((before, inputs))), leaves(states)[0].shape[:2])
    return nest(attach_gradient(*leaves(all_steps)))
