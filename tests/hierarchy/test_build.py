import pytest
from gymnasium import spaces

import hgail
from hgail.options.resolution import resolve


def levels_for(*flags):
    args = hgail.parse_args(["--env", "Pendulum-v1", "--expert_filepath", "unread.npz", *flags])
    return hgail.build_hierarchy(args, hgail.make_env(args))


def test_each_level_takes_the_sampler_above_it_and_has_parts_of_its_own():
    levels = levels_for("--scheduler_k", "5", "20", "--latent_dim", "3", "6", "2", "--env_H", "100")
    assert [level.depth for level in levels] == [0, 1, 2]
    low, middle, top = (level.algo.policy for level in levels)
    assert low.latent_sampler is middle
    assert middle.latent_sampler is top
    assert isinstance(top, hgail.CategoricalLatentSampler)
    assert isinstance(top.latent_sampler, hgail.UniformlyRandomLatentSampler)
    assert [p.scheduler.k for p in (middle, top, top.latent_sampler)] == [5, 20, 100]
    assert [level.algo.env.action_space for level in levels[1:]] == [
        spaces.Discrete(3),
        spaces.Discrete(6),
    ]
    assert levels[2].algo.env.observation_space == levels[0].algo.env.observation_space
    assert len({id(part) for lv in levels for part in (lv.algo.baseline, lv.reward_handler)}) == 6


@pytest.mark.parametrize(
    ("method", "depth", "rewards"),
    [
        ("trpo", 1, {"environment"}),
        ("bc", 1, set()),
        ("gail", 1, {"critic"}),
        ("infogail", 1, {"critic", "recognition"}),
        ("hgail", 2, {"critic", "recognition"}),
    ],
)
def test_the_environments_reward_reaches_no_imitation_method(method, depth, rewards):
    levels = levels_for("--method", method)
    assert [set(level.reward_handler.terms) for level in levels] == [rewards] * depth


def test_a_style_that_lasts_the_episode_has_no_clock():
    (level,) = levels_for("--method", "infogail", "--env_H", "200")
    assert level.algo.policy.latent_sampler.scheduler.k is None


def test_options_assigned_to_after_parsing_are_checked_and_used():
    args = hgail.parse_args(["--env", "Pendulum-v1", "--method", "hgail", "--latent_dim", "3"])
    args.scheduler_k = [4, 8]
    assert len(hgail.build_hierarchy(args, hgail.make_env(args))) == 3
    args.latent_dim = 0
    with pytest.raises(hgail.InputError, match="--latent_dim must be at least 1"):
        hgail.build_hierarchy(args, hgail.make_env(args))


def test_the_critic_as_a_reward_source_keeps_its_flags():
    flags = "--critic_scale", "0", "--critic_steps", "3", "--reward_source", 'critic{"loss": "x"}'
    handler = levels_for(*flags)[0].reward_handler
    critic = handler.sources["critic_2"]
    assert "critic" not in handler.terms and (critic.steps, critic.loss) == (3, "x")


class OwnAlgo:
    def __init__(self, env, policy, step_size=3e-4):
        self.env, self.policy, self.step_size = env, policy, step_size

    def init(self, policy_weights, rng): ...

    def update(self, state, view): ...


class OldAlgo(OwnAlgo):
    wants_episodes = True


@hgail.part
class Cautious(hgail.TRPO):
    step_size: float = 0.001


def algos_of(**given):
    levels = hgail.build_hierarchy(resolve({"method": "hrl", **given}), "Pendulum-v1")
    return [level.algo for level in levels]


def test_a_users_algo_keeps_its_defaults_and_gets_the_flags_that_were_given():
    own, cautious = algos_of(algo=[OwnAlgo, Cautious], cg_damping=0.5)
    assert (own.step_size, cautious.step_size, cautious.cg_damping) == (3e-4, 0.001, 0.5)
    assert [algo.step_size for algo in algos_of(algo=[OwnAlgo, Cautious], trpo_step_size=0.2)] == [
        0.2
    ] * 2


def test_an_algo_that_does_not_declare_its_view_is_told_how_to():
    with pytest.raises(hgail.InputError, match='Declare view = "episodes"'):
        algos_of(algo=OldAlgo)


@pytest.mark.parametrize(("divisor", "steps"), [(4, (10, 5)), (1, (40, 10))])
def test_an_upper_level_takes_fewer_steps_unless_that_is_turned_off(divisor, steps):
    lower, upper = algos_of(upper_step_divisor=divisor)
    assert (lower.baseline.steps, lower.cg_iterations) == (40, 10)
    assert (upper.baseline.steps, upper.cg_iterations) == steps
