"""The arguments of `hgail.train`, sorted into options and the objects that no option can name."""

import inspect
import os
import warnings
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from typing import Any, NamedTuple

from hgail.data.demonstrations import Demonstrations
from hgail.envs.environment import Environment, make_env
from hgail.errors import InputError
from hgail.options.options import DECLARATIONS, Options
from hgail.options.references import Reference
from hgail.options.resolution import check_each, chosen_in, resolve
from hgail.runs.transfer import with_inherited

_ENVIRONMENT_OPTIONS = ("env", "env_kwargs", "env_wrapper")
_GROUPS_IN_LEVELS = ("hierarchy", "policy", "trpo", "dqn", "rewards", "critic", "recognition")
_BUILT_INTO_LEVELS = [
    *("method", "discount", "bc_weight", "bc_boost", "demo_noise"),
    *(name for name, declared in DECLARATIONS.items() if declared.group in _GROUPS_IN_LEVELS),
]


class Request(NamedTuple):
    options: Options
    env: Any
    demonstrations: Demonstrations | None
    levels: Sequence[Any] | None


def request_of(
    args: Options | None,
    env: Any,
    demonstrations: Any,
    levels: Sequence[Any] | None,
    overrides: Mapping[str, Any],
) -> Request:
    if args is not None and not isinstance(args, Options):
        raise InputError(f"Pass {args!r} by name, as in train(env=...), or use hgail.parse_args.")
    args = args or (levels[0].built_from if levels else None)
    given = (chosen_in(args) if args else {}) | dict(overrides)
    if levels and env is None and not given.get("env") and hasattr(levels[0].algo.env, "step"):
        env = levels[0].algo.env

    if isinstance(env, str):
        given["env"], env = env, None
    elif isinstance(env, Environment):
        env = make_env(env, **_additions(overrides))
        given |= _options_of(env)
    elif env is not None:
        given["env"] = _name_of(env)
    if isinstance(demonstrations, Demonstrations):
        given["expert_filepath"] = []
        named, order = demonstrations.observations, demonstrations.obs_keys or ()
        if isinstance(named, dict) and named.keys() == set(order):
            given["obs_keys"] = order  # The run's copy of the arrays does not keep it.
    elif isinstance(demonstrations, str | os.PathLike | list | tuple):
        given["expert_filepath"], demonstrations = demonstrations, None
    elif demonstrations is not None:
        raise InputError("demonstrations must be paths, or a hgail.Demonstrations.")

    demonstrated = demonstrations is not None or bool(given.get("expert_filepath"))
    if not demonstrated and "method" not in given:
        demonstrated = _supplies_demonstrations(given, env)
    if levels and "method" not in given:
        flat, layered = ("gail", "hgail") if demonstrated else ("trpo", "hrl")
        given["method"] = args.method if args else layered if len(levels) > 1 else flat
    if given.get("method") == "bc" and env is None and not given.get("env"):
        given.setdefault("n_itr", 0)
    options = resolve(with_inherited(given, demonstrated), demonstrated)
    if options.resume_if_exists and not options.exp_name:
        raise InputError("--resume_if_exists needs --exp_name, to know which run is meant.")
    return Request(options, env, demonstrations, levels)


def warn_of_ignored_options(request: Request) -> None:
    """Levels that are given are not built again, and options that name an environment prevail."""
    options, levels = request.options, request.levels
    if not levels or not (built := levels[0].built_from):
        return
    if late := [x for x in _BUILT_INTO_LEVELS if getattr(built, x) != getattr(options, x)]:
        kept = ", ".join(f"{x} {getattr(built, x)} (not {getattr(options, x)})" for x in late)
        warnings.warn(
            f"The levels were built with {kept}, and stay so. Set the options before "
            "build_hierarchy.",
            stacklevel=3,
        )
    if request.env is None and isinstance(own := levels[0].algo.env, Environment):
        named = _options_of(own)
        typed = {x: getattr(options, x) for x in _ENVIRONMENT_OPTIONS}
        typed |= {"max_path_length": options.max_path_length} if named["max_path_length"] else {}
        if any(DECLARATIONS[x].check(x, named[x]) != value for x, value in typed.items()):
            warnings.warn(
                f"Training takes {options.env} as the options describe it, which is not the "
                "environment that the levels were built with. To train in that, pass it as env=.",
                stacklevel=3,
            )


def _supplies_demonstrations(given: Mapping[str, Any], env: Any) -> bool:
    """Whether the environment has demonstrations of its own, so that the default is to imitate."""
    values = {name: DECLARATIONS[name].default for name in _ENVIRONMENT_OPTIONS} | check_each(given)
    if isinstance(env, Environment):
        return callable(env.hook("demonstrations"))
    if not (env or values["env"]):
        return False
    with closing(
        make_env(env or values["env"], values["env_kwargs"], values["env_wrapper"])
    ) as made:
        return callable(made.hook("demonstrations"))


def _additions(overrides: Mapping[str, Any]) -> dict[str, Any]:
    """The options among `overrides` that alter an environment, as arguments of `make_env`."""
    names = {"env_kwargs": "kwargs", "env_wrapper": "wrappers"}
    names |= {"max_path_length": "max_path_length", "vectorize": "vectorize"}
    given = names.keys() & overrides.keys()
    return {names[name]: DECLARATIONS[name].check(name, overrides[name]) for name in given}


def _options_of(env: Environment) -> dict[str, Any]:
    """The options that make `env` again. If any part of it has no name, they name none of it."""
    recipe = env.recipe
    source, *wrappers = names = [_name_of(x) for x in (recipe.source.given, *recipe.wrappers)]
    named: dict[str, Any] = {"env": None, "env_kwargs": {}, "env_wrapper": []}
    with suppress(InputError):
        kwargs = DECLARATIONS["env_kwargs"].check("env_kwargs", recipe.kwargs)
        if all(names) and kwargs.keys() == recipe.kwargs.keys():
            named = {"env": source, "env_kwargs": kwargs, "env_wrapper": wrappers}
    return named | {"max_path_length": recipe.max_path_length, "vectorize": env.vectorize}


def _name_of(maker: Any) -> str | None:
    """A reference by which another process can find `maker`, if there is one."""
    if isinstance(maker, Reference):
        return str(maker)
    if (inspect.isfunction(maker) or inspect.isclass(maker)) and maker.__module__ != "__main__":
        with suppress(InputError, KeyError):
            return str(Reference.to(maker))
    return None
