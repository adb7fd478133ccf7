"""Every option of a run, declared once, for the parser, variant.json and the reference page."""

import argparse
import copy
import dataclasses
import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from hgail.options.declaration import Declaration, option
from hgail.options.methods import METHODS
from hgail.options.part_settings import LAYER_SIZES, MOST_STEPS, PART_FLAGS, POSITIVE_COUNT
from hgail.options.references import Reference

_COUNT = {"low": 0, "high": 10_000_000}

GROUPS = {
    "task": "The task",
    "run": "The run",
    "demonstrations": "Demonstrations",
    "reading": "Reading demonstrations",
    "sampling": "Sampling",
    "hierarchy": "The hierarchy",
    "policy": "Policies",
    "cloning": "The warm start",
    "trpo": "TRPO and its baseline",
    "dqn": "DQN",
    "rewards": "Rewards",
    "critic": "The discriminator",
    "recognition": "The recognition model",
}


if TYPE_CHECKING:
    _PartOptions = Any
else:
    _PartOptions = dataclasses.make_dataclass("PartOptions", PART_FLAGS)


@dataclass
class Options(_PartOptions):
    """A run's settings. A per-level option is a list with a value for each level, lowest first.

    Beside these fields, it has one for each flag of a built-in part: see `part_settings.py`.
    """

    # fmt: off
    env: str | None = option(
        Reference, None, "task", "a Gymnasium id, module:Name-v0, file.py:name or module:name")
    env_kwargs: dict[str, Any] = option(
        dict, {}, "task", "JSON arguments for the environment; later ones are merged over earlier")
    env_wrapper: list[str] = option(
        Reference, [], "task", "wrappers, innermost first, as file.py:name or module:name",
        many=True)
    max_path_length: int | None = option(
        int, None, "task", "the time limit of an episode, instead of the environment's own",
        low=1, high=1_000_000_000)
    method: str = option(
        str, None, "task", "by default hgail with demonstrations, and hrl without",
        choices=tuple(METHODS))
    discount: float = option(float, 0.99, "task", "the discount for each step", low=0, high=1)

    exp_dir: str = option(str, "runs", "run", "the folder that holds runs")
    exp_name: str | None = option(
        str, None, "run", "the run's folder; by default a new name from the environment and method")
    seed: int = option(int, 0, "run", "the seed of every random draw", low=0, high=2**63)
    n_itr: int = option(
        int, 200, "run",
        "iterations of training; if it is not given, imitation with chunks or a flow ends sooner "
        "once the policy comes no closer to the demonstrations", **_COUNT)
    target_return: float | None = option(
        float, None, "run", "stop when the latest 20 or more episodes reach this mean return")
    eval_every: int = option(
        int, 0, "run", "evaluate every so many iterations, under eval/; 0 for never", **_COUNT)
    eval_episodes: int = option(int, 20, "run", "episodes in each evaluation", **POSITIVE_COUNT)
    callback: list[str] = option(
        Reference, [], "run", "code to call after each iteration", many=True)
    init_from: str | None = option(str, None, "run", "start from this run's policies")
    init_levels: list[int] = option(
        int, [], "run",
        "the levels to take from it; by default all that fit, but with hrl on a new task, none "
        "above the frozen ones", low=0, many=True)
    checkpoint: str = option(
        str, "latest", "run", "which checkpoint of --init_from: latest, warm_start or an iteration")
    checkpoint_every: float = option(float, 30.0, "run", "seconds between checkpoints", low=0)
    keep_checkpoints: int = option(
        int, 3, "run", "how many of the latest checkpoints to keep, beside the warm start's", low=1)
    resume_if_exists: bool = option(
        bool, False, "run", "if the run exists with these settings, go on with it")
    trust_code: bool = option(
        bool, False, "run",
        "let a run that this account did not make, such as that of --init_from, import the code "
        "that it names")
    threads: int | None = option(
        int, None, "run", "processor threads; by default the cores that this process may use",
        low=1, high=1024)
    device: str = option(
        str, "auto", "run", "auto takes a GPU, if there is one, for images and large networks",
        choices=("auto", "cpu", "gpu"))
    profile: bool = option(
        bool, False, "run", "log the time in each phase, and write trace.json for Perfetto")
    quiet: bool = option(bool, False, "run", "print no progress")

    expert_filepath: list[str] = option(
        str, [], "demonstrations", "files of demonstrations", many=True)
    demo_endings: str = option(
        str, "auto", "demonstrations", "whether the episodes terminated or were truncated",
        choices=("auto", "terminal", "truncated"))
    max_demos: int | None = option(
        int, None, "demonstrations", "keep only so many episodes, the first ones", low=1)
    demo_subsample: int = option(
        int, 1, "demonstrations", "keep one step in so many", low=1, high=1_000_000)

    obs_keys: list[str] = option(str, [], "reading", "the named observations to load", many=True)
    split: str | None = option(str, None, "reading", "one of the file's splits, such as train")
    obs_columns: list[str] = option(
        str, [], "reading", "a table's observation columns; by default obs_*", many=True)
    action_columns: list[str] = option(
        str, [], "reading", "a table's action columns; by default action_*", many=True)
    reward_column: str | None = option(str, None, "reading", "a table's reward column")
    episode_column: str | None = option(str, None, "reading", "a table's episode column")

    batch_size: int = option(
        int, 2048, "sampling", "steps in an iteration, rounded up to a multiple of --n_envs",
        low=1, high=MOST_STEPS)
    n_envs: int = option(int, 16, "sampling", "environments stepped together", low=1, high=65_536)
    vectorize: str = option(
        str, "auto", "sampling", "how environments are stepped; auto takes the fastest that fits",
        choices=("auto", "compiled", "sync", "subprocess", "envpool"))

    scheduler_k: list[int] = option(
        int, [10], "hierarchy",
        "steps between decisions, for each level above the lowest. If it is not given and the "
        "demonstrated skills have state-dependent termination, it is 1",
        low=1, high=1_000_000, many=True)
    scheduler: list[str] = option(
        Reference, ["interval"], "hierarchy",
        "when upper levels decide: one scheduler for all of them, or one for each", many=True)
    env_H: int | None = option(
        int, None, "hierarchy", "steps between draws of the style; by default a whole episode",
        low=1, high=1_000_000_000)
    latent_dim: list[int] = option(
        int, 4, "hierarchy", "values or dimensions of the latent that a level is given",
        low=1, high=256, per_level=True)
    latent_type: list[str] = option(
        str, "categorical", "hierarchy", "the kind of latent that a level is given",
        choices=("categorical", "gaussian"), per_level=True)
    pretrain_itr: int | None = option(
        int, None, "hierarchy",
        "hrl's first iterations, in which skills learn from the recognition reward alone and the "
        "top level waits; by default 10, or fewer in a short run", **_COUNT)
    pretrain_step_size: float = option(
        float, 0.03, "hierarchy", "the largest mean KL of a step in those iterations",
        above=0, high=10)
    distillation_sparsity: float = option(
        float, 0.9, "hierarchy",
        "pre-trained skills are kept by self-distillation if this share of rewards is one value; "
        "above 1 for never", low=0)
    upper_step_divisor: int = option(
        int, 4, "hierarchy",
        "an upper level divides its Adam steps by its --scheduler_k, but by at most this, and its "
        "--cg_iterations by at most half this; 1 for never", low=1)
    start_itr: list[int] = option(
        int, 0, "hierarchy", "a level's first iteration of training", per_level=True, **_COUNT)
    end_itr: list[int | None] = option(
        int, None, "hierarchy", "the iteration before which a level stops training",
        per_level=True, low=0)
    freeze_levels: list[int] = option(
        int, [], "hierarchy",
        "levels that keep the weights of --init_from, the warm start or the pre-training",
        low=0, many=True)

    policy: list[str] = option(
        Reference, "auto", "policy", "a level's network; auto follows from the spaces",
        per_level=True)
    policy_head: str = option(
        str, "auto", "policy",
        "how continuous actions are cloned: by their mean, or by flow matching, which keeps their "
        "modes apart; auto follows from the demonstrations", choices=("auto", "gaussian", "flow"))
    action_chunk: int | None = option(
        int, None, "policy",
        "continuous actions that are predicted at once, of which the first half is played; by "
        "default it follows from the demonstrations", low=1, high=256)
    policy_hidden: list[int] = option(
        int, [64, 64], "policy",
        "hidden layers; with chunks or a flow, the clone's residual blocks, which by default are "
        "sized to the demonstrations", **LAYER_SIZES)
    memory_size: list[int] = option(
        int, 0, "policy", "units of a level's GRU; 0 for none", low=0, high=2048, per_level=True)
    encoder: str = option(
        Reference, "auto", "policy", "what turns an observation into features, in every network")
    init_log_std: float | None = option(
        float, None, "policy",
        "the first log standard deviation of continuous actions, in half-ranges; by default -1 "
        "after cloning, and otherwise -0.5; with chunks or a flow, it is relative to the spread of "
        "the actions, and by default the most that the clone can bear", low=-10, high=3)

    bc_epochs: int | None = option(
        int, None, "cloning",
        "passes over the demonstrations; 0 turns the warm start off; by default 5,000 minibatches "
        "or 10 passes, whichever is more", low=0, high=1_000_000)
    skill_starts: int = option(
        int, 24, "cloning",
        "the most random restarts of skill discovery; it ends sooner if they agree",
        low=1, high=10_000)
    bc_learning_rate: float = option(float, 3e-3, "cloning", "Adam's first rate", above=0)
    bc_boost: float = option(
        float, 30.0, "cloning",
        "with discrete actions, the largest factor on the cloning weight while the discriminator "
        "has no margin; 1 for none", low=1)
    bc_skill_factor: float = option(
        float, 10.0, "cloning",
        "the factor on the cloning weight if hidden skills were found; 1 for none", low=1)
    warmup_itr: int | None = option(
        int, None, "cloning",
        "iterations that fit only the discriminator and the baselines, after cloning or "
        "--init_from; by default 10, or fewer in a short run", **_COUNT)

    algo: list[str] = option(Reference, "trpo", "trpo", "how a level learns", per_level=True)
    trpo_schedule: str = option(
        str, "adaptive", "trpo", "linear takes the step size to zero over a level's iterations, "
        "and adaptive also shrinks it for a batch whose advantages are smaller than usual",
        choices=("adaptive", "linear", "constant"))
    baseline: str = option(
        str, "mlp", "trpo", "the kind of value function", choices=("mlp", "linear"))

    env_reward_scale: list[float] = option(
        float, 1.0, "rewards", "the weight of the environment's reward", per_level=True)
    critic_scale: list[float] = option(
        float, 0.0, "rewards", "the weight of the discriminator's reward", per_level=True)
    recognition_scale: list[float] = option(
        float, 0.0, "rewards", "the weight of the recognition reward", per_level=True)
    reward_source: list[str] = option(
        Reference, [], "rewards",
        "more rewards: the count bonuses episodic and cumulative, file.py:name or module:name",
        many=True)
    reward_source_scale: list[float] = option(
        float, 1.0, "rewards", "the weight of those rewards", per_level=True)
    env_reward_ramp: list[int] = option(
        int, 0, "rewards", "iterations over which that weight rises from 0", low=0, per_level=True)
    critic_ramp: list[int] = option(
        int, 0, "rewards", "the same for the discriminator's", low=0, per_level=True)
    recognition_ramp: list[int] = option(
        int, 0, "rewards", "the same for the recognition weight", low=0, per_level=True)
    reward_clip: list[float | None] = option(
        float, None, "rewards", "clip each reward to plus or minus this, before it is weighted",
        above=0, per_level=True)

    gradient_penalty: float | None = option(
        float, None, "critic",
        "the gradient penalty's weight; by default 1 if logistic, and 10 if wasserstein", low=0)

    recognition_model: str = option(
        str, "network", "recognition",
        "a network that bounds the mutual information of skill and behaviour, or a direction for "
        "each skill to move the observation in",
        choices=("network", "directions"))

    # The names of the options that the user set. All the others follow from those.
    given: list[str] = dataclasses.field(default_factory=list)
    # Every option as it was resolved, which shows those that were assigned to afterwards.
    as_resolved: dict[str, Any] = dataclasses.field(default_factory=dict, repr=False, compare=False)
    # fmt: on

    def replace_defaults(self, values: dict[str, Any]) -> dict[str, Any]:
        """Set options without counting them as given. Returns the old values that changed."""
        old = {name: getattr(self, name) for name in values if getattr(self, name) != values[name]}
        for name, value in values.items():
            setattr(self, name, value)
        self.as_resolved |= copy.deepcopy(values)
        return old

    @property
    def n_levels(self) -> int:
        return len(self.start_itr)

    @property
    def rollout_length(self) -> int:
        """T, the steps of each environment in a batch."""
        return math.ceil(self.batch_size / self.n_envs)

    @property
    def clones(self) -> bool:
        """Whether the run opens with the warm start."""
        return METHODS[self.method].imitates and self.bc_epochs != 0 and not self.init_from

    @property
    def imitating_levels(self) -> tuple[int, ...]:
        """The upper levels that learn a demonstrator's choice of skills, and not only rewards."""
        imitates = METHODS[self.method].imitates
        return tuple(d for d in range(1, self.n_levels) if imitates or self.critic_scale[d])

    @property
    def has_base_policy(self) -> bool:
        """Whether level 0 is a frozen clone with a learned residual."""
        return self.policy_head == "flow" or (self.action_chunk or 1) > 1

    @property
    def chooses_k(self) -> bool:
        """Whether the warm start may set `scheduler_k` by what it finds."""
        is_set = {"scheduler_k", "scheduler"} & set(self.given)
        return self.clones and METHODS[self.method].layered and not is_set


DECLARATIONS: dict[str, Declaration] = {
    field.name: field.metadata["declaration"]
    for field in dataclasses.fields(Options)
    if field.metadata
} | PART_FLAGS


# These change where a run is kept and what it shows, and never its numbers.
INCIDENTAL = frozenset(
    {"exp_dir", "exp_name", "checkpoint_every", "keep_checkpoints", "resume_if_exists", "profile"}
    | {"quiet", "device", "trust_code"}
)


def add_options(parser: argparse.ArgumentParser, groups: Collection[str] = GROUPS) -> None:
    """Add the flags. Only those that are typed appear in the result, and as text."""
    sections = {group: parser.add_argument_group(GROUPS[group]) for group in groups}
    for name, declaration in DECLARATIONS.items():
        if declaration.group in sections:
            add_option(sections[declaration.group], name)


def add_option(parser: Any, name: str, help: str | None = None) -> None:
    """Add one flag, with other words of help if a command gives it another sense."""
    words = (help or describe(name)).replace("%", "%%")
    settings = argparse_settings(name, DECLARATIONS[name])
    parser.add_argument(f"--{name}", default=argparse.SUPPRESS, help=words, **settings)


def given_options(args: argparse.Namespace) -> dict[str, Any]:
    """The options that were typed, checked one by one."""
    typed = {name: value for name, value in vars(args).items() if name in DECLARATIONS}
    return {name: DECLARATIONS[name].check(name, value) for name, value in typed.items()}


def reading_options(args: Any) -> dict[str, Any]:
    """The arguments of `load_demonstrations` among `args`."""
    names = (name for name, declared in DECLARATIONS.items() if declared.group == "reading")
    return {name: getattr(args, name) for name in names if getattr(args, name, None)}


def describe(name: str) -> str:
    """An option's help, with its range, its default and the methods that have another."""
    declaration = DECLARATIONS[name]
    notes = ["for all levels or for each" if declaration.per_level else "", declaration.allowed]
    if declaration.default not in (None, [], {}) and declaration.kind is not bool:
        notes.append(f"default {_as_typed(declaration.default)}")
    for method, row in METHODS.items():
        if name in row.defaults:
            notes.append(f"{method} {_as_typed(row.defaults[name])}")
    remarks = "; ".join(filter(None, notes))
    return declaration.help + (f" ({remarks})" if remarks else "")


def _as_typed(value: Any) -> str:
    return " ".join(map(str, value)) if isinstance(value, list) else str(value)


def argparse_settings(name: str, declaration: Declaration) -> dict[str, Any]:
    metavar = {int: "N", float: "X", dict: "JSON"}.get(declaration.kind, "NAME")
    if declaration.kind is bool:
        return {"nargs": "?", "const": True, "metavar": "BOOL"}
    if declaration.kind is dict:
        return {"action": "append", "metavar": metavar}
    if name in ("env_wrapper", "reward_source", "callback", "expert_filepath"):
        return {"action": "extend", "nargs": "+", "metavar": metavar}
    return {"nargs": "+" if declaration.is_list else None, "metavar": metavar}
