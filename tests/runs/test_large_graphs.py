import numpy as np
import pytest

import hgail
from hgail.options.resolution import resolve
from hgail.runs.defaults import graph_batch_defaults
from hgail.runs.trainer import Trainer
from tests.structured_toys import Neighbours


@pytest.mark.parametrize(
    ("nodes", "given", "batch_size", "n_envs"),
    [
        (128, {}, 2048, 16),  # A node has two edges, so these just fit.
        (700, {}, 336, 16),  # Padded to 1,536 edges, of which 341 fit.
        (2**15, {}, 8, 8),
        (2**15, {"n_envs": 12}, 12, 12),
        (2**15, {"batch_size": 2048}, 2048, 16),
    ],
)
def test_only_a_default_gives_way_to_large_graphs(nodes, given, batch_size, n_envs):
    options = resolve(given)
    options.replace_defaults(
        graph_batch_defaults(options, hgail.make_env(Neighbours, {"nodes": nodes}))[0]
    )
    assert (options.batch_size, options.n_envs) == (batch_size, n_envs)
    assert options.given == sorted(given)


@pytest.mark.parametrize(
    ("nodes", "given", "epochs"), [(128, None, None), (700, None, 10), (700, 3, 3)]
)
def test_large_graphs_are_cloned_for_fewer_steps(tmp_path, monkeypatch, nodes, given, epochs):
    monkeypatch.setattr(Trainer, "train", lambda trainer, run, skills: run)
    env = Neighbours(nodes)
    seen = hgail.padded(env.observation_space, [env.reset(seed=0)[0]])
    demos = hgail.Demonstrations(seen, np.array([[0, 1]]), np.ones(1, bool))
    settings = {"method": "bc", "bc_epochs": given, "env_kwargs": {"nodes": nodes}}
    run = hgail.train(env=Neighbours, demonstrations=demos, exp_dir=tmp_path, **settings)
    assert run.variant["bc_epochs"] == epochs


def test_a_run_stores_the_smaller_batch(tmp_path, monkeypatch):
    monkeypatch.setattr(Trainer, "train", lambda trainer, run, skills: run)
    run = hgail.train(env=Neighbours, env_kwargs={"nodes": 700}, method="trpo", exp_dir=tmp_path)
    assert run.variant["batch_size"] == 336
