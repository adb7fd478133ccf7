"""The environment that a stored run is played in: its own, or one that the user names."""

import os
import warnings
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from hgail.envs.environment import Environment, make_env
from hgail.envs.goal import without_unseen_goals
from hgail.errors import InputError
from hgail.options.options import DECLARATIONS
from hgail.options.references import Reference
from hgail.options.resolution import restored
from hgail.runs.folder import Run
from hgail.runs.task import environment_of, require_same_spaces
from hgail.runs.trust import ENVIRONMENT_CODE, require_trust
from hgail.runs.user_code import warn_of_edits, with_files_moved


class PlayedEnv:
    """What `--env` and `--env_kwargs` make of a run's environment. Nothing runs until `make`.

    variant: the run's, with that environment, and with its other files where they now lie.
    """

    def __init__(
        self, run: Run, env: Any = None, env_kwargs: Mapping[str, Any] | None = None
    ) -> None:
        stored = run.variant
        self._run, self._given = run, dict(env_kwargs or {})
        self._env = DECLARATIONS["env"].check("env", env) if isinstance(env, str) else env
        self._is_own = env is None or _is_own(self._env, stored)
        trained = Reference.parse(stored["env"] or "")
        self.variant, self._inherited = stored, restored(stored).env_kwargs
        if not self._is_own:
            if dropped := trained.arguments | self._inherited:
                self._warn_of(dropped.keys() - self._given.keys())
            self._inherited = {}
        elif env is not None:
            self._inherited = trained.arguments | self._inherited
        if isinstance(self._env, str):
            named = Reference.parse(self._env)
            self._inherited = {k: v for k, v in self._inherited.items() if k not in named.arguments}
            if self._is_own:
                self.variant = _beside(stored, trained.file, named.file) | {"env": self._env}

    def require_trust(self, trust_code: bool, also: Collection[str] = ()) -> None:
        """Check what is taken from the run: its environment, and the options `also`."""
        names = {*ENVIRONMENT_CODE, *also} - (set() if self._env is None else {"env"})
        if isinstance(self._env, Environment):  # It has its arguments and wrappers already.
            names -= set(ENVIRONMENT_CODE)
        inherited = {key: x for key, x in self._inherited.items() if key not in self._given}
        require_trust(self._run, names, trust_code, self.variant | {"env_kwargs": inherited})

    def make(self) -> Environment:
        run, env = self._run, self._env
        changes: dict[str, Any] = {"env_kwargs": self._inherited | self._given}
        if isinstance(env, Environment):
            env = make_env(env, self._given)
        if env is not None or self._given:
            changes["vectorize"] = "auto"
        is_recorded = self._is_own and run.variant["env"]
        warn_of_edits(run, self.variant, ENVIRONMENT_CODE if is_recorded else ["env_wrapper"])
        made = environment_of(restored(self.variant, **changes), env)
        if made is None:
            raise InputError(
                f"{run} does not name an environment that can be made again. Give --env, or in "
                "Python env=."
            )
        made = without_unseen_goals(made, run.spec.observation_space)
        require_same_spaces(made.env_spec, made.name, run.spec, str(run))
        return made.for_evaluation(self._given)

    def _warn_of(self, dropped: Collection[str]) -> None:
        if dropped and not isinstance(self._env, Environment):
            warnings.warn(
                f"This is not the environment that {self._run} was trained in, so it does not get "
                f"that one's {', '.join(sorted(dropped))}. Give any that apply with --env_kwargs.",
                stacklevel=2,
            )


def _is_own(env: Any, variant: Mapping[str, Any]) -> bool:
    """Whether `env` is the id, class or function that a run was trained with, wherever it lies."""
    trained = Reference.parse(variant["meta_env_name"] or "")
    name = trained.name.rpartition(":")[2]
    if not isinstance(env, str):
        return getattr(env, "__name__", None) == name
    given = Reference.parse(env)
    if given.name.rpartition(":")[2] != name:
        return False
    # Two modules may each define a `make`. A file that has gone is taken to have been renamed.
    modules = {_module_name(trained), _module_name(given)} - {""}
    return len(modules) < 2 or not name.isidentifier() or _has_gone(trained, variant)


def _module_name(reference: Reference) -> str:
    module = reference.name.rpartition(":")[0]
    return reference.file.stem if reference.file else module.rpartition(".")[2]


def _has_gone(trained: Reference, variant: Mapping[str, Any]) -> bool:
    file = Reference.parse(variant["env"] or trained.name).file
    return file is not None and not file.exists()


def _beside(variant: Mapping[str, Any], old: Path | None, new: Path | None) -> dict[str, Any]:
    """The variant, with missing files looked for where the environment's has moved to."""

    def moved(file: Path) -> Path:
        if old is None or new is None or file.exists():
            return file
        return (new.parent / os.path.relpath(file, old.parent)).resolve()

    return with_files_moved(variant, moved)
