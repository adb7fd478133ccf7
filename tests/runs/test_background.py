"""Kernels in the background. Tests have one thread, so each compiles first and then claims two."""

import numpy as np
import pytest

import hgail
from hgail.core import program
from hgail.core.phases import recorded_phases
from tests.runs.tiny_runs import LAYERED, TINY, assert_same_numbers, pendulum_demonstrations


@pytest.fixture
def queued(monkeypatch):
    """Call it to claim two threads. The list that it returns gains each queue that is taken."""

    def claim():
        taken, queues = [], program._queues()
        monkeypatch.setattr(program, "threads_in_force", lambda: 2)
        monkeypatch.setattr(program, "_queues", lambda: (taken.append(q) or q for q in queues))
        return taken

    return claim


def test_two_levels_learn_the_same_numbers(tmp_path, queued):
    options = TINY | LAYERED | {"exp_dir": tmp_path, "demonstrations": pendulum_demonstrations()}
    in_turn = hgail.train(**options)
    taken = queued()
    assert_same_numbers(hgail.train(**options), in_turn)
    assert len(taken) == 2 * TINY["n_itr"]


def test_a_profile_keeps_kernels_in_the_foreground(queued):
    double = hgail.kernel(lambda x: 2 * x)
    double(np.float32(1))
    taken = queued()
    with recorded_phases(), program.in_background():
        assert float(double(np.float32(3))) == 6
    assert not taken
