"""Builds each part of a level from the options. Built-in and users' parts come the same way."""

import inspect
import math
from dataclasses import replace
from typing import Any

from hgail.algos.algo import ALGOS, Algo, view_kind
from hgail.algos.baselines import LinearBaseline, MLPBaseline
from hgail.core.encoders import ENCODERS, Encoder
from hgail.data.demonstrations import Demonstrations
from hgail.data.spec import EnvSpec
from hgail.errors import InputError
from hgail.hierarchy.pretraining import Pretraining
from hgail.options.methods import METHODS
from hgail.options.options import Options
from hgail.options.part_settings import DiscriminatorSettings, TRPOSettings, flags_of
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
    if depth:
        gaussian = args.latent_type[depth - 1] == "gaussian"
        kind = GaussianLatentSampler if gaussian else CategoricalLatentSampler
        k = args.scheduler_k[depth - 1]
        own = {"scheduler": build_part(Scheduler, args.scheduler[depth - 1], SCHEDULERS, k=k)}
    elif args.has_base_policy:
        residual = ResidualPolicy(spec, above, _encoder(args, spec), **own)
        head = FlowHead() if args.policy_head == "flow" else MeanHead()
        sizes = args.action_chunk or 1, tuple(args.policy_hidden)
        return replace(residual, base=BasePolicy(spec, residual.inputs, head, *sizes))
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
    baseline: Any = LinearBaseline(policy)
    if args.baseline == "mlp":
        baseline = MLPBaseline(policy, **settings_for(MLPBaseline, args, policy=policy))
    factory = Reference.parse(args.algo[depth]).load(ALGOS)
    settings = settings_for(factory, args, depth, policy)
    if not flags_of(factory) and not factory.__module__.startswith("hgail."):
        settings = settings_for(TRPOSettings, args, depth, policy, only_given=True)
    if _extends(factory, TRPOSettings) or "trpo_schedule" in args.given:
        schedule = args.trpo_schedule
        settings |= {"decays": schedule != "constant", "adapts": schedule == "adaptive"}
    offered = {"env": env, "policy": policy, "baseline": baseline, "demonstrations": demonstrations}
    made = build_part(Algo, args.algo[depth], ALGOS, **offered, **settings)
    view_kind(made)
    return made


def recognition_model(args: Options, depth: int, policy: Policy) -> RewardSource | None:
    if not _has_skills(policy):
        return None
    if args.recognition_model == "directions":
        return Directions(policy.spec, policy.latent_sampler.space, depth, policy.encoder)
    settings = settings_for(RecognitionModel, args, policy=policy)
    return RecognitionModel(policy.spec, policy.latent_sampler, depth, policy.encoder, **settings)


def reward_sources(args: Options, spec: EnvSpec) -> dict[str, RewardSource]:
    """The reward sources that all levels share, by name."""
    sources: dict[str, RewardSource] = {}
    for text in ("environment", "critic", *args.reward_source):
        reference = Reference.parse(text)
        name, factory = reference.name.rpartition(":")[2], reference.load(REWARD_SOURCES)
        if name in sources or name == "recognition":
            name = f"{name}_{len(sources)}"
        settings = settings_for(factory, args)
        if _extends(factory, DiscriminatorSettings):
            penalty = args.gradient_penalty or None
            settings |= {"encoder": _encoder(args, spec), "gradient_penalty": penalty}
        sources[name] = build_part(RewardSource, text, REWARD_SOURCES, spec=spec, **settings)
    return sources


def reward_handler(
    args: Options, depth: int, sources: dict[str, RewardSource], policy: Policy
) -> RewardHandler:
    """A reward of weight 0 is left out, so that it can't reach the level in any way."""
    terms = {name: Term(args.reward_source_scale[depth]) for name in sources}
    terms["environment"] = Term(args.env_reward_scale[depth], args.env_reward_ramp[depth])
    terms["critic"] = Term(args.critic_scale[depth], args.critic_ramp[depth])
    if _has_skills(policy):
        terms["recognition"] = Term(args.recognition_scale[depth], args.recognition_ramp[depth])
    terms = {name: term for name, term in terms.items() if term.scale}
    return RewardHandler(terms, dict(sources), args.reward_clip[depth], args.bc_boost)


def pretraining(args: Options, policy: Policy) -> Pretraining | None:
    if not args.pretrain_itr or policy.latent_sampler is None:
        return None
    return Pretraining(args.pretrain_itr, args.pretrain_step_size, args.distillation_sparsity)


def training_window(args: Options, depth: int, policy: Policy) -> tuple[int, int | None]:
    """A level's first iteration, and the one before which it stops.

    A level that is given no latent waits until the pre-training ends. A new policy is almost
    uniform, so meanwhile it draws the skills at random. A frozen level learns only in pre-training.
    """
    start, pretraining = args.start_itr[depth], args.pretrain_itr or 0
    if policy.latent_sampler is None:
        start = max(start, pretraining)
    return start, pretraining if depth in args.freeze_levels else args.end_itr[depth]


def settings_for(
    part: Any, args: Options, depth: int = 0, policy: Any = None, only_given: bool = False
) -> dict[str, Any]:
    """The value of each field of the class `part` that a flag sets, for the level of `policy`."""
    interval = policy.scheduler.k or math.inf if isinstance(policy, LatentPolicy) else 1
    settings = {}
    for name, flag in flags_of(part).items():
        value = getattr(args, name)[depth] if flag.declaration.per_level else getattr(args, name)
        if flag.thinning:
            value = math.ceil(
                value / max(1, min(interval, flag.thinning * args.upper_step_divisor))
            )
        if name in args.given or not (only_given or flag.is_overridden):
            value = tuple(value) if flag.declaration.many else value
            settings[flag.field] = value or None if flag.zero_is_none else value
    return settings


def build_part(
    protocol: Any, text: str, built_in: dict[str, str], *given: Any, **named: Any
) -> Any:
    """Make the part that `text` refers to, and check that it has the members of `protocol`."""
    made = Reference.parse(text).build(built_in, *given, **named)
    members = [*inspect.get_annotations(protocol), *vars(protocol)]
    wanted = [name for name in members if name == "__call__" or not name.startswith("_")]
    if missing := [name for name in wanted if not hasattr(made, name)]:
        raise InputError(
            f"{text} is not a hgail.{protocol.__name__}: it has no {' and no '.join(missing)}."
        )
    return made


def _extends(factory: Any, settings: type) -> bool:
    return isinstance(factory, type) and issubclass(factory, settings)


def _check_policy(args: Options, depth: int, made: Any) -> None:
    guides = METHODS[args.method].guided and depth == 1
    wanted = Guide if guides else LatentPolicy if depth else Policy
    if not isinstance(made, wanted):
        raise InputError(
            f"Level {depth} of --method {args.method} needs a subclass of {wanted.__name__}, but "
            f"its policy is {args.policy[depth]}. Give --policy a value for each level."
        )
    if isinstance(made, Guide) and not guides:
        raise InputError(f"{args.policy[depth]} is a Guide: it can be level 1 of --method guided.")
    if made.latent_sampler:
        made.latent_sampler.check_below(made)


def _has_skills(policy: Policy) -> bool:
    """Whether the policy is given a latent whose meaning it must learn."""
    return bool(policy.latent_sampler) and not policy.latent_sampler.constrains_actions


def _encoder(args: Options, spec: EnvSpec) -> Encoder:
    return build_part(Encoder, args.encoder, ENCODERS, spec.observation_space)
