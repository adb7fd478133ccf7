"""Masks, texts and candidates, through training, `collect` and `predict`."""

import json

import numpy as np
import pytest

import hgail
from hgail.cli.main import main
from hgail.data.tree import concatenate
from tests.structured_toys import BestLegal, Largest, Neighbours

SETTINGS = {"batch_size": 256, "n_envs": 32, "quiet": True}


def train(folder, env, **options):
    return hgail.train(env=env, exp_dir=str(folder), **SETTINGS | options)


def test_a_mask_in_info_is_obeyed_in_training_collect_and_predict(tmp_path):
    run = train(tmp_path, BestLegal, method="trpo", n_itr=10)
    demos, agent = hgail.collect(run, 20), hgail.load(run)
    masks = demos.observations["action_mask"]
    best = 3 - masks[:, ::-1].argmax(1)
    assert (demos.actions == best).all() and len(set(best)) > 1
    assert (agent.predict(np.zeros((20, 1)), action_mask=masks)[0] == best).all()
    assert (agent.predict(demos.observations)[0] == best).all()
    with pytest.warns(UserWarning, match="may act illegally"):
        assert (agent.predict(np.zeros((20, 1)))[0] == 3).all()
    with pytest.raises(hgail.InputError, match="no legal action"):
        agent.predict(np.zeros(1), action_mask=[0] * 4)
    with pytest.raises(hgail.RunError, match="no legal action"):
        hgail.evaluate(run, env_kwargs={"n_legal": 0})


def test_a_cloned_pointer_reads_text_and_carries_over_to_more_candidates(tmp_path):
    env = Largest()
    seen = [env.reset(seed=seed)[0] for seed in range(300)]
    rows = hgail.padded(env.observation_space, seen)
    demos = hgail.Demonstrations(rows, list(map(env.best, seen)), np.ones(300, bool))
    agent = hgail.load(
        train(tmp_path, Largest, method="bc", demonstrations=demos, bc_epochs=60, n_itr=0)
    )
    unseen = [Largest(most=20).reset(seed=seed)[0] for seed in range(1000, 1100)]
    actions, _ = agent.predict(unseen)
    assert np.mean(actions == list(map(env.best, unseen))) > 0.9
    by_key = {key: tuple(observation[key] for observation in unseen) for key in unseen[0]}
    assert (agent.predict(by_key)[0] == actions).all()
    assert agent.predict(unseen[0])[0] == actions[0]


def test_random_samples_legal_subsets_on_top_of_any_flags(tmp_path, capsys):
    flags = "--method hrl --latent_dim 2 3 --algo missing.py:Algo --method random --n_itr 0"
    run = hgail.train(hgail.parse_args(flags.split()), env=Neighbours, exp_dir=str(tmp_path))
    capsys.readouterr()
    assert not main(["evaluate", str(run.path), "--n_traj", "400", "--json"])
    scores = json.loads(capsys.readouterr().out)
    assert scores["actions"] == "stochastic"
    assert scores["mean_return"] == pytest.approx(2 / 6, abs=0.05)
    agent, (observation, _) = hgail.load(run), Neighbours().reset(seed=0)
    assert len({tuple(agent.predict(observation)[0]) for _ in range(20)}) > 5


def test_an_environment_that_outgrows_its_capacity_is_padded_further():
    vector = hgail.make_env(Largest, {"most": 40}).vector(1)
    rows = [vector.reset([11])]
    rows += [vector.step(np.zeros(1, np.int32)).observations for _ in range(30)]
    capacities = [row["numbers"]["present"].shape[1] for row in rows]
    assert capacities == sorted(capacities) and capacities[0] < capacities[-1] == 64
    env = Largest(most=40)
    sizes = [len(env.reset(seed=None if i else 11)[0]["numbers"]) for i in range(31)]
    assert concatenate(rows)["numbers"]["present"].sum(1).tolist() == sizes
