"""The state of training on disk: one .npz of arrays, with their nesting as JSON. No pickle."""

import copy
import json
import warnings
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from hgail.data.skeleton import from_skeleton, to_skeleton
from hgail.data.tree import Tree
from hgail.errors import InputError, RunError
from hgail.runs.files import replacing
from hgail.runs.folder import Run
from hgail.runs.progress import iterations_logged


class Checkpoints:
    """The files `checkpoints/itr_N.npz`, each the state after N iterations."""

    def __init__(self, run: Path) -> None:
        self.folder = run / "checkpoints"

    @property
    def iterations(self) -> list[int]:
        numbers = (path.stem.removeprefix("itr_") for path in self.folder.glob("itr_*.npz"))
        return sorted(int(number) for number in numbers if number.isdigit())

    @property
    def last_written(self) -> int | None:
        """The latest iteration that has a file, even a damaged one."""
        numbers = (path.stem.removeprefix("itr_") for path in self.folder.glob("itr_*"))
        return max((int(number) for number in numbers if number.isdigit()), default=None)

    def path(self, which: str | int = "latest") -> Path:
        return self._path(self.number(which))

    def number(self, which: str | int = "latest") -> int:
        """`which` is `latest`, `warm_start` (the first that is kept) or a number."""
        kept = self.iterations
        if not kept:
            raise InputError(f"{self.folder.parent} has no checkpoint yet. Resume it first.")
        name = str(which).removesuffix(".npz").rpartition("itr_")[2].replace("-", "_")
        named = {"latest": kept[-1], "warm_start": kept[0]}
        number = int(name) if name.isdigit() else named.get(name)
        if number is None or number not in kept:
            raise InputError(
                f"{self.folder.parent} has no checkpoint {which}. It has latest, warm_start and "
                f"the iterations {', '.join(map(str, kept))}."
            )
        return number

    def read(self, which: str | int = "latest") -> Tree:
        """The state, with NumPy arrays and numbers, and dicts in the place of named tuples."""
        path = self.path(which)
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
                nesting = json.loads(arrays["nesting"].tobytes())
                return from_skeleton(
                    nesting, fetch=lambda x: arrays[x["array"]][()] if type(x) is dict else x
                )
        except (OSError, ValueError, KeyError, EOFError, RuntimeError, BadZipFile) as error:
            raise InputError(f"The checkpoint {path} is damaged: {error}") from error

    def read_last_whole(self) -> Tree:
        """The latest state that can be read, or None if there is no checkpoint."""
        for number in reversed(self.iterations):
            try:
                return self.read(number)
            except InputError as error:
                if number == self.iterations[0]:
                    raise
                warnings.warn(f"{error}. Going on from the one before.", stacklevel=2)
                self._path(number).rename(self._path(number).with_suffix(".damaged"))
        return None

    def write(self, state: Tree, keep: int) -> None:
        """Add a checkpoint, and only then drop old ones."""
        arrays: dict[str, Any] = {}

        def store(leaf: Any) -> Any:
            if type(leaf) in (bool, int, float, str):
                return leaf
            if not hasattr(leaf, "dtype") or (array := np.asarray(leaf)).dtype == object:
                raise _unstorable(f"a {type(leaf).__name__}")
            arrays[name := str(len(arrays))] = array
            return {"array": name}

        nesting = json.dumps(to_skeleton(state, store), default=_plain_key).encode()
        self.folder.mkdir(exist_ok=True)
        with replacing(self._path(state["itr"])) as file:
            np.savez(file, nesting=np.frombuffer(nesting, np.uint8), **arrays)
        self.prune(keep)

    def make_warm_start(self, itr: int) -> None:
        """Let the checkpoint after `itr` iterations be the one that is always kept."""
        for number in self.iterations:
            if number < itr:
                self._path(number).unlink()

    def prune(self, keep: int) -> None:
        """Drop all but the warm start's and the `keep` latest."""
        for number in self.iterations[1:][:-keep]:
            self._path(number).unlink()
        for left_by_a_kill in self.folder.glob(".*.partial"):
            left_by_a_kill.unlink()

    def _path(self, number: int) -> Path:
        return self.folder / f"itr_{number:06d}.npz"


def read_for_use(run: Run, which: str | int = "latest") -> Tree:
    """A checkpoint to play or to start from, with a warning if the run has no final one."""
    checkpoints = Checkpoints(run.path)
    number, logged = checkpoints.number(which), iterations_logged(run.path / "progress.csv")
    if run.state not in ("finished", "unknown"):
        warnings.warn(
            f"{run} is unfinished ({run.state}). This is its checkpoint after {number} of "
            f"{run.variant['n_itr']} iterations.",
            stacklevel=2,
        )
    elif number == checkpoints.iterations[-1] < logged:
        warnings.warn(
            f"{run} logged {logged} iterations, but its last checkpoint is that after {number}.",
            stacklevel=2,
        )
    return checkpoints.read(number)


def like(template: Tree, stored: Tree) -> Tree:
    """`stored`, with its dicts of the kinds that `template` has there, such as named tuples."""
    if hasattr(template, "_fields") and isinstance(stored, dict):
        return type(template)(**like(template._asdict(), stored))
    if isinstance(template, dict) and isinstance(stored, dict):
        restored = copy.copy(template)  # A defaultdict keeps its factory.
        restored.clear()
        restored.update({key: like(template.get(key), value) for key, value in stored.items()})
        return restored
    sequences = isinstance(template, list | tuple) and isinstance(stored, list | tuple)
    if sequences and len(template) == len(stored):
        return type(stored)(map(like, template, stored, strict=True))
    return stored


def _plain_key(key: Any) -> Any:
    if not isinstance(key, np.generic):
        raise _unstorable(f"a dict with a key of type {type(key).__name__}")
    return key.item()


def _unstorable(found: str) -> RunError:
    return RunError(
        f"A part's state holds {found}, which can't be stored. Use arrays, numbers and text, in "
        "dicts, lists and tuples."
    )
