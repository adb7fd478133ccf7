import sys

import gymnasium
import numpy as np
import pytest

import hgail
from hgail.domains.milp.environment import MILP
from hgail.domains.milp.graph import FEATURES
from hgail.domains.milp.neighbourhoods import KINDS
from hgail.errors import InputError

SMALL = {"rows": 20, "columns": 40, "density": 0.1, "k": 6}


def episode(env, seed, heuristic="lp_sampled"):
    observations, rewards, ended = [env.reset(seed=seed)[0]], [], False
    while not ended:
        observation, reward, ended, _, info = env.step(env.suggestion(heuristic))
        observations.append(observation), rewards.append(reward)
    return observations, rewards, info


def feature(observation, name):
    return observation["graph"].nodes[:, FEATURES.index(name)].tolist()


def test_the_graph_of_a_small_program(saved, mixed):
    env = hgail.make_env("hgail/MILP-v0", {"data": saved(mixed)})
    observation, _ = env.reset(seed=0)
    assert observation["action_mask"].tolist() == [1, 1, 0, 0, 0, 0]
    assert feature(observation, "is_variable") == [1, 1, 1, 0, 0, 0]
    assert feature(observation, "is_constraint") == [0, 0, 0, 1, 1, 0]
    assert feature(observation, "is_objective") == [0, 0, 0, 0, 0, 1]
    matrix = np.zeros((6, 6))
    matrix[*observation["graph"].edge_links.T] = observation["graph"].edges[:, 0]
    assert matrix[:3, 3:].T.tolist() == [[-0.5, -1, -0.5], [1, -1, 0], [-0.75, -1, -0.25]]


def test_a_maximisation_with_general_integers_and_a_continuous_variable(saved, mixed):
    env = MILP(data=saved(mixed), moves=2, render_mode="ansi")
    observations, rewards, info = episode(env, 0)
    assert all(observation in env.observation_space for observation in observations)
    assert (rewards, info["objective"], info["solution"].tolist()) == ([0, 0], 27.5, [4, 2, 0.5])
    assert env.render().endswith("move 2: objective 27.5, gap 0.0000\nx = 4\ny = 2\nz = 0.5")


def test_an_optimum_of_zero_is_reached_one_variable_at_a_time(saved):
    text = "Minimize\n a + b + c\nSubject To\n a + b + c <= 20\nBounds\n a <= 5\n b <= 5\n c <= 5\n"
    env = MILP(data=saved(text + "General\n a b c\nEnd\n"), k=1)
    played = [episode(env, seed, "lp_top") for seed in range(8)]
    assert {(info["primal_gap"], info["objective"]) for _, _, info in played} == {(0, 0)}
    assert [-1, -1, 0] in [rewards for _, rewards, _ in played]


def test_the_reward_is_minus_the_gap_and_the_optimum_is_never_observed():
    exact, _, info = played = episode(MILP(), 1)
    bounded, rewards, _ = episode(MILP(optimum_seconds=0), 1)
    np.testing.assert_equal(exact, bounded)
    assert np.all(np.diff(played[1]) >= 0) and played[1][-1] == -info["primal_gap"]
    assert np.all(np.less(rewards, played[1]))  # A gap from the bound is never too small.


def test_an_optimum_that_is_not_proved_in_time_gives_way_to_a_bound(saved, mixed):
    env = MILP(data=saved(mixed), optimum_seconds=1e-9)
    with pytest.warns(UserWarning, match="did not prove an optimum"):
        info = episode(env, 0)[2]
    assert info["primal_gap"] == pytest.approx((28 - 27.5) / 28)  # The relaxation has y = 2.25.


def test_what_the_mask_rules_out_frees_nothing():
    env = MILP(**SMALL)
    env.reset(seed=0)
    start = env.search.solution
    observation = env.step([-1, 40, 45, 10**6, 3, 3])[0]
    assert np.flatnonzero(feature(observation, "just_freed")).tolist() == [3]
    assert set(np.flatnonzero(env.search.solution != start)) <= {3}


def test_a_seed_fixes_the_instances_whatever_is_done_and_splits_share_none():
    def costs(heuristic, **kwargs):
        env = MILP(**SMALL, **kwargs)
        episode(env, 0, heuristic)
        return {tuple(feature(env.reset()[0], "cost")) for _ in range(12)}

    assert costs("random") == costs("lp_top", kinds=True)
    train, test = (costs("random", split=split, n_instances=3) for split in ("train", "test"))
    assert len(train) == len(test) == 3 and not train & test


def test_the_relaxation_guides_far_better_than_chance():
    gaps = {
        name: np.mean([episode(MILP(follow=name), s, "random")[2]["primal_gap"] for s in range(8)])
        for name in ("random", "lp_sampled")
    }
    assert gaps["random"] == pytest.approx(0.69, abs=0.06) and gaps["lp_sampled"] < 0.08


def test_the_kinds_of_neighbourhood():
    env = MILP(**SMALL | {"k": 2}, kinds=True)
    env.reset(seed=0)
    observation = env.step([4, 5])[0]
    kinds = dict(zip(KINDS, map(np.flatnonzero, observation["kinds"].T), strict=True))
    pulls = np.add(feature(observation, "pulled_up"), feature(observation, "pulled_down"))
    assert kinds["any"].tolist() == list(range(40))
    assert kinds["differing"].tolist() == np.flatnonzero(pulls).tolist()
    assert set(kinds["any"]) - set(kinds["untried"]) == {4, 5}
    program, members = env.search.program, kinds["connected"]
    rows = [set(program.rows[program.columns == j]) for j in members]
    assert len(members) <= 6 and all(sum(bool(a & b) for b in rows) > 1 for a in rows)


@pytest.mark.parametrize(
    "kwargs",
    [
        *({"k": 0}, {"moves": 1.5}, {"density": "0.1"}, {"split": "dev"}, {"follow": "best"}),
        *({"rows": 10**4, "columns": 10**4}, {"data": "no such folder"}, {"n_instances": 0}),
    ],
)
def test_bad_arguments_are_refused(kwargs):
    with pytest.raises(InputError):
        gymnasium.make("hgail:hgail/MILP-v0", **kwargs)


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "highspy", None)
    with pytest.raises(InputError, match=r'pip install "\.\[milp\]"'):
        hgail.make_env("hgail/MILP-v0")
