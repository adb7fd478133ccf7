"""The forms in which a user may give an environment, each of which can create new copies."""

import copy
import dataclasses
import difflib
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Protocol

import gymnasium
from gymnasium.envs.registration import find_highest_version, get_env_id, parse_env_id
from gymnasium.utils import EzPickle

from hgail.errors import InputError, import_extra
from hgail.options.references import Reference, accepts


class Source(Protocol):
    name: str
    given: Any  # The reference, callable or instance.

    def create(self, kwargs: dict[str, Any], render_mode: str | None) -> Any: ...


def find_source(env: Any) -> Source:
    if isinstance(env, str):
        env = Reference.parse(env)
    if isinstance(env, Reference):
        module, _, name = env.name.rpartition(":")
        is_factory = module and name.isidentifier()
        return Factory(env) if is_factory else Registered(env)
    return Instance(env) if _is_instance(env) else Factory(env)


class Registered:
    """A Gymnasium id, optionally prefixed by the module or file that registers it."""

    def __init__(self, reference: Reference) -> None:
        self.given = reference
        self.name, self._arguments = reference.name, reference.arguments
        self._module, _, self._id = self.name.rpartition(":")

    def create(self, kwargs: dict[str, Any], render_mode: str | None) -> Any:
        if self._module:
            with warnings.catch_warnings():  # A notebook has often imported the file already.
                warnings.filterwarnings("ignore", ".*Overriding environment")
                Reference(f"{self._module}:__name__").load()
        spec = _look_up(self._id)
        if str(spec.entry_point).startswith("gymnasium.envs.mujoco"):
            import_extra("mujoco", "mujoco", self.name)
        rendering = {"render_mode": render_mode} if render_mode else {}
        # Given a spec rather than an id, Gymnasium does not warn that a version is out of date.
        unchecked = dataclasses.replace(spec, disable_env_checker=True, order_enforce=False)
        with _mujoco_messages_as_warnings():
            return gymnasium.make(unchecked, **{**self._arguments, **kwargs, **rendering})


class Factory:
    """A callable, or a reference to one, which each process then imports for itself."""

    def __init__(self, factory: Any) -> None:
        if not (isinstance(factory, Reference) or callable(factory)):
            raise InputError(
                f"{factory!r} is not an environment. Give a Gymnasium id, file.py:factory, "
                "a function that makes an environment, or an environment."
            )
        self.given = factory
        self._first: Any = None
        is_reference, fallback = isinstance(factory, Reference), type(factory).__name__
        self.name = factory.name if is_reference else getattr(factory, "__name__", fallback)

    def create(self, kwargs: dict[str, Any], render_mode: str | None) -> Any:
        factory = self.given
        if isinstance(factory, Reference):
            factory, kwargs = factory.load(), {**factory.arguments, **kwargs}
        if _is_instance(factory):
            return Instance(factory).create(kwargs, render_mode)
        if render_mode and accepts(factory, "render_mode"):
            kwargs = {**kwargs, "render_mode": render_mode}
        with _mujoco_messages_as_warnings():
            env = factory(**copy.deepcopy(kwargs))
        core = getattr(env, "unwrapped", env)
        if core is self._first:  # As with `lambda: env`. The copies must not share one instance.
            return _copy_env(env)
        if self._first is None:
            self._first = core
        return env

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_first": None}


class Instance:
    """An existing environment, which is copied and never stepped itself."""

    def __init__(self, env: Any) -> None:
        core = getattr(env, "unwrapped", env)
        self.name = getattr(getattr(core, "spec", None), "id", type(core).__name__)
        self.given = env

    def create(self, kwargs: dict[str, Any], render_mode: str | None) -> Any:
        if kwargs:
            raise InputError(
                f"{self.name} is already made, so it cannot take the arguments {kwargs}. "
                "Give a function that makes it."
            )
        return _copy_env(self.given)


@contextmanager
def _mujoco_messages_as_warnings() -> Iterator[None]:
    """Turn MuJoCo's messages into warnings. It would print each one and write a log file."""
    mujoco = sys.modules.get("mujoco")
    if mujoco is None:
        yield
        return
    messages: list[str] = []
    handler = mujoco.get_mju_user_warning()
    mujoco.set_mju_user_warning(messages.append)
    try:
        yield
    finally:
        mujoco.set_mju_user_warning(handler)
    for message in messages:
        if "deprecated" not in message:  # Gymnasium's own models use deprecated attributes.
            warnings.warn(f"MuJoCo: {message}", stacklevel=1)


def _is_instance(env: Any) -> bool:
    return hasattr(env, "step") and not isinstance(env, type)


def _copy_env(env: Any) -> Any:
    core, memo = getattr(env, "unwrapped", env), dict[int, Any]()
    try:
        if isinstance(core, EzPickle):
            # EzPickle copies by calling the constructor again, which loses any later change.
            duplicate = memo[id(core)] = object.__new__(type(core))
            vars(duplicate).update(copy.deepcopy(vars(core), memo))
        return copy.deepcopy(env, memo)
    except Exception as error:
        raise InputError(
            f"Many copies of the environment are needed, but copying it failed: {error!r}. "
            "Give a function that makes a new one at each call."
        ) from error


def _look_up(env_id: str) -> gymnasium.envs.registration.EnvSpec:
    if env_id in gymnasium.registry:
        return gymnasium.registry[env_id]
    with suppress(gymnasium.error.Error):  # A malformed id is reported below.
        namespace, name, version = parse_env_id(env_id)
        if version is None and (latest := find_highest_version(namespace, name)) is not None:
            env_id = get_env_id(namespace, name, latest)
            warnings.warn(f"No version was given, so {env_id} is used.", stacklevel=1)
            return gymnasium.registry[env_id]
    known = {name.lower().removeprefix("hgail/"): name for name in gymnasium.registry}
    near = [known[name] for name in difflib.get_close_matches(env_id.lower(), known, cutoff=0.75)]
    guess = f" Did you mean {' or '.join(near)}?" if near else ""
    raise InputError(
        f"Unknown environment {env_id!r}.{guess} Give a Gymnasium id, module:Name-v0 for one that "
        "a module registers, or file.py:factory."
    )
