import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import hgail
from hgail.algos.dqn import best_value, huber, value_of
from hgail.algos.transitions import transitions
from hgail.core.backend import tf
from hgail.core.distributions import IMPOSSIBLE, Categorical, Product
from hgail.core.random import make_key
from hgail.policies.context import Context
from hgail.policies.greedy import EpsilonGreedy
from hgail.runs.checkpoints import Checkpoints
from tests.runs.tiny_runs import assert_same_numbers, numbers, sabotage
from tests.toys import Recall, column, in_graph

SMALL = {"method": "dqn", "batch_size": 64, "n_envs": 4, "policy_hidden": [16], "quiet": True}
SMALL |= {"dqn_steps": 32, "dqn_learning_rate": 0.01}
POLE = SMALL | {"env": "CartPole-v1", "n_itr": 4, "dqn_replay": 150, "checkpoint_every": 1e6}


class Patience(gymnasium.Env):
    """Quitting pays 1,000, and waiting three times pays 16,000. Action 2 is never legal."""

    observation_space = spaces.Dict(
        waited=spaces.Box(0, 3, (1,)), action_mask=spaces.MultiBinary(3)
    )
    action_space = spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        self.waited = 0
        return self.observe(), {}

    def step(self, action):
        assert action != 2
        self.waited += action
        reward = 1000 * (not action) + 16_000 * (self.waited == 3)
        return self.observe(), reward, bool(reward), False, {}

    def observe(self):
        return {"waited": np.float32([self.waited]), "action_mask": np.int8([1, 1, 0])}


class Gamble(gymnasium.Env):
    """Action 1 wins 1 or, a little more often, loses 1. Action 0 gives 0, which is better."""

    observation_space, action_space = spaces.Box(0, 1, (1,)), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(1, np.float32), {}

    def step(self, action):
        reward = action * (1 if self.np_random.random() < 0.45 else -1)
        return np.zeros(1, np.float32), reward, True, False, {}


def test_an_action_is_worth_the_mean_of_its_choices():
    verbs = Categorical(np.float32([[1, 3], [0, 0]]))
    objects = Categorical(np.float32([[[2, IMPOSSIBLE], [4, 7]], [[IMPOSSIBLE] * 2, [1, 1]]]))
    values, actions = Product((verbs, objects)), (np.int32([0, 0]), np.int32([[0, 1], [0, 0]]))
    taken, (best, can_act) = in_graph(lambda: (value_of(values, actions), best_value(values)))
    assert (taken[0], best[0]) == pytest.approx((10 / 3, 4))
    assert can_act.tolist() == [True, False]


def test_the_huber_loss():
    assert in_graph(lambda: huber(tf.constant([0.5, -3.0]))).tolist() == [0.125, 2.5]


def test_lookahead_stops_at_an_ending_at_a_time_limit_and_at_the_edge():
    def context(first):
        return Context(column(range(first, first + 6)), column([0] * 6, bool))

    view = hgail.View(
        context(0),
        actions=column([0] * 6, int),
        valid=column([1, 1, 1, 1, 1, 0], bool),
        rewards=column([1, 2, 4, 8, 16, 0]),
        discounts=column([0.5, 0.5, 0, 0.5, 0.25, 0]),
        next_context=context(1),
        continues=column([1, 1, 0, 0, 0, 0], bool),
        expert=None,
        key=None,
    )
    rows = transitions(view, 2)
    assert rows["rewards"].tolist() == [2, 4, 4, 8, 16]
    assert rows["discounts"].tolist() == [0.25, 0, 0, 0.5, 0.25]
    assert rows["next_context"]["observations"].tolist() == [2, 3, 3, 4, 5]


def test_exploring_is_uniform_over_the_legal_actions_with_one_coin_for_all_choices():
    values = Categorical(
        np.tile(np.float32([[9, 0, IMPOSSIBLE], [0, 9, IMPOSSIBLE]]), (8000, 1, 1))
    )
    drawn = in_graph(lambda: EpsilonGreedy(values, 0.4).sample(tf.constant(make_key(0))))
    shares = np.bincount(3 * drawn[:, 0] + drawn[:, 1], minlength=9) / 8000
    np.testing.assert_allclose(shares, [0.1, 0.7, 0, 0.1, 0.1, 0, 0, 0, 0], atol=0.015)


def test_it_learns_the_true_values_at_any_scale_and_under_a_mask(tmp_path):
    settings = {"discount": 0.5, "dqn_lookahead": 1, "dqn_epsilon": 0.4, "n_itr": 20}
    run = hgail.train(env=Patience, exp_dir=tmp_path, **SMALL | settings)
    agent = hgail.load(run)
    (policy,), (weights,) = agent.stack.policies, agent.weights["policies"]
    units = agent.weights["normalizer"]["observation"]["waited"]
    waited = (np.float32([[0], [1], [2]]) - units["mean"]) / units["std"]
    context = Context(
        {"waited": waited, "action_mask": np.int32([[1, 1, 0]] * 3)}, np.ones(3, bool)
    )
    logits = in_graph(lambda: policy.step(weights, context)[0].values.logits)
    values = weights["greedy"]["mean"] + weights["greedy"]["std"] * logits[:, :2]
    np.testing.assert_allclose(values, [[1000, 4000], [1000, 8000], [1000, 16_000]], atol=400)
    assert numbers(run)["Epsilon"].iloc[[3, -1]].tolist() == pytest.approx([0.5, 0.4])


def test_by_default_it_does_not_overvalue_a_gamble(tmp_path):
    run = hgail.train(env=Gamble, exp_dir=tmp_path, n_itr=40, dqn_epsilon=1, **SMALL)
    assert hgail.load(run).predict(np.zeros(1))[0] == 0


def test_a_recurrent_policy_learns_to_remember(tmp_path):
    run = hgail.train(env=Recall, exp_dir=tmp_path, memory_size=8, n_itr=20, **SMALL)
    assert numbers(run)["AverageReturn"].tail(5).mean() > 0.9  # Forgetting earns 0.5.


def test_a_resumed_run_has_its_replay_and_its_counts(tmp_path):
    def train(name, act):
        settings = {"callback": sabotage(tmp_path, act, once=tmp_path / name)}
        settings |= {"reward_source": ["episodic", "cumulative"], "exp_name": f"run_{name}"}
        return hgail.train(exp_dir=tmp_path, **POLE | settings)

    with pytest.raises(KeyboardInterrupt):
        train("cut", "SIGINT")
    assert Checkpoints(tmp_path / "run_cut").iterations == [0, 3]
    hgail.resume(tmp_path / "run_cut")
    assert_same_numbers(tmp_path / "run_cut", train("whole", "nothing"))
    assert numbers(tmp_path / "run_cut")["ReplayRows"].tolist() == [64, 128, 150, 150]


def test_another_run_takes_up_its_values_unless_it_learns_by_trpo(tmp_path):
    source = hgail.train(exp_dir=tmp_path, **POLE)
    for method, stays_greedy in {"dqn": True, "trpo": False}.items():
        settings = {"method": method, "init_from": str(source), "n_itr": 0}
        (weights,) = hgail.load(hgail.train(exp_dir=tmp_path, **POLE | settings)).weights[
            "policies"
        ]
        assert ("greedy" in weights) == stays_greedy
        np.testing.assert_equal(weights["head"], hgail.load(source).weights["policies"][0]["head"])


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ("--env Pendulum-v1 --method dqn", "continuous"),
        ("--env Pendulum-v1 --algo trpo dqn --latent_type gaussian", "continuous"),
        ("--env CartPole-v1 --method dqn --dqn_replay 1000000000", "--dqn_replay"),
    ],
)
def test_what_it_cannot_learn_is_refused(flags, complaint):
    args = hgail.parse_args(flags.split())
    with pytest.raises(hgail.InputError, match=complaint):
        hgail.build_hierarchy(args, hgail.make_env(args))
