"""A run's folder: its settings, its status, and who may write to it. No TensorFlow."""

import itertools
import os
import re
import shlex
import shutil
import uuid
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hgail.data.spec import EnvSpec
from hgail.errors import InputError
from hgail.options.options import Options
from hgail.options.resolution import restored
from hgail.runs.files import locked, read_json, write_json

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 2  # Version 2 adds the base policy, which a reader of version 1 would ignore.


@dataclass(frozen=True)
class Run(os.PathLike[str]):
    """A run on disk. It can be passed wherever a path can."""

    path: Path

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> "Run":
        run = cls(Path(path).expanduser())
        if not (run.path / "variant.json").is_file():
            found = "has no variant.json" if run.path.exists() else "does not exist"
            raise InputError(f"{run.path} is not a run's folder: it {found}.")
        version = run.variant.get("format_version")
        if not isinstance(version, int):
            raise InputError(f"{run.path} was not made by hgail: it has no format_version.")
        if version > FORMAT_VERSION:
            raise InputError(
                f"{run.path} has format version {version}, but this hgail reads up to "
                f"{FORMAT_VERSION}. Upgrade hgail."
            )
        return run

    @classmethod
    def create(cls, options: Options, stem: str, fill: Callable[["Run"], None]) -> "Run":
        """Make the folder. With no `exp_name` it takes a free one from `stem`."""
        numbered = (f"{as_folder_name(stem)}-{index}" for index in itertools.count(1))
        for name in [options.exp_name] if options.exp_name else numbered:
            target = Path(options.exp_dir, name).expanduser()
            if not is_taken(target):
                options.exp_name = name
                if filled_and_placed(target, fill):
                    return cls(target)
        raise already_exists(target)

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return str(self.path)

    @property
    def variant(self) -> dict[str, Any]:
        return read_json(self.path / "variant.json")

    @property
    def options(self) -> Options:
        return restored(self.variant)

    @property
    def spec(self) -> EnvSpec:
        variant = self.variant
        return replace(
            EnvSpec.from_json(variant["meta_spec"]), inferred=not variant["meta_env_name"]
        )

    @property
    def searches(self) -> list[dict[str, Any]]:
        """What the warm start found for each latent, lowest first. Empty if there was none."""
        return self.variant.get("meta_warm_start", {}).get("latents", [])

    @property
    def status(self) -> dict[str, str]:
        """`state` is running, finished, interrupted or failed, and `reason` says why."""
        return read_json(self.path / "status.json")

    @property
    def state(self) -> str:
        """That of `status`, or unknown for a copy of the run that lacks status.json."""
        return self.status["state"] if (self.path / "status.json").exists() else "unknown"

    @property
    def progress(self) -> "pd.DataFrame":
        """progress.csv."""
        import pandas as pd

        return pd.read_csv(self.path / "progress.csv")

    def write_variant(self, variant: dict[str, Any]) -> None:
        write_json(self.path / "variant.json", variant)

    def write_status(self, state: str, reason: str = "") -> None:
        write_json(self.path / "status.json", {"state": state, "reason": reason})

    def locked(self) -> AbstractContextManager[None]:
        """The right to write."""
        return locked(self.path / ".lock", f"Another process is training {self}. Stop it first.")


def as_folder_name(text: str) -> str:
    """`text`, without what a shell or a file system would take for its own."""
    return re.sub(r"[^\w.,=-]+", "_", text).strip("._-")


def is_taken(path: Path) -> bool:
    return path.exists() and (not path.is_dir() or any(path.iterdir()))


def resume_command(path: Path) -> str:
    return f"hgail resume {shlex.quote(str(path))}"


def already_exists(path: Path) -> InputError:
    return InputError(
        f"{path} already exists, and a run never overwrites another. Choose another --exp_name, "
        f"or go on with it: {resume_command(path)}"
    )


def refuse_a_runs_log(flag: str, path: Path) -> None:
    """Call this before a table is written to `path`."""
    if path.is_file() and path.resolve().name == "progress.csv":
        raise InputError(f"{flag} {path} would overwrite a run's log. Choose another name.")


def filled_and_placed(target: Path, fill: Callable[[Run], None]) -> bool:
    """Make a run's folder, whole or not at all. False if another process took the name first."""
    draft = target.with_name(f".{uuid.uuid4().hex}")
    try:
        draft.mkdir(parents=True)
    except OSError as error:
        raise InputError(f"Can't make a run in {target.parent}: {error.strerror}.") from error
    try:
        fill(Run(draft))
        draft.rename(target)
    except OSError:
        if not is_taken(target):
            raise
        return False
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return True
