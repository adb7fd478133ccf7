"""Each part of a level, from the options that it needs. Built-in and users' parts come one way."""

import inspect
import math
from dataclasses import replace
from typing import Any

from hgail.algos.algo import ALGOS, Algo
from hgail.algos.baselines import Baseline, LinearBaseline, MLPBaseline
from hgail.core.encoders import ENCODERS, Encoder
from hgail.data.demonstrations import Demonstrations
from hgail.data.spaces import is_discrete
from hgail.data.spec import EnvSpec
from hgail.errors import InputError
from hgail.hierarchy.pretraining import Pretraining
from hgail.options.methods import METHODS
from hgail.options.options import Options
from hgail.options.references import Reference
from hgail.policies.chunk_heads import FlowHead, MeanHead
from hgail.policies.guide import Guide
from hgail.policies.latents import (
    CategoricalLatentSampler,
    GaussianLatentSampler,
    LatentPolicy,
    LatentSampler,
    UniformlyRandomLatentSampler,
)
from hgail.policies.policy import Policy
from hgail.policies.residual import BasePolicy, ResidualPolicy
from hgail.policies.schedulers import SCHEDULERS, ConstantIntervalScheduler, Scheduler
from hgail.policies.uniform import UniformPolicy
from hgail.rewards.directions import Directions
from hgail.rewards.handler import RewardHandler, Term
from hgail.rewards.recognition import RecognitionModel
from hgail.rewards.source import REWARD_SOURCES, RewardSource


def style_sampler(args: Options, spec: EnvSpec) -> UniformlyRandomLatentSampler | None:
    if not METHODS[args.method].styled:
        return None
    lasts_the_episode = args.env_H is None or args.env_H >= (spec.horizon or math.inf)
    scheduler = ConstantIntervalScheduler(None if lasts_the_episode else args.env_H)
    return UniformlyRandomLatentSampler(args.latent_dim[-1], scheduler, args.latent_type[-1])


def policy(
    args: Options,
    depth: int,
    spec: EnvSpec,
    above: LatentSampler | None,
    demonstrations: Demonstrations | None,
) -> Policy:
    if not METHODS[args.method].learns:
        return UniformPolicy(spec)
    kind: type[Policy] = Policy
    own: dict[str, Any] = {"init_log_std": float(args.init_log_std or 0.0)}
    if not depth and args.has_base_policy:
        residual = ResidualPolicy(spec, above, _encoder(args, spec), **own)
        head = FlowHead() if args.policy_head == "flow" else MeanHead()
        sizes = args.action_chunk or 1, tuple(args.policy_hidden)
        return replace(residual, base=BasePolicy(spec, residual.inputs, head, *sizes))
    if depth:
        gaussian = args.latent_type[depth - 1] == "gaussian"
        kind = GaussianLatentSampler if gaussian else CategoricalLatentSampler
        k = args.scheduler_k[depth - 1]
        own = {"scheduler": build_part(Scheduler, args.scheduler[depth - 1], SCHEDULERS, k=k)}
    made = Reference.parse(args.policy[depth]).build(
        {"auto": str(Reference.to(kind))},
        spec=spec,
        latent_sampler=above,
        encoder=_encoder(args, spec),
        hidden=Policy.hidden if args.has_base_policy else tuple(args.policy_hidden),
        memory_size=args.memory_size[depth],
        demonstrations=demonstrations,
        **own,
    )
    _check_policy(args, depth, made)
    return made


def algo(
    args: Options, depth: int, env: Any, policy: Policy, demonstrations: Demonstrations | None
) -> Algo:
    is_dqn = Reference.parse(args.algo[depth]).name in ("dqn", ALGOS["dqn"])
    return build_part(
        Algo,
        args.algo[depth],
        ALGOS,
        env=env,
        policy=policy,
        baseline=_baseline(args, policy),
        demonstrations=demonstrations,
        step_size=args.trpo_step_size[depth],
        decays=args.trpo_schedule != "constant",
        adapts=args.trpo_schedule == "adaptive",
        gae_lambda=args.gae_lambda[depth],
        entropy_bonus=args.entropy_bonus[depth],
        sharpening=args.sharpening[depth] if is_discrete(policy.spec.action_space) else 0.0,
        bc_weight=args.bc_weight,
        cg_iterations=_steps_for(policy, args.cg_iterations, by_at_most=2),
        cg_damping=args.cg_damping,
        fisher_stride=args.fisher_stride,
        **(_dqn_settings(args, depth, policy) if is_dqn else {}),
    )


def recognition_model(args: Options, depth: int, policy: Policy) -> RewardSource | None:
    if not _has_skills(policy):
        return None
    if args.recognition_model == "directions":
        return Directions(policy.spec, policy.latent_sampler.space, depth, policy.encoder)
    return RecognitionModel(
        policy.spec,
        policy.latent_sampler,
        depth,
        policy.encoder,
        args.recognition_input,
        tuple(args.recognition_hidden),
        _steps_for(policy, args.recognition_steps),
        args.recognition_batch_size,
        args.recognition_learning_rate,
    )


def reward_sources(args: Options, spec: EnvSpec) -> dict[str, RewardSource]:
    """The sources that levels share, by name."""
    critic = {
        "encoder": _encoder(args, spec),
        "sees": args.critic_input,
        "loss": args.critic_loss,
        "hidden": tuple(args.critic_hidden),
        "activation": args.critic_activation,
        "steps": args.critic_steps,
        "batch_size": args.critic_batch_size,
        "learning_rate": args.critic_learning_rate,
        "gradient_penalty": args.gradient_penalty or None,
        "dropout": args.critic_dropout or None,
        "noise": args.demo_noise or None,
        "replay_size": args.critic_replay,
    }
    sources: dict[str, RewardSource] = {}
    for text in ("environment", "critic", *args.reward_source):
        reference = Reference.parse(text).name
        name, settings = reference.rpartition(":")[2], critic if reference == "critic" else {}
        if name in sources or name == "recognition":
            name = f"{name}_{len(sources)}"
        sources[name] = build_part(RewardSource, text, REWARD_SOURCES, spec=spec, **settings)
    return sources


def reward_handler(
    args: Options, depth: int, sources: dict[str, RewardSource], policy: Policy
) -> RewardHandler:
    """A reward of weight 0 is left out, so that it can't reach the level by any way."""
    terms = {name: Term(args.reward_source_scale[depth]) for name in sources}
    terms["environment"] = Term(args.env_reward_scale[depth], args.env_reward_ramp[depth])
    terms["critic"] = Term(args.critic_scale[depth], args.critic_ramp[depth])
    if _has_skills(policy):
        terms["recognition"] = Term(args.recognition_scale[depth], args.recognition_ramp[depth])
    terms = {name: term for name, term in terms.items() if term.scale}
    return RewardHandler(terms, dict(sources), args.reward_clip[depth])


def pretraining(args: Options, policy: Policy) -> Pretraining | None:
    if not args.pretrain_itr or policy.latent_sampler is None:
        return None
    return Pretraining(args.pretrain_itr, args.pretrain_step_size)


def training_window(args: Options, depth: int, policy: Policy) -> tuple[int, int | None]:
    """A level's first iteration, and the one before which it stops.

    A level that is given no latent waits out the pre-training. A new policy is all but uniform, so
    meanwhile it draws the skills at random. A frozen level learns in the pre-training alone.
    """
    start, pretraining = args.start_itr[depth], args.pretrain_itr or 0
    if policy.latent_sampler is None:
        start = max(start, pretraining)
    return start, pretraining if depth in args.freeze_levels else args.end_itr[depth]


def build_part(
    protocol: Any, text: str, built_in: dict[str, str], *given: Any, **named: Any
) -> Any:
    """Make what `text` refers to, and check that it has what `protocol` asks for."""
    made = Reference.parse(text).build(built_in, *given, **named)
    members = [*inspect.get_annotations(protocol), *vars(protocol)]
    wanted = [name for name in members if name == "__call__" or not name.startswith("_")]
    if missing := [name for name in wanted if not hasattr(made, name)]:
        raise InputError(
            f"{text} is not a hgail.{protocol.__name__}: it has no {' and no '.join(missing)}."
        )
    return made


def _check_policy(args: Options, depth: int, made: Any) -> None:
    guides = METHODS[args.method].guided and depth == 1
    wanted = Guide if guides else LatentPolicy if depth else Policy
    if not isinstance(made, wanted):
        raise InputError(
            f"Level {depth} of --method {args.method} needs a subclass of {wanted.__name__}, but "
            f"its policy is {args.policy[depth]}. Give --policy a value for each level."
        )
    if depth and made.constrains_actions and not guides:
        raise InputError(f"{args.policy[depth]} is a Guide: it can be level 1 of --method guided.")
    if made.latent_sampler:
        made.latent_sampler.check_below(made)


def _has_skills(policy: Policy) -> bool:
    """Whether it is given a latent whose meaning it must learn. A guide's has one already."""
    return bool(policy.latent_sampler) and not policy.latent_sampler.constrains_actions


def _encoder(args: Options, spec: EnvSpec) -> Encoder:
    return build_part(Encoder, args.encoder, ENCODERS, spec.observation_space)


def _baseline(args: Options, policy: Policy) -> Baseline:
    if args.baseline == "linear":
        return LinearBaseline(policy)
    return MLPBaseline(
        policy,
        tuple(args.baseline_hidden),
        _steps_for(policy, args.baseline_steps),
        args.baseline_batch_size,
        args.baseline_learning_rate,
    )


def _dqn_settings(args: Options, depth: int, policy: Policy) -> dict[str, Any]:
    """Not offered to a user's algo, which may well have a `learning_rate` of its own."""
    return {
        "steps": _steps_for(policy, args.dqn_steps),
        "batch_size": args.dqn_batch_size,
        "learning_rate": args.dqn_learning_rate,
        "replay_size": args.dqn_replay,
        "rewarded_share": args.dqn_rewarded_share,
        "lookahead": args.dqn_lookahead[depth],
        "epsilon": args.dqn_epsilon[depth],
        "exploration": args.dqn_exploration,
    }


def _steps_for(policy: Policy, steps: int, by_at_most: int = 4) -> int:
    """A level that decides less often has fewer rows, so its steps are divided by its interval."""
    interval = policy.scheduler.k if isinstance(policy, LatentPolicy) else 1
    return math.ceil(steps / min(interval or by_at_most, by_at_most))
