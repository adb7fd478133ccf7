"""Every door, with the code that docs/your-own-parts.md shows."""

import re
from pathlib import Path

import numpy as np
import pytest

import hgail
from hgail.data.tree import map_tree
from hgail.runs.checkpoints import Checkpoints
from tests.toys import SMALL, SPEC, Counter

PAGE = Path(__file__).parents[2] / "docs" / "your-own-parts.md"


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    path = tmp_path_factory.mktemp("code") / "parts.py"
    path.write_text(
        "\n".join(re.findall(r"```python\n(# parts\.py\n.*?)```", PAGE.read_text(), re.S))
    )
    return path


def test_a_run_of_users_parts_resumes_exactly_and_loads(parts, tmp_path):
    demos = hgail.Demonstrations(np.eye(3), np.zeros(3), [True, False, False])
    options = SMALL | {
        "env": "Pendulum-v1",
        "demonstrations": demos,
        "bc_epochs": 0,
        "exp_dir": tmp_path,
        "trpo_schedule": "constant",
        "reward_source": f'{parts}:Novelty{{"bins": 4}}',
        "algo": ["trpo", f"{parts}:Reinforce"],
        "scheduler": f"{parts}:AtRandom",
        "encoder": f"{parts}:Fourier",
        "callback": f"{parts}:Best",
    }
    whole, resumed = (
        hgail.train(n_itr=26, **options),
        hgail.resume(hgail.train(n_itr=14, **options), 26),
    )
    numbers = [run.progress.drop(columns=["ItrTime", "Time"]) for run in (whole, resumed)]
    assert numbers[0].equals(numbers[1])
    log = numbers[0]
    assert log["Novelty/visited"].max() == 4
    assert log["reward/Novelty"].iloc[-1] < log["reward/Novelty"].iloc[0] / 2
    assert log["level_1/Loss"].notna().all()
    assert log["best"].iloc[-1] == log.AverageReturn.max()
    assert 0.02 < log["latent_0/switch_rate"].mean() < 0.12
    assert hgail.load(whole).weights["policies"][0]["encoder"].shape == (3, 16)


@pytest.mark.parametrize(
    ("option", "name", "message"),
    [
        ("reward_source", "Missing", "defines no 'Missing'"),
        ("reward_source", 'Novelty{"bin": 4}', "unexpected keyword argument 'bin'"),
        ("reward_source", "Novelty{bins: 4}", "not JSON"),
        ("algo", "Best", "is not a hgail.Algo: it has no env and no policy"),
    ],
)
def test_a_wrong_part_is_refused_before_a_run_is_made(parts, tmp_path, option, name, message):
    with pytest.raises(hgail.InputError, match=message):
        hgail.train(
            env="Pendulum-v1", method="trpo", exp_dir=tmp_path, **{option: f"{parts}:{name}"}
        )
    assert not list(tmp_path.iterdir())


class Unsummed:
    def init(self, rng):
        return None

    def update(self, state, batch, iteration):
        return state, batch.rewards, {"each": batch.rewards}


def test_a_metric_that_is_not_one_number_is_named(tmp_path):
    options = SMALL | {"method": "trpo", "reward_source": Unsummed, "exp_dir": tmp_path}
    with pytest.raises(hgail.RunError, match=r"'Unsummed/each' is of shape \("):
        hgail.train(env="Pendulum-v1", **options)


class Terse(Unsummed):
    def update(self, state, batch, iteration):
        return state, batch.rewards


class Unlogged(Unsummed):
    def update(self, state, batch, iteration):
        return state, batch.rewards, None


class Endless(Unsummed):
    def update(self, state, batch, iteration):
        return state, hgail.Reward(batch.rewards, after_ending=np.inf), {}


class Idle:
    def __init__(self, env, policy):
        self.env, self.policy = env, policy

    def init(self, policy_weights, rng):
        return {"policy": policy_weights}

    def update(self, state, view):
        return state


class Bare(Idle):
    def init(self, policy_weights, rng):
        return policy_weights


class Clockless:
    k = 1

    def init(self, n):
        return None

    def step(self, state, observations, starts, key):
        return state, starts


class Wide(Clockless):
    def step(self, state, observations, starts, key):
        return state, observations[:, :1] > 0, None


class Oversized:
    size = 5

    def __init__(self, space):
        self.init = lambda rng: None

    def __call__(self, weights, observations):
        return observations


@pytest.mark.parametrize(
    ("option", "part", "message"),
    [
        ("reward_source", Terse, r"'Terse' returned 2 values, .* \(state, rewards, metrics\)"),
        ("reward_source", Unlogged, "'Unlogged' returned None as its metrics"),
        ("reward_source", Endless, "'Endless' must give one finite number"),
        ("algo", Idle, r"Idle of level 0 returned one dict, .* \(state, metrics\)"),
        ("algo", Bare, 'Bare of level 0 .* under "policy"'),
        ("scheduler", Clockless, "Clockless returned 2 values"),
        ("scheduler", Wide, r"Wide returned bool of shape \(4, 1\)"),
        ("encoder", Oversized, r"Oversized returned features of shape \(3,\) .* size is 5"),
    ],
)
def test_a_part_that_returns_the_wrong_thing_is_named(tmp_path, option, part, message):
    options = SMALL | {"method": "hrl" if option == "scheduler" else "trpo", option: part}
    with pytest.raises(hgail.RunError, match=message):
        hgail.train(env="Pendulum-v1", exp_dir=tmp_path, **options)


class Diverging(Idle):
    def update(self, state, view):
        return map_tree(lambda weights: weights * np.nan, state), {}


def test_weights_that_are_not_finite_stop_the_run_and_reach_no_checkpoint(tmp_path):
    options = SMALL | {"method": "trpo", "algo": Diverging, "n_itr": 1, "exp_name": "run"}
    with pytest.raises(hgail.RunError, match=r"Diverging of level 0 .* not finite"):
        hgail.train(env="Pendulum-v1", exp_dir=tmp_path, **options)
    assert Checkpoints(tmp_path / "run").iterations == [0]


class Boastful(Idle):
    def update(self, state, view):
        return state, {"AverageReturn": 1e6}


class Numbered(Counter):
    def summarize(self, info):
        return {"Iteration": 0}


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ("Pendulum-v1", "algo reports 'AverageReturn'"),
        (Numbered, "environment reports 'Iteration'"),
    ],
)
def test_no_metric_takes_the_place_of_the_logs_own_columns(tmp_path, env, message):
    options = SMALL | {"method": "trpo", "algo": Boastful, "n_itr": 1, "exp_dir": tmp_path}
    with pytest.raises(hgail.RunError, match=message):
        hgail.train(env=env, max_path_length=5, **options)


class Misshapen:
    spec = SPEC

    def __init__(self, width=1, **wrong):
        self.width, self.wrong = width, wrong

    def reset(self, key, n):
        return np.zeros((n, self.width), np.float32)

    def observe(self, state):
        return state

    def step(self, state, action, key):
        outcome = hgail.Outcome(state, action[:, 0], terminated=False)
        return outcome._replace(**dict.fromkeys(self.wrong, action))


class Plain(Misshapen):
    def step(self, state, action, key):
        return state, action[:, 0], False


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (Misshapen(width=2), r"observe of Misshapen gave the shape \(4, 2\)"),
        (Misshapen(reward=True), r"reward of shape \(4, 1\), but must return \(4,\)"),
        (Misshapen(terminated=True), r"terminated of shape \(4, 1\)"),
        (Plain(), "must return hgail.Outcome"),
    ],
)
def test_a_compiled_environment_that_returns_the_wrong_thing_is_named(tmp_path, env, message):
    with pytest.raises(hgail.InputError, match=message):
        hgail.train(env=env, method="trpo", exp_dir=tmp_path, **SMALL)


def test_an_attribute_that_is_merely_named_demonstrations_leaves_the_method_alone(tmp_path):
    env = Counter()
    env.demonstrations = np.zeros(3)
    assert hgail.train(env=env, n_itr=0, exp_dir=tmp_path, **SMALL).options.method == "hrl"
