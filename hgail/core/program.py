"""Traces, caches and executes one compiled function, with little overhead per call.

Calling a `tf.function` costs ten times as much as running a small program, and tracing takes longer
than a short run trains. This module therefore registers a stored graph with TensorFlow's eager
context and executes it directly. No other module may use TensorFlow's private names.
"""

import functools
import hashlib
import itertools
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, ClassVar

import numpy as np
import optree

from hgail.core import cache
from hgail.core.backend import Tensor, tf, threads_in_force, use_threads
from hgail.core.phases import is_profiling
from hgail.data.skeleton import from_skeleton, to_skeleton
from hgail.data.tree import Tree, map_tree

# isort: split
from tensorflow.core.framework.function_pb2 import FunctionDefLibrary
from tensorflow.python import pywrap_tfe
from tensorflow.python.eager import context, core, executor
from tensorflow.python.framework.ops import EagerTensor

_NARROWER: dict[Any, type] = {np.dtype(np.float64): np.float32, np.dtype(np.int64): np.int32}
_CPU = "/job:localhost/replica:0/task:0/device:CPU:0"
_PLACEHOLDER = "hgail_" + "x" * 24
_queue: ContextVar[Any] = ContextVar("queue", default=None)

# These are unbound methods of an eager tensor, so hot paths pay for no wrapper.
shape_of: Callable[[Tensor], tuple[int, ...]] = EagerTensor._shape_tuple
dtype_of: Callable[[Tensor], int] = EagerTensor._datatype_enum
numpy_view: Callable[[Tensor], Any] = EagerTensor._numpy  # It shares the tensor's memory.


def is_tracing() -> bool:
    return not context.executing_eagerly()


def to_tensor(array: np.ndarray | np.generic) -> Tensor:
    """Convert an array to a tensor. Kernels work in 32 bits, so 64-bit types are narrowed."""
    return EagerTensor(np.asarray(array, _NARROWER.get(array.dtype)), _device(_context()), None)


def to_tensors(tree: Tree) -> Tree:
    """Convert the arrays in `tree` once, so that kernels do not copy them at every call."""
    return map_tree(lambda x: to_tensor(x) if isinstance(x, np.ndarray | np.generic) else x, tree)


def to_numpy(tree: Tree) -> Tree:
    """Return read-only NumPy views of the tensors in `tree`."""
    return map_tree(lambda x: _view(x) if type(x) is EagerTensor else x, tree)


def _view(tensor: Tensor) -> np.ndarray:
    array = np.asarray(numpy_view(tensor))
    array.flags.writeable = False
    return array


def _context() -> Any:
    eager = context.context()
    if not eager._initialized:
        use_threads(None)
        eager.ensure_initialized()
    return eager


def _device(eager: Any) -> str:
    """Name the device, because TensorFlow's own placement takes longer than a small kernel."""
    return eager.device_name or _CPU


@contextmanager
def in_background() -> Iterator[None]:
    """Run the kernels called in this context asynchronously. Reading their outputs blocks.

    They run synchronously if there is only one thread, or if they are being profiled.
    """
    token = _queue.set(next(_queues()) if threads_in_force() > 1 and not is_profiling() else None)
    try:
        yield
    finally:
        _queue.reset(token)


@functools.cache
def _queues() -> Iterator[Any]:
    """Alternate between two executors, so that one context need not wait for the previous one."""
    return itertools.cycle([executor.new_executor(enable_async=True) for _ in range(2)])


class Program:
    """The compiled form of `function(*inputs)` for inputs of fixed shapes.

    `identity` is its key in the disk cache. It is None if the function must be traced.
    """

    made: ClassVar[int] = 0  # Counts the programs in this process, so tests can detect recompiling.

    def __init__(
        self, label: str, function: Callable[..., Tree], inputs: list[Tensor], identity: str | None
    ) -> None:
        Program.made += 1
        stored = cache.read_graph(identity) if identity else None
        if stored:
            graph = stored["graph"]
            outputs = from_skeleton(json.loads(stored["outputs"]), _make_named_tuple)
        else:
            graph, outputs = _trace(label, function, inputs)
            if identity:
                skeleton = json.dumps(to_skeleton(outputs)).encode()
                cache.write_graph(identity, {"graph": graph, "outputs": skeleton})
        self._structure = optree.tree_structure(outputs)
        self._name = _register(graph)
        self._compiled = False

    def __call__(self, inputs: Sequence[Tensor]) -> Tree:
        if self._compiled and (queue := _queue.get()):
            queue.clear_error()  # Otherwise every later call would raise an earlier failure again.
            with context.executor_scope(queue):
                return self._execute(inputs)
        if self._compiled:
            return self._execute(inputs)
        with cache.executable(f"{self._name} {threads_in_force()} {_device(_context())}"):
            outputs = self._execute(inputs)
        self._compiled = True
        return outputs

    def _execute(self, inputs: Sequence[Tensor]) -> Tree:
        eager, count = context.context(), self._structure.num_leaves
        execute, device = pywrap_tfe.TFE_Py_Execute, _device(eager)
        try:
            outputs = execute(eager._handle, device, self._name, inputs, None, count)
        except core._NotOkStatusException as status:
            raise core._status_to_exception(status) from None
        return self._structure.unflatten(outputs)


def _trace(label: str, function: Callable[..., Tree], inputs: list[Tensor]) -> tuple[bytes, Tree]:
    """Return the deterministically serialised graph and the structure of its outputs."""
    structures = []

    def flat(*tensors: Tensor) -> list[Tensor]:
        leaves, structure = optree.tree_flatten(function(*tensors))
        structures.append(structure)
        return [tf.convert_to_tensor(leaf) for leaf in leaves]

    flat.__name__ = label
    specs = [tf.TensorSpec(tensor.shape, tensor.dtype) for tensor in inputs]
    traced = tf.function(flat, jit_compile=True, autograph=False).get_concrete_function(*specs)
    if traced.captured_inputs:
        raise TypeError(
            f"The kernel {label} uses a tensor or variable made outside it. Keep constants as "
            "NumPy arrays, and what changes in the state."
        )
    library = _canonical_library(traced.graph.as_graph_def().library, traced.function_def)
    nesting = structures[-1].unflatten([0] * structures[-1].num_leaves)
    return library.SerializeToString(deterministic=True), nesting


def _canonical_library(library: Any, main: Any) -> Any:
    """Return `main` and its callees, numbered in call order and not by the tracer's counter."""
    definitions = {function.signature.name: function for function in library.function}
    ordered = FunctionDefLibrary(function=[main])
    names = {main.signature.name: f"{_PLACEHOLDER}_0"}
    index = 0
    while index < len(ordered.function):
        function = ordered.function[index]
        function.signature.name = names[function.signature.name]
        for node in function.node_def:
            for _, value in sorted(node.attr.items()):
                for callee in [value.func] if value.HasField("func") else value.list.func:
                    if callee.name not in names:
                        names[callee.name] = f"{_PLACEHOLDER}_{len(names)}"
                        ordered.function.append(definitions[callee.name])
                    callee.name = names[callee.name]
        index += 1
    return ordered


def _register(graph: bytes) -> str:
    """Add a graph to the eager context, and return its name, which is a hash of its content."""
    name = "hgail_" + hashlib.sha256(graph).hexdigest()[:24]
    if not _context().has_function(f"{name}_0"):
        library = FunctionDefLibrary.FromString(graph.replace(_PLACEHOLDER.encode(), name.encode()))
        for function in reversed(library.function):
            _context().add_function_def(function)
    return f"{name}_0"


def _make_named_tuple(reference: str, fields: dict[str, Any]) -> Any:
    """Rebuild a named tuple that a cached kernel returns. Its module is already imported."""
    module, _, name = reference.partition(":")
    return getattr(sys.modules[module], name)._make(fields.values())
