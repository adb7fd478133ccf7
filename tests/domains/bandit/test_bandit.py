import subprocess
import sys

import gymnasium
import numpy as np
import pytest

import hgail
from hgail.data.space_fit import fit_to_spec
from hgail.domains.bandit.strategies import gittins, gittins_indices, greedy, play, thompson

ENV = "hgail:hgail/Bandit-v0"


@pytest.mark.parametrize("imports", ["gymnasium", "hgail, gymnasium"])
def test_plain_gymnasium_makes_it_in_any_order_of_imports(imports):
    subprocess.run([sys.executable, "-c", f"import {imports}; gymnasium.make({ENV!r})"], check=True)


@pytest.mark.parametrize(("discount", "index"), [(0.9, 0.703), (0.95, 0.762)])
def test_the_gittins_index_of_an_unknown_arm(discount, index):
    assert gittins_indices(discount, 15)[1, 1] == pytest.approx(index, abs=1e-3)


def test_the_strategies_get_their_known_returns_at_horizon_15():
    returns = [
        play(s, 30_000, horizon=15).mean_return for s in (gittins(0.8, 15), greedy, thompson)
    ]
    assert returns == pytest.approx([10.22, 10.18, 9.23], abs=0.07)


def test_the_observation_counts_the_rewards_until_the_horizon():
    env = hgail.make_env(ENV, {"n_arms": 3, "horizon": 60})
    assert env.compiled is not None and env.env_spec.horizon == 60
    env.reset(seed=0)
    steps = [env.step(1) for _ in range(60)]
    wins = sum(step[1] for step in steps)
    assert [step[2] for step in steps] == [False] * 59 + [True] and 0 < wins < 60
    assert steps[-1][0]["arms"].tolist() == [[1, 1], [1 + wins, 61 - wins], [1, 1]]
    assert steps[0][0] in env.observation_space and steps[0][0]["steps_left"] == 59
    assert fit_to_spec(play(greedy, 2, 0, 3, 60), env.env_spec).n_steps == 120


def test_rewards_may_come_from_any_distribution():
    def arguments(rng):
        return {"loc": rng.uniform(10, 20), "scale": 1e-3}

    env = gymnasium.make(ENV, distribution="norm", arguments=arguments, horizon=3)
    env.reset(seed=0)
    first, again, other = (env.step(arm)[1] for arm in (0, 0, 1))
    assert 10 < first < 20 and 0 < abs(again - first) < 0.01 < abs(other - first)


@pytest.mark.parametrize("kwargs", [{"n_arms": 0}, {"horizon": 2.5}, {"distribution": "nrm"}])
def test_bad_arguments_are_refused(kwargs):
    with pytest.raises(hgail.InputError, match=next(iter(kwargs))):
        hgail.make_env(ENV, kwargs)


def test_a_short_run_of_the_flag_file_beats_thompson_sampling(tmp_path, request):
    flags = hgail.parse_args([f"@{request.config.rootpath}/experiments/configs/bandit.args"])
    short = {"n_itr": 25, "batch_size": 3000, "env_kwargs": {"horizon": 15}}
    run = hgail.train(flags, exp_dir=str(tmp_path), quiet=True, **short)
    assert np.mean(hgail.load_results(run.path)["AverageReturn"].tail(3)) > 9.4
