"""`make_env`, which turns any description of an environment into one that hgail can train in."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import gymnasium

from hgail.data.masks import choices_of
from hgail.data.spaces import array_dtype, map_space
from hgail.data.spec import EnvSpec
from hgail.envs.action_repeat import horizon_in_own_steps
from hgail.envs.info_mask import mask_space_in_info
from hgail.envs.recipe import Recipe, Wrapper, bare, compiled_task, member
from hgail.envs.sources import Registered, find_source
from hgail.envs.vector import VectorEnv, pool
from hgail.envs.vector.local import LocalVector
from hgail.envs.vector.subprocesses import SubprocessVector
from hgail.envs.vector.trial import run_trial
from hgail.errors import InputError, import_extra
from hgail.options.options import DECLARATIONS
from hgail.options.references import Reference

if TYPE_CHECKING:
    from hgail.envs.protocol import CompiledEnv

# These are keyed by entry point, so that an id registered again for another class does not match.
_COMPILED_EQUIVALENTS = {
    "gymnasium.envs.classic_control.pendulum:PendulumEnv": "Pendulum",
    "gymnasium.envs.classic_control.cartpole:CartPoleEnv": "CartPole",
    "gymnasium.envs.classic_control.mountain_car:MountainCarEnv": "MountainCar",
    "gymnasium.envs.classic_control.continuous_mountain_car:Continuous_MountainCarEnv": (
        "MountainCarContinuous"
    ),
}
# A subprocess needs this much work per step to outweigh the cost of its messages.
_SECONDS_FOR_A_PROCESS = 300e-6
_SECONDS_OF_BOOKKEEPING = 10e-6  # The overhead that a timing trial adds to each step.


def make_env(
    env: Any,
    kwargs: Mapping[str, Any] | None = None,
    wrappers: Sequence[str | Wrapper] = (),
    max_path_length: int | None = None,
    vectorize: str = "auto",
) -> "Environment":
    """Make an environment from parsed options, a Gymnasium id, `file.py:factory`, `module:factory`,
    a callable or an instance.

    `kwargs` go to the id or factory, and `wrappers` are applied innermost first. `max_path_length`
    replaces the environment's own time limit. Given options or an `Environment`, the other
    arguments add to or override its own.
    """
    if hasattr(env, "env_kwargs") and not hasattr(env, "step"):
        if env.env is None:
            raise InputError("No environment was given. Name one with --env.")
        return make_env(
            env.env,
            {**(env.env_kwargs or {}), **(kwargs or {})},
            [*(env.env_wrapper or ()), *wrappers],
            max_path_length or env.max_path_length,
            env.vectorize if vectorize == "auto" else vectorize,
        )
    if max_path_length is not None and max_path_length < 1:
        raise InputError(f"max_path_length must be at least 1, not {max_path_length}.")
    if isinstance(env, Environment):
        base, vectorize = env.recipe, env.vectorize if vectorize == "auto" else vectorize
    else:
        base = Recipe(find_source(env), {}, (), None)
    recipe = Recipe(
        base.source,
        {**base.kwargs, **(kwargs or {})},
        (*base.wrappers, *(Reference.parse(w) if isinstance(w, str) else w for w in wrappers)),
        int(max_path_length) if max_path_length else base.max_path_length,
    )
    if isinstance(env, Environment) and (recipe, vectorize) == (base, env.vectorize):
        return env
    return Environment(recipe, vectorize)


class Environment(gymnasium.Wrapper):
    """A Gymnasium environment that can also build and vectorise copies of itself.

    env_spec: the spaces and the effective horizon.
    own_horizon: the time limit without `max_path_length`.
    task: the underlying `CompiledEnv`, if the environment was written as one.
    """

    def __init__(self, recipe: Recipe, vectorize: str = "auto") -> None:
        given = recipe.build_original()
        self.own_horizon = horizon_in_own_steps(given)
        if not compiled_task(given.unwrapped):
            recipe = replace(recipe, mask_in_info=mask_space_in_info(given))
        super().__init__(recipe.with_time_limit(given))
        self.recipe, self.name = recipe, recipe.name
        self.vectorize = DECLARATIONS["vectorize"].check("vectorize", vectorize)
        self.task = compiled_task(self.unwrapped)
        horizon = recipe.max_path_length or self.own_horizon
        self.env_spec = EnvSpec(self.observation_space, self.action_space, horizon)
        for space in (self.observation_space, self.action_space):
            map_space(array_dtype, space)
        choices_of(self.env_spec)
        self._check_vectorize()

    @cached_property
    def compiled(self) -> "CompiledEnv | None":
        """The same environment as tensor functions, if there is one and `vectorize` allows it."""
        if self.vectorize not in ("auto", "compiled") or not self._can_compile:
            return None
        from hgail.envs.compiled.horizon import with_spec

        equivalent = f"hgail.envs.compiled.classic:{self._compiled_equivalent}"
        return with_spec(self.task or Reference(equivalent).build(), self.env_spec)

    def hook(self, name: str, default: Any = None) -> Any:
        """Return an optional member of the environment. `hgail.envs.protocol` lists them."""
        return member(self.env, name, default)

    def for_evaluation(self, given: Mapping[str, Any] | None = None) -> "Environment":
        """Return the environment with its `evaluation_kwargs`, which those `given` override."""
        own = self.hook("evaluation_kwargs")
        own = own(given or {}) if callable(own) else own
        return make_env(self, {**own, **(given or {})}) if own else self

    def make(self, render_mode: str | None = None) -> gymnasium.Env:
        """Build a new Gymnasium environment of this kind."""
        if render_mode and "classic_control" in type(self.unwrapped).__module__:
            import_extra("pygame", "video", f"Drawing {self.name}")
        return self.recipe.build(render_mode)

    def vector(self, n: int, threads: int = 1) -> VectorEnv:
        """Return a vector environment of `n` new copies, which uses at most `threads` cores."""
        recipe, spec = self.recipe, self.env_spec
        if self.vectorize == "subprocess":
            processes = min(n, max(threads, 2))
            return SubprocessVector(recipe, spec, n, processes, run_trial(recipe, spec))
        if self.vectorize == "envpool" or (self.vectorize == "auto" and self._pool_is_usable()):
            return pool.PoolVector(self._stock_spec.id, spec, threads)
        if self.vectorize == "auto" and min(n, threads) > 1 and not self.task:
            return self._fastest_vector(n, threads)
        return LocalVector(recipe, spec)

    def _fastest_vector(self, n: int, threads: int) -> VectorEnv:
        trial = run_trial(self.recipe, self.env_spec)
        work = n * (trial.seconds - _SECONDS_OF_BOOKKEEPING)
        processes = min(n, threads, int(work / _SECONDS_FOR_A_PROCESS))
        if processes > 1 and not trial.shares_randomness:
            with suppress(InputError):  # Stepping in this process gives the same results.
                return SubprocessVector(self.recipe, self.env_spec, n, processes, trial)
        return LocalVector(self.recipe, self.env_spec)

    @property
    def _stock_spec(self) -> Any:
        """Gymnasium's spec, if the user gave an id and changed nothing but its time limit."""
        spec = self.unwrapped.spec
        untouched = isinstance(self.recipe.source, Registered) and bare(self.env) is self.unwrapped
        return spec if untouched and spec and not (spec.kwargs or self.recipe.wrappers) else None

    @property
    def _compiled_equivalent(self) -> str | None:
        spec = self._stock_spec
        return _COMPILED_EQUIVALENTS.get(str(spec.entry_point)) if spec else None

    @property
    def _can_compile(self) -> bool:
        return bool(self._compiled_equivalent or compiled_task(bare(self.env)))

    def _pool_is_usable(self) -> bool:
        return pool.matches(self._stock_spec) and pool.is_installed()

    def _check_vectorize(self) -> None:
        if self.vectorize == "compiled" and not self._can_compile:
            self._refuse(
                "only a CompiledEnv with no wrappers, and Pendulum, CartPole and MountainCar with "
                "no arguments or wrappers, are compiled"
            )
        if self.vectorize == "subprocess" and self.task:
            self._refuse("it is written in TensorFlow, which subprocesses do not load")
        if self.vectorize == "envpool":
            if not pool.matches(self._stock_spec):
                ids = ", ".join(pool.SAME_AS_GYMNASIUM)
                self._refuse(f"envpool is used only for {ids}, with no arguments or wrappers")
            import_extra("envpool", "mujoco", "--vectorize envpool")

    def _refuse(self, reason: str) -> None:
        raise InputError(
            f"--vectorize {self.vectorize} is not possible for {self.name}: {reason}. "
            "Use --vectorize auto."
        )
