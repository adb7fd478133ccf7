"""The methods. Each is a shape of stack and a row of defaults."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Method:
    imitates: bool = False  # It needs demonstrations.
    layered: bool = False  # It has a level for each --scheduler_k, above the lowest.
    styled: bool = False  # Its top level is given a random latent.
    pretrains: bool = False  # Its skills are first learned from the recognition reward alone.
    guided: bool = False  # Its level 1 masks level 0. Its parts may use demonstrations, if any.
    learns: bool = True  # If not, its policy is uniform, and it ignores the options of learning.
    # In a list of values for each level, the last serves all the levels above.
    defaults: dict[str, Any] = field(default_factory=dict)


_ADVERSARIAL = {"env_reward_scale": 0.0, "critic_scale": 1.0}

METHODS = {
    "random": Method(learns=False, defaults={"n_itr": 10, "env_reward_scale": 0.0}),
    "trpo": Method(),
    "dqn": Method(defaults={"algo": "dqn"}),
    # With no reward, the clone's iterations only measure its return.
    "bc": Method(imitates=True, defaults={"n_itr": 10, "env_reward_scale": 0.0}),
    "gail": Method(imitates=True, defaults=_ADVERSARIAL),
    "infogail": Method(
        imitates=True, styled=True, defaults=_ADVERSARIAL | {"recognition_scale": 0.1}
    ),
    "hgail": Method(
        imitates=True, layered=True, styled=True, defaults=_ADVERSARIAL | {"recognition_scale": 0.1}
    ),
    "hrl": Method(
        layered=True,
        pretrains=True,
        defaults={
            "recognition_model": "directions",
            "trpo_step_size": [0.01, 0.04],
            "bc_weight": 0.005,
        },
    ),
    "guided": Method(
        layered=True, guided=True, defaults={"scheduler_k": [1], "algo": ["replay", "trpo"]}
    ),
}
