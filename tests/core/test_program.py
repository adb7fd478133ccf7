"""`core/program.py` alone uses TensorFlow's private names, and it computes what TensorFlow does."""

import ast
import os
import subprocess
import sys
from pathlib import Path

import pytest

import hgail
from hgail.core import program

PACKAGE = Path(hgail.__file__).parent
PRIVATE_MODULES = ("tensorflow.python.", "tensorflow.core.")
PRIVATE_ATTRIBUTES = {"__internal__"} | {
    name
    for name in [*dir(program.EagerTensor), *dir(program.context.Context), *dir(program.core)]
    if name.startswith("_") and not name.startswith("__")
}


def private_names(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            paths = [prefix + alias.name for alias in node.names]
            yield from (path for path in paths if f"{path}.".startswith(PRIVATE_MODULES))
        elif isinstance(node, ast.Attribute) and ast.unparse(node.value) != "self":
            yield from {node.attr} & PRIVATE_ATTRIBUTES


@pytest.mark.parametrize(
    "source",
    [
        "import tensorflow.python.eager",
        "from tensorflow import python",
        "from tensorflow.core.framework import function_pb2",
        "tensor._numpy()",
        "tensor._shape_tuple()",
        "tensor._datatype_enum()",
    ],
)
def test_each_kind_of_private_use_is_detected(source):
    assert list(private_names(source))


def test_no_other_module_uses_private_names_of_tensorflow():
    found = {
        path.relative_to(PACKAGE).as_posix(): names
        for path in PACKAGE.rglob("*.py")
        if (names := sorted(private_names(path.read_text(encoding="utf-8"))))
    }
    assert found.pop("core/program.py")
    assert found == {}


_COMPARISON = """
import sys
import numpy as np
from hgail.core.backend import tf
from hgail.core.batch import Latent
from hgail.core.kernel import kernel

traces = []

def example(inputs, steps):
    traces.append(None)
    weights, (x, bias) = inputs["weights"], inputs["pair"]
    body = lambda i, h: (i + 1, tf.tanh(h @ weights + bias))
    count, h = tf.while_loop(lambda i, _: i < steps, body, (0, x))
    y = tf.cond(count > 2, lambda: tf.exp(h), lambda: -h)
    return {"latent": Latent(y, h, h > 0, None), "totals": [count, (tf.reduce_sum(y),)]}

sys.modules[kernel.__module__].fingerprint = lambda _: "same"  # Or only hgail's graphs are cached.
rng = np.random.default_rng(0)
weights, x, bias = (rng.standard_normal(shape, np.float32) for shape in [(3, 3), (2, 3), 3])
cases = [({"weights": weights, "pair": (x, bias)}, np.array(n, np.int32)) for n in (0, 2, 5)]
compiled = kernel(example)
results = [compiled(*case) for case in cases]
print("traced" if traces else "cached")

reference = tf.function(example, jit_compile=True, autograph=False)
for case, result in zip(cases, results):
    tf.nest.map_structure(
        lambda a, b: np.testing.assert_array_equal(a, b, strict=True), result, reference(*case)
    )
"""


def test_a_kernel_agrees_with_tf_function_when_traced_and_when_read_from_the_cache(tmp_path):
    environment = os.environ | {"HGAIL_CACHE": str(tmp_path)}
    for origin in ("traced", "cached"):
        done = subprocess.run(
            [sys.executable, "-c", _COMPARISON], env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        assert done.stdout.strip() == origin
        assert len(list(tmp_path.glob("executable-*"))) == 1
