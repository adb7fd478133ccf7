"""The specification of an environment that a policy is built for."""

from dataclasses import dataclass, field
from typing import Any

from gymnasium import Space

from hgail.data.spaces import space_from_json, space_to_json


@dataclass(frozen=True)
class EnvSpec:
    """An environment's spaces, and its time limit in steps if it has one."""

    observation_space: Space
    action_space: Space
    horizon: int | None = None
    inferred: bool = field(default=False, compare=False, repr=False)  # From data, with no env.

    def to_json(self) -> dict[str, Any]:
        return {
            "observation_space": space_to_json(self.observation_space),
            "action_space": space_to_json(self.action_space),
            "horizon": self.horizon,
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "EnvSpec":
        return cls(
            space_from_json(data["observation_space"]),
            space_from_json(data["action_space"]),
            data["horizon"],
        )
