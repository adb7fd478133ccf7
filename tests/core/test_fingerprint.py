import importlib
import pkgutil
from typing import NamedTuple
from unittest.mock import Mock

import optree
import pytest

import hgail
from hgail.core import kernel, networks, random
from hgail.core.fingerprint import fingerprint
from hgail.envs.compiled import goals


def test_every_built_in_part_and_kernel_has_one_so_that_a_warm_cache_skips_tracing():
    for package in ("domains", "envs.compiled", "hierarchy", "sampling", "skills"):
        home = importlib.import_module(f"hgail.{package}")
        for module in pkgutil.walk_packages(home.__path__, f"{home.__name__}."):
            importlib.import_module(module.name)
    found = [*optree.register_pytree_node.get(namespace=kernel._NAMESPACE), *kernel._kernels]
    own = [x for x in found if x.__module__.startswith("hgail.")]
    assert {hgail.TRPO, goals.Goals, hgail.Discriminator.update} <= set(own)
    assert [x for x in own if fingerprint([x]) is None] == []


@pytest.mark.parametrize(
    ("owner", "name", "value"),
    [
        (goals, "REACH", 5),
        (goals, "GOALS", -goals.GOALS),
        (goals.Goals, "observe", goals.Goals.position),
        (random, "uniform", random.normal),
        (random.uniform, "__defaults__", (0.0, 2.0)),
        (random.uniform, "__code__", networks.dense.__code__),
    ],
)
def test_it_changes_with_what_the_code_reaches(monkeypatch, owner, name, value):
    before = fingerprint([goals.Goals])
    with monkeypatch.context() as patch:
        patch.setattr(owner, name, value)
        assert fingerprint([goals.Goals]) not in (before, None)
    assert fingerprint([goals.Goals]) == before


class Pair(NamedTuple):
    first: int


@pytest.mark.parametrize(
    "foreign", [lambda: 5, Mock(), Pair(1), type("T", (), {"__module__": "abc"})]
)
def test_what_reaches_other_code_has_none(monkeypatch, foreign):
    monkeypatch.setattr(goals, "REACH", foreign)
    assert fingerprint([goals.Goals]) is None
