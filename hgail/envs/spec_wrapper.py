"""The spaces of an environment as seen by an upper level of the hierarchy."""

from typing import Any

from gymnasium import Space

from hgail.data.spec import EnvSpec
from hgail.envs.recipe import own_horizon


class SpecWrapperEnv:
    """Replaces the spaces of `env`, for example with `Discrete(latent_dim)` as the action space.

    It only describes a level's observations and actions. Only level 0's environment is stepped, so
    `env` may also be a bare `EnvSpec`.
    """

    def __init__(
        self, env: Any, observation_space: Space | None = None, action_space: Space | None = None
    ) -> None:
        inner = getattr(env, "env_spec", env)
        if not isinstance(inner, EnvSpec):
            inner = EnvSpec(env.observation_space, env.action_space, own_horizon(env))
        self.env = env
        self.observation_space = (
            inner.observation_space if observation_space is None else observation_space
        )
        self.action_space = inner.action_space if action_space is None else action_space
        self.env_spec = EnvSpec(self.observation_space, self.action_space, inner.horizon)

    def __repr__(self) -> str:
        return f"SpecWrapperEnv({self.observation_space}, {self.action_space})"
