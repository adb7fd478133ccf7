import os
import subprocess
import sys

import numpy as np
import pytest

from hgail import kernel, part
from hgail.core.backend import tf
from hgail.core.kernel import bind, blueprint
from hgail.core.program import Program


@part
class Scale:
    factor: float
    repeats: int

    @kernel
    def apply(self, x):
        return {"y": tf.tile(self.factor * x, [self.repeats])}


def test_floats_are_inputs_and_ints_are_compiled_in():
    x = np.float32([1, 2])
    assert Scale(2.0, 1).apply(x)["y"].numpy().tolist() == [2, 4]
    before = Program.made
    assert Scale(3.0, 1).apply(x + 1)["y"].numpy().tolist() == [6, 9]
    assert Program.made == before
    assert Scale(3.0, 2).apply(x)["y"].numpy().tolist() == [3, 6, 3, 6]
    assert Program.made == before + 1


def test_bound_kernels_keep_their_own_values_and_share_a_program():
    double, triple = bind(Scale.apply, Scale(2.0, 1)), bind(Scale.apply, Scale(3.0, 1))
    assert double(np.float32([5]))["y"] == 10
    before = Program.made
    assert triple(np.float32([5]))["y"] == 15
    assert Program.made == before


def test_blueprints_tell_settings_apart():
    assert blueprint([Scale(2.0, 1)]) == blueprint([Scale(2.0, 1)])
    assert blueprint([Scale(2.0, 1)]) != blueprint([Scale(2.5, 1)])


@part
class Wage:
    hours: int
    pay = 1

    def __post_init__(self):
        self.pay, self.extras = 10, np.float32([0, 0.5])

    @kernel
    def apply(self, x):
        return self.pay * x + float(self.extras[self.hours])


def test_a_kernel_sees_attributes_that_are_not_fields():
    wage = Wage(1)
    assert wage.apply(np.float32(1)) == 10.5
    before = Program.made
    assert wage.apply(np.float32(2)) == 20.5
    assert Program.made == before
    assert blueprint(wage) == blueprint(Wage(1))
    wage.pay = 3
    assert wage.apply(np.float32(1)) == 3.5
    assert blueprint(wage) != blueprint(Wage(1))


def test_a_tensor_from_outside_is_refused_with_advice():
    outside = tf.Variable(1.0)
    with pytest.raises(TypeError, match="made outside"):
        kernel(lambda x: x * outside)(np.float32(1))


_SCRIPT = """
import numpy as np
from gymnasium.spaces import Box
from hgail import EnvSpec
from hgail.core import normalizer
space = Box(-1, 1, (1,))
units = normalizer.init_normalizer(EnvSpec(space, space))
merged = normalizer.update_normalizer(units, space, np.float32([[[1], [3]]]), np.ones((1, 2), bool))
print(float(merged["observation"]["mean"][0]))
"""


def test_the_disk_cache_is_used_and_a_damaged_entry_is_replaced(tmp_path):
    def run():
        environment = os.environ | {"HGAIL_CACHE": str(tmp_path)}
        done = subprocess.run(
            [sys.executable, "-c", _SCRIPT], env=environment, capture_output=True, text=True
        )
        assert (done.stdout, done.stderr) == ("2.0\n", "")
        return {path: path.stat() for path in tmp_path.iterdir()}

    first = run()
    (executable,) = tmp_path.glob("executable-*")
    (graph,) = tmp_path.glob("graph-*")
    executable.write_bytes(executable.read_bytes()[:300])
    second = run()
    assert second[graph].st_mtime_ns == first[graph].st_mtime_ns
    assert second[executable].st_size > 300
