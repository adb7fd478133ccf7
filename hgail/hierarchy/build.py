"""`build_hierarchy`: from options to levels."""

from dataclasses import replace
from typing import Any

from hgail.core.kernel import forget_traces
from hgail.data.demonstrations import Demonstrations
from hgail.data.spec import EnvSpec
from hgail.envs.environment import Environment, make_env
from hgail.envs.goal import without_unseen_goals
from hgail.envs.spec_wrapper import SpecWrapperEnv
from hgail.hierarchy import parts
from hgail.hierarchy.level import Level
from hgail.options.options import Options
from hgail.options.resolution import refreshed
from hgail.policies.latents import latent_space


def build_hierarchy(
    args: Options, env: Any, writer: Any = None, demonstrations: Demonstrations | None = None
) -> list[Level]:
    """The levels that `args` describe, lowest first.

    They are built from the top down, because each policy takes the latent sampler above it.
    `env` is anything that `make_env` takes, or an `EnvSpec`. `writer` is a `tf.summary` writer.
    `demonstrations` are for the policies and algos that are made from them.
    """
    forget_traces()  # Each run, evaluation and agent starts here, and must run the current code.
    args = refreshed(args)
    env = SpecWrapperEnv(env) if isinstance(env, EnvSpec) else make_env(env)
    if demonstrations and isinstance(env, Environment):
        env = without_unseen_goals(env, demonstrations.observations)
    sources = parts.reward_sources(args, env.env_spec)
    latent_sampler: Any = parts.style_sampler(args, env.env_spec)

    levels: list[Level] = []
    for depth in reversed(range(args.n_levels)):
        spec = env.env_spec
        if depth > 0:
            choices = latent_space(args.latent_type[depth - 1], args.latent_dim[depth - 1])
            spec = replace(spec, action_space=choices)
        policy = parts.policy(args, depth, spec, latent_sampler, demonstrations)
        level_env = SpecWrapperEnv(env, action_space=policy.spec.action_space) if depth else env
        start_itr, end_itr = parts.training_window(args, depth, policy)
        level = Level(
            depth=depth,
            algo=parts.algo(args, depth, level_env, policy, demonstrations),
            reward_handler=parts.reward_handler(args, depth, sources, policy),
            recognition_model=parts.recognition_model(args, depth, policy),
            start_itr=start_itr,
            end_itr=end_itr,
            discount=args.discount,
            pretraining=parts.pretraining(args, policy),
            writer=writer,
            built_from=args,
        )
        levels.insert(0, level)
        latent_sampler = policy
    return levels
