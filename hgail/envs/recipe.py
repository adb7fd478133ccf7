"""A picklable description of how to build an environment, in this process or in another."""

import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

import gymnasium
from gymnasium import wrappers

from hgail.data.spec import EnvSpec
from hgail.envs.info_mask import MaskFromInfo
from hgail.envs.legacy import LegacyEnv, is_legacy
from hgail.envs.sources import Source
from hgail.errors import InputError, exit_as_error, with_user_line
from hgail.options.references import Reference

Wrapper = Reference | Callable[[gymnasium.Env], gymnasium.Env]

LAST_RESORT_LIMIT = 10_000  # The time limit for an episode that must end but has no other limit.
BOOKKEEPING = (wrappers.TimeLimit, wrappers.OrderEnforcing, wrappers.PassiveEnvChecker)
_KEEP_STATISTICS = {"NormalizeObservation", "NormalizeReward"}
_INTERFACE = ("reset", "step", "observation_space", "action_space")


@dataclass(frozen=True)
class Recipe:
    source: Source
    kwargs: dict[str, Any]
    wrappers: tuple[Wrapper, ...]
    max_path_length: int | None
    mask_in_info: gymnasium.Space | None = field(default=None, compare=False)  # Found by a trial.

    @property
    def name(self) -> str:
        return self.source.name

    def build(self, render_mode: str | None = None) -> gymnasium.Env:
        """Build a new environment, with its time limit as the outermost wrapper."""
        return self.with_time_limit(self.build_original(render_mode))

    def build_original(self, render_mode: str | None = None) -> gymnasium.Env:
        """Build a new environment with the user's wrappers and its original time limit."""
        try:
            env = self._adapt(self.source.create(self.kwargs, render_mode))
            if render_mode:
                env.unwrapped.render_mode = render_mode
            for wrapper in self.wrappers:
                wrap = wrapper.build(None, env) if isinstance(wrapper, Reference) else wrapper(env)
                env = self._adapt(wrap)
        except InputError:
            raise
        except SystemExit as error:
            raise exit_as_error(f"Making {self.name}", error) from error
        except Exception as error:
            given = f" with the arguments {self.kwargs}" if self.kwargs else ""
            failure = f"Making {self.name}{given} failed: {error!r}."
            raise InputError(with_user_line(failure, error)) from error
        _refuse_running_statistics(self.name, env)
        return env

    def with_time_limit(self, env: gymnasium.Env) -> gymnasium.Env:
        horizon = self.max_path_length or _horizon(env, _own_layers(env))
        if not horizon and (inner := own_horizon(env)):
            # The limit belongs to an inner environment, which may run several episodes in one.
            horizon = max(inner, LAST_RESORT_LIMIT)
        env = bare(env)
        if self.max_path_length:
            for limit in time_limits(layers_of(env)):
                limit._max_episode_steps = sys.maxsize
        env = wrappers.TimeLimit(env, horizon) if horizon else env
        return env if self.mask_in_info is None else MaskFromInfo(env, self.mask_in_info)

    def _adapt(self, env: Any) -> gymnasium.Env:
        if hasattr(env, "observe") and isinstance(getattr(env, "spec", None), EnvSpec):
            from hgail.envs.adapter import GymnasiumAdapter  # Only this path needs TensorFlow.

            return GymnasiumAdapter(env)
        if isinstance(env, gymnasium.vector.VectorEnv) or hasattr(env, "step_async"):
            raise InputError(
                f"{self.name} is a vector environment. Give a single one: hgail makes the copies."
            )
        if missing := [name for name in _INTERFACE if not hasattr(env, name)]:
            raise InputError(
                f"Making {self.name} gave {env!r:.100}, which is not an environment: it has no "
                f"{', '.join(missing)}."
            )
        return LegacyEnv(env) if is_legacy(env) else env


def bare(env: gymnasium.Env) -> gymnasium.Env:
    """Strip the outer wrappers that only count steps or check calls."""
    if type(env) not in BOOKKEEPING:
        return env
    inner = env.env  # type: ignore[attr-defined]
    # A user may have assigned other spaces to whichever layer was outermost.
    same = env.observation_space is inner.observation_space
    return bare(inner) if same and env.action_space is inner.action_space else env


def own_horizon(env: gymnasium.Env) -> int | None:
    """Return the tightest of an environment's time limits, or else the one that it declares."""
    return _horizon(env, layers_of(env))


def _horizon(env: gymnasium.Env, layers: Iterable[Any]) -> int | None:
    if limits := [limit._max_episode_steps for limit in time_limits(layers)]:
        return int(min(limits))
    core: Any = env.unwrapped
    if isinstance(core, LegacyEnv):
        return core.horizon
    task = compiled_task(core)
    return task.spec.horizon if task else getattr(core.spec, "max_episode_steps", None)


def compiled_task(env: gymnasium.Env) -> Any:
    """Return the `CompiledEnv` that `env` adapts, or None, without importing TensorFlow."""
    adapter = sys.modules.get("hgail.envs.adapter")
    return vars(env)["task"] if adapter and type(env) is adapter.GymnasiumAdapter else None


def member(env: gymnasium.Env, name: str, default: Any = None) -> Any:
    """Return an optional attribute from the outermost wrapper or environment that has it."""
    owners = [*_own_layers(env), compiled_task(env.unwrapped)]
    return next((getattr(owner, name) for owner in owners if hasattr(owner, name)), default)


def layers_of(env: Any) -> Iterator[Any]:
    while hasattr(env, "step"):
        yield env
        env = getattr(env, "__dict__", {}).get("env")


def _own_layers(env: gymnasium.Env) -> list[Any]:
    """Return the wrappers and the environment, but no inner `env` that the environment holds."""
    if isinstance(env.unwrapped, LegacyEnv):
        return [*layers_of(env)]
    return [*takewhile(lambda layer: layer is not env.unwrapped, layers_of(env)), env.unwrapped]


def _is_a(layer: Any, names: set[str]) -> bool:
    """Match classes by name, so that those of the legacy Gym match as well."""
    return any(cls.__name__ in names for cls in type(layer).__mro__)


def time_limits(layers: Iterable[Any]) -> list[Any]:
    limits = (layer for layer in layers if _is_a(layer, {"TimeLimit"}))
    return [limit for limit in limits if getattr(limit, "_max_episode_steps", None)]


def _refuse_running_statistics(name: str, env: gymnasium.Env) -> None:
    for layer in layers_of(env):
        if _is_a(layer, _KEEP_STATISTICS) or _is_normalising_rllab_wrapper(layer):
            raise InputError(
                f"{name} is wrapped in {type(layer).__name__}, which keeps running statistics "
                "that would not be saved with the policy. Remove it: hgail normalises for itself."
            )


def _is_normalising_rllab_wrapper(layer: Any) -> bool:
    return _is_a(layer, {"NormalizedEnv"}) and any(
        getattr(layer, flag, False) for flag in ("_normalize_obs", "_normalize_reward")
    )
