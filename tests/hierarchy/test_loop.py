import numpy as np
import pytest

import hgail
from hgail.core.backend import tf
from hgail.core.program import Program, to_numpy
from hgail.data.tree import leaves
from hgail.hierarchy.state import weights_of
from hgail.runs.checkpoints import Checkpoints
from tests.toys import SMALL

ANGLES = np.linspace(0, 6, 200)
DEMOS = hgail.Demonstrations(
    np.stack([np.cos(ANGLES), np.sin(ANGLES), 0 * ANGLES], 1), np.sin(ANGLES), ANGLES == 0
)
OPTIONS = SMALL | {"env": "Pendulum-v1", "demonstrations": DEMOS, "bc_epochs": 0, "n_itr": 4}
FLAGS = [
    "--env",
    "Pendulum-v1",
    "--method",
    "hgail",
    "--policy_hidden",
    "8",
    "--baseline_hidden",
    "8",
]


def train(folder, **options):
    return hgail.train(exp_dir=folder, checkpoint_every=0, keep_checkpoints=9, **OPTIONS | options)


def policies(run, itr="latest"):
    return weights_of(Checkpoints(run.path).read(itr))["policies"]


def same(a, b):
    return all(map(np.array_equal, leaves(a), leaves(b), strict=True))


def by_hand(writer=None):
    args = hgail.parse_args([*FLAGS, "--bc_epochs", "0"])
    return hgail.build_hierarchy(args, hgail.make_env(args), writer)


class Spy:
    """Stands in for an algo, and notes what it is shown."""

    def __init__(self, algo, seen):
        self.algo, self.env, self.policy, self.init, self.seen = (
            algo,
            algo.env,
            algo.policy,
            algo.init,
            seen,
        )

    def update(self, state, view):
        self.seen.append((self, to_numpy(view)))
        return self.algo.update(state, view)


def test_each_level_trains_only_inside_its_window(tmp_path):
    run = train(tmp_path, start_itr=[0, 2], end_itr=[3, 4])
    moved = [
        [not same(a, b) for a, b in zip(policies(run, i), policies(run, i + 1), strict=True)]
        for i in range(4)
    ]
    assert moved == [[True, False], [True, False], [True, True], [False, True]]
    assert run.progress["level_1/MeanKL"].isna().tolist() == [True, True, False, False]


def test_the_same_seed_gives_the_same_numbers_and_nothing_recompiles(tmp_path):
    first = train(tmp_path, n_itr=1)
    compiled = Program.made
    runs = [train(tmp_path, seed=seed, n_itr=30, trpo_step_size=0.02) for seed in (1, 1, 2)]
    assert Program.made == compiled
    numbers = [run.progress.drop(columns=["ItrTime", "Time"]) for run in runs]
    assert numbers[0].equals(numbers[1])
    assert not numbers[0].equals(numbers[2])
    assert len({first, *runs}) == 4


def test_levels_train_lowest_first_and_none_alters_what_another_reads(tmp_path):
    def upper_views(lower_terms):
        levels, seen = by_hand(), []
        levels[0].reward_handler.terms = lower_terms
        for level in levels:
            level.algo = Spy(level.algo, seen)
        train(tmp_path, levels=levels, n_itr=1)
        assert [spy for spy, _ in seen] == [level.algo for level in levels]
        return seen[1][1]

    plain = {"critic": hgail.Term(), "recognition": hgail.Term()}
    assert same(upper_views(plain), upper_views(plain | {"critic": hgail.Term(-50.0)}))


def test_imitation_is_blind_to_the_environments_reward_unless_it_is_mixed_in(tmp_path):
    from hgail.envs.compiled.classic import Pendulum

    @hgail.part
    class Perverse(Pendulum):
        def step(self, state, action, key):
            outcome = super().step(state, action, key)
            return outcome._replace(reward=-outcome.reward)

    task = Perverse()
    plain, perverse = train(tmp_path, n_itr=13), train(tmp_path, env=task, n_itr=13)
    assert plain.progress.AverageReturn[12] == pytest.approx(-perverse.progress.AverageReturn[12])
    assert same(policies(plain), policies(perverse))
    assert not same(policies(plain), policies(train(tmp_path, env_reward_scale=1, n_itr=13)))


def test_the_update_sees_observations_as_the_rollout_did(tmp_path):
    """So the KL before a step is 0. The normaliser moves afterwards, and stops with a level."""
    args = hgail.parse_args([*FLAGS, "--method", "trpo", "--end_itr", "3", "--init_log_std", "-7"])
    (level,), seen = hgail.build_hierarchy(args, hgail.make_env(args)), []
    level.algo = Spy(level.algo, seen)
    run = train(tmp_path, levels=[level], demonstrations=None)
    states = [Checkpoints(run.path).read(itr) for itr in range(5)]
    for (spy, view), state in zip(seen, states, strict=False):
        replayed = spy.policy.replay(state["levels"][0]["algo"]["policy"], view.context)
        np.testing.assert_allclose(replayed.mean, view.actions.reshape(-1, 1), atol=0.01)
    assert [int(state["normalizer"]["count"]) for state in states] == [0, 64, 128, 128, 128]


def test_the_warm_up_leaves_the_policies_alone(tmp_path):
    run = train(tmp_path, warmup_itr=2)
    assert same(policies(run, 0), policies(run, 2))
    assert not same(policies(run, 2), policies(run, 3))


def test_a_writer_gets_each_levels_metrics(tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    run = train(tmp_path, levels=by_hand(tf.summary.create_file_writer(str(tmp_path / "own"))))
    assert {"MeanKL", "level_1/MeanKL"} <= set(
        EventAccumulator(str(tmp_path / "own")).Reload().Tags()["tensors"]
    )
    logged = EventAccumulator(str(run.path / "tensorboard")).Reload().Scalars("level_1/Entropy")
    np.testing.assert_allclose([event.value for event in logged], run.progress["level_1/Entropy"])


def test_policies_altered_by_hand_are_never_replaced_by_defaults(tmp_path):
    levels = by_hand()
    levels[1].algo.step_size = 0.5
    run = train(tmp_path, levels=levels)
    assert run.progress["level_1/MeanKL"][0] > 0.02
    hgail.load(run)
    with pytest.raises(hgail.InputError, match="built by hand"):
        hgail.resume(run, 6)

    levels[1].algo.policy.scheduler = hgail.ConstantIntervalScheduler(12)
    run = train(tmp_path, levels=levels, n_itr=0)
    with pytest.raises(hgail.InputError, match="built by hand"):
        hgail.load(run)
    assert hgail.load(run, levels=levels).stack.samplers[0].scheduler.k == 12


def test_levels_that_do_not_meet_are_refused(tmp_path):
    with pytest.raises(hgail.InputError, match="latent sampler of level 0"):
        train(tmp_path, levels=[by_hand()[0], by_hand()[1]])
    with pytest.raises(hgail.InputError, match="has no level"):
        train(tmp_path, levels=by_hand()[:1])
    assert not list(tmp_path.iterdir())


def test_options_that_cannot_reach_given_levels_are_not_dropped_in_silence(tmp_path, recwarn):
    args = hgail.parse_args([*FLAGS, "--method", "trpo", "--quiet"])
    options = {"exp_dir": tmp_path, "n_itr": 0}
    levels = hgail.build_hierarchy(args, hgail.make_env(args))
    recwarn.clear()
    hgail.train(levels=levels, seed=3, **options)
    assert not [warning for warning in recwarn if "levels" in str(warning.message)]
    with pytest.warns(match=r"built with discount 0.99 \(not 0.5\)"):
        hgail.train(levels=levels, discount=0.5, **options)
    levels = hgail.build_hierarchy(args, hgail.make_env(args, {"g": 2.0}))
    with pytest.warns(match="not the environment that the levels were built with"):
        hgail.train(levels=levels, **options)
