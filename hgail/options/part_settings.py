"""The settings of the built-in parts. Each field is declared here once, and gives a flag.

A part inherits its settings, so they are its own fields. They live apart from the parts because
`--help` must not import TensorFlow. The leading fields, which no flag sets, stand here only to come
first among a part's arguments, and the part gives them their types.
"""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from hgail.options.declaration import Declaration

LAYER_SIZES = {"low": 1, "high": 4096, "many": True}
POSITIVE_COUNT = {"low": 1, "high": 1_000_000}
MOST_STEPS = 5_000_000


def flag(kind: type, default: Any, help: str, **details: Any) -> Any:
    """A field that a flag sets. `details` are the limits of a `Declaration`, and optionally:

    name, group: those of the flag. By default they follow from the class's `prefix` and `group`.
    thinning: an upper level has fewer rows, so it divides the value by its decision interval, but
        by at most this share of `--upper_step_divisor`.
    zero_is_none: the part gets None for 0, so that the work is left out when it is compiled.
    """
    return dataclasses.field(default=default, metadata={"flag": (kind, help, details)})


@dataclass(frozen=True)
class Flag:
    field: str
    declaration: Declaration
    thinning: float | None
    zero_is_none: bool
    is_overridden: bool  # A subclass has declared the field again, with a default of its own.


def flags_of(part: Any) -> dict[str, Flag]:
    """The flags of a class, by name: one for each field that it has from a class of settings."""
    owner: Any = next(
        (cls for cls in getattr(part, "__mro__", ()) if cls.__module__ == __name__), None
    )
    flags = {}
    for field in dataclasses.fields(owner) if owner else ():
        if "flag" not in field.metadata:
            continue
        kind, help, details = field.metadata["flag"]
        limits = {"name": f"{owner.prefix}{field.name}", "group": owner.group} | details
        name, thinning = limits.pop("name"), limits.pop("thinning", None)
        zero_is_none = limits.pop("zero_is_none", False)
        default = list(field.default) if isinstance(field.default, tuple) else field.default
        declaration = Declaration(kind, kind() if zero_is_none else default, help=help, **limits)
        is_overridden = getattr(part, field.name) != field.default
        flags[name] = Flag(field.name, declaration, thinning, zero_is_none, is_overridden)
    return flags


# fmt: off
@dataclass(eq=False)
class TRPOSettings:
    group, prefix = "trpo", ""

    env: Any
    policy: Any
    baseline: Any
    step_size: float = flag(
        float, 0.01, "the trust region: the largest mean KL divergence of a step",
        name="trpo_step_size", above=0, high=10, per_level=True)
    gae_lambda: float = flag(
        float, 0.95, "λ of generalised advantage estimation, for each decision",
        low=0, high=1, per_level=True)
    entropy_bonus: float = flag(
        float, 0.0, "the weight of entropy in the surrogate objective", low=0, per_level=True)
    sharpening: float = flag(
        float, 0.0, "an entropy penalty on a discrete policy, annealed up to this over the level's "
        "iterations; in imitation with no warm start 0.03, and on upper levels 0.3",
        low=0, per_level=True)
    bc_weight: float = flag(
        float, 0.1, "the cloning weight: that of the likelihood of the cloned demonstrations, or "
        "of the pre-trained skills' self-distillation data, in TRPO's objective",
        group="cloning", low=0)
    bound_penalty: float = flag(
        float, 0.1, "with no cloning term, the weight of the squared distance of a Gaussian's mean "
        "from the action space", low=0)
    cg_iterations: int = flag(
        int, 10, "conjugate-gradient iterations", thinning=0.5, low=1, high=1000)
    cg_damping: float = flag(float, 0.1, "added to the diagonal of the Fisher matrix", low=0)
    fisher_stride: int = flag(
        int, 5, "Fisher-vector products use one row in so many, but from 256 to 50,000 rows",
        **POSITIVE_COUNT)


@dataclass(eq=False)
class BaselineSettings:
    group, prefix = "trpo", "baseline_"

    policy: Any
    hidden: Sequence[int] = flag(int, (64, 64), "the value function's hidden layers", **LAYER_SIZES)
    steps: int = flag(int, 40, "its Adam steps in an iteration", thinning=1, **POSITIVE_COUNT)
    batch_size: int = flag(int, 128, "its minibatch size", **POSITIVE_COUNT)
    learning_rate: float = flag(float, 3e-3, "its learning rate", above=0)


@dataclass(eq=False)
class DQNSettings:
    group, prefix = "dqn", "dqn_"

    env: Any
    policy: Any
    steps: int = flag(int, 128, "Adam steps in an iteration", thinning=1, low=1, high=100_000)
    batch_size: int = flag(int, 64, "the minibatch size", low=1, high=65_536)
    learning_rate: float = flag(float, 2e-3, "the first learning rate, which falls to 0", above=0)
    replay_size: int | None = flag(
        int, None, "rows in the replay buffer; by default 100,000, or as many as fit in 256 MiB",
        name="dqn_replay", low=1)
    rewarded_share: float = flag(
        float, 0.0, "the share of each minibatch whose rewards are above the buffer's mean; it "
        "helps with sparse rewards, but overvalues random ones", low=0, high=1)
    lookahead: int = flag(
        int, 3, "n of the n-step return, in decisions", low=1, high=100, per_level=True)
    epsilon: float = flag(
        float, 0.05, "the final ε of ε-greedy exploration", low=0, high=1, per_level=True)
    exploration: float = flag(
        float, 0.3, "the share of a level's iterations over which ε falls from 1", above=0, high=1)


@dataclass(eq=False)
class DiscriminatorSettings:
    group, prefix = "critic", "critic_"

    spec: Any
    encoder: Any = None
    sees: str = flag(
        str, "actions", "its input beside the observation: the action, or the next observation",
        name="critic_input", choices=("actions", "states"))
    loss: str = flag(str, "logistic", "its loss", choices=("logistic", "wasserstein"))
    hidden: Sequence[int] = flag(int, (64, 64), "its hidden layers", **LAYER_SIZES)
    activation: str = flag(str, "tanh", "their activation", choices=("tanh", "relu"))
    steps: int = flag(int, 20, "Adam steps in an iteration", **POSITIVE_COUNT)
    batch_size: int = flag(
        int, 128, "rows of the expert, and of the policy, in a minibatch", **POSITIVE_COUNT)
    learning_rate: float = flag(float, 1e-3, "the learning rate", above=0)
    dropout: float | None = flag(
        float, None, "the dropout rate of hidden units", zero_is_none=True, low=0, high=0.95)
    noise: float | None = flag(
        float, None, "instance noise: Gaussian noise on the discriminator's inputs, the expert's "
        "and the policy's alike, in standard deviations",
        name="demo_noise", group="demonstrations", zero_is_none=True, low=0)
    replay_size: int = flag(
        int, 0, "rows in a replay buffer of the policy's steps; 0 trains on the latest batch alone",
        name="critic_replay", low=0, high=MOST_STEPS)


@dataclass(eq=False)
class RecognitionSettings:
    group, prefix = "recognition", "recognition_"

    spec: Any
    latent_sampler: Any
    depth: int = 0
    encoder: Any = None
    sees: str = flag(
        str, "actions", "its input beside the observation: the level's action, or the next "
        "observation", name="recognition_input", choices=("actions", "states"))
    hidden: Sequence[int] = flag(int, (64, 64), "its hidden layers", **LAYER_SIZES)
    steps: int = flag(int, 10, "Adam steps in an iteration", thinning=1, **POSITIVE_COUNT)
    batch_size: int = flag(int, 128, "the minibatch size", **POSITIVE_COUNT)
    learning_rate: float = flag(float, 1e-3, "the learning rate", above=0)
# fmt: on


PART_FLAGS = {
    name: each.declaration
    for settings in (
        *(TRPOSettings, BaselineSettings, DQNSettings),
        *(DiscriminatorSettings, RecognitionSettings),
    )
    for name, each in flags_of(settings).items()
}
