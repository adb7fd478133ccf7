import subprocess
import sys

import numpy as np
import pytest
from gymnasium import spaces

import hgail
from hgail.cli.main import main
from hgail.core.backend import tf
from hgail.data.tree import leaves, map_tree
from hgail.runs.checkpoints import Checkpoints
from tests.runs.tiny_runs import TINY
from tests.structured_toys import Neighbours
from tests.toys import Counter

NESTED = """
import gymnasium, numpy as np
from gymnasium import spaces

class Nested(gymnasium.Env):
    observation_space = spaces.Dict(place=spaces.Box(-9, 9, (2,)), door=spaces.Discrete(3, start=1))
    action_space = spaces.Tuple([spaces.Box(-0.5, 2, (2,)), spaces.Discrete(4, start=-1)])

    def reset(self, seed=None, options=None):
        return {"place": np.zeros(2, "f"), "door": 1}, {}

    def step(self, action):
        return self.reset()[0], 0.0, False, False, {}
"""

WITHOUT_HGAIL = """
import sys
sys.modules["hgail"] = None
import numpy as np, tensorflow as tf

model, given, found = tf.saved_model.load(sys.argv[1]), np.load(sys.argv[2]), {}
serve = model.signatures["serving_default"]
for n in (1, 5):
    state, rows = model.initial_state(n), []
    for t, starts in enumerate(given["starts"][:, :n]):
        seen = {name: given[name][t, :n] for name in ("place", "door")}
        flat = {f"observation_{k}": x for k, x in seen.items()} | {"episode_start": starts}
        flat |= {f"state_{k}": x for k, x in state.items()}
        served = serve(**{name: tf.constant(x) for name, x in flat.items()})
        (push, key), state = model.predict(seen, state, starts)
        assert np.array_equal(served["action_0"], push)
        rows.append(np.c_[push, key, state["latents_0"]])
    found[f"rows_{n}"] = rows
alike = {name: np.repeat(x[:1], 5, 0) for name, x in seen.items()}
found["drawn"] = [model.sample(alike, state, [True] * 5, seed)[0][0] for seed in (1, 1, 2)]
np.savez(sys.argv[3], **found)
"""


def test_the_saved_model_acts_as_predict_does_without_hgail(tmp_path):
    (tmp_path / "nested.py").write_text(NESTED)
    options = {"env": f"{tmp_path}/nested.py:Nested", "method": "hrl", "n_itr": 0}
    options |= {"memory_size": 4, "scheduler_k": 3, "exp_dir": tmp_path, "quiet": True}
    run = hgail.train(**TINY | options)
    # New policies do nearly the same everywhere, and a new normaliser does nothing.
    rng, checkpoints = np.random.default_rng(0), Checkpoints(run.path)
    state = checkpoints.read()
    for level in state["levels"]:
        policy = level["algo"]["policy"]
        for name in ("layers", "gru", "head"):
            policy[name] = map_tree(
                lambda x: x + rng.uniform(-0.4, 0.4, x.shape).astype("f"), policy[name]
            )
    for array in leaves(state["normalizer"]["observation"]):
        array += 0.5
    checkpoints.write(state, keep=1)

    given = {
        "place": rng.normal(0, 2, (12, 5, 2)).astype("f"),
        "door": rng.integers(1, 4, (12, 5), np.int32),
        "starts": np.r_[np.ones((1, 5), bool), rng.random((11, 5)) < 0.15],
    }
    np.savez(tmp_path / "given.npz", **given)
    assert main(["export", str(run), "--out", str(tmp_path / "model")]) == 0
    paths = [tmp_path / name for name in ("model", "given.npz", "found.npz")]
    subprocess.run([sys.executable, "-c", WITHOUT_HGAIL, *paths], check=True, cwd=tmp_path)

    agent, memory, expected = hgail.load(run), None, []
    for place, door, starts in zip(*given.values(), strict=True):
        (push, key), memory = agent.predict({"place": place, "door": door}, memory, starts)
        expected.append(np.c_[push, key, memory.latents[0]])
    expected, found = np.array(expected), np.load(tmp_path / "found.npz")
    assert all(np.ptp(column) > 0 for column in expected.T)
    np.testing.assert_allclose(found["rows_5"], expected, atol=1e-5)
    np.testing.assert_allclose(found["rows_1"], expected[:, :1], atol=1e-5)
    first, same_seed, other_seed = found["drawn"]
    assert (first == same_seed).all() and (first != other_seed).any() and np.ptp(first, 0).any()


def test_a_policy_with_no_state_exports_and_nothing_is_replaced_unasked(tmp_path):
    run = hgail.train(**TINY | {"exp_dir": tmp_path, "quiet": True})
    out = hgail.export(run, tmp_path / "model", checkpoint="warm_start")
    with pytest.raises(hgail.InputError, match="--overwrite"):
        hgail.export(run, out)
    with pytest.raises(hgail.InputError, match="not a SavedModel"):
        hgail.export(run, run, overwrite=True)
    with pytest.raises(hgail.InputError, match="no latent"):
        hgail.export(run, tmp_path / "other", latent=1)
    model = tf.saved_model.load(str(hgail.export(run, out, overwrite=True)))
    seen = np.random.default_rng(0).normal(size=(3, 3))
    action, _ = model.predict(seen, model.initial_state(3), [True] * 3)
    np.testing.assert_allclose(action, hgail.load(run).predict(seen)[0], atol=1e-6)


def test_graphs_of_any_size_up_to_the_capacity_are_taken(tmp_path):
    run = hgail.train(env=Neighbours, method="trpo", n_itr=0, exp_dir=tmp_path, quiet=True)
    agent, graphs = hgail.load(run), [Neighbours().reset(seed=seed)[0] for seed in range(4)]
    rows = hgail.padded(agent.observation_space, graphs)
    model = tf.saved_model.load(str(hgail.export(run, tmp_path / "model", capacity=40)))
    action, _ = model.predict(rows, {}, [True] * 4)
    np.testing.assert_array_equal(action, agent.predict(graphs)[0])
    too_many = map_tree(lambda x: np.repeat(x, 6, axis=1), rows)
    with pytest.raises(tf.errors.InvalidArgumentError, match="--capacity"):
        model.predict(too_many, {}, [True] * 4)


def test_actions_stay_inside_bounds_that_float32_does_not_hold(tmp_path):
    def narrow():
        env = Counter()
        env.action_space = spaces.Box(-0.1, 0.1, (1,), np.float64)
        return env

    options = {"method": "trpo", "n_itr": 0, "init_log_std": 1, "quiet": True}
    run, seen = hgail.train(env=narrow, exp_dir=tmp_path, **options), np.zeros((50, 1), "f")
    model = tf.saved_model.load(str(hgail.export(run, tmp_path / "model")))
    assert np.abs(hgail.load(run).predict(seen, deterministic=False)[0]).max() == 0.1
    assert np.abs(model.sample(seen, {}, [True] * 50, 0)[0]).max() == 0.1
