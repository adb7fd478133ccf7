"""The environment as an upper level sees it."""

from typing import Any

from gymnasium import Space

from hgail.data.spec import EnvSpec
from hgail.envs.recipe import own_horizon


class SpecWrapperEnv:
    """`env` with other spaces, such as `Discrete(latent_dim)` for actions.

    It says what a level observes and chooses. Only level 0's environment is ever stepped, so `env`
    may also be a bare `EnvSpec`.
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
