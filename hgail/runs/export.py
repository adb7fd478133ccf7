"""`export`: a run's policies as a SavedModel, which needs only TensorFlow."""

import json
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

from hgail.errors import InputError
from hgail.runs.folder import Run, is_taken

_MOST_CAPACITY = 2**20
_GRAPH = "saved_model.pb"


def export(
    run: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    checkpoint: str | int = "latest",
    latent: Any = None,
    style: Any = None,
    deterministic: bool | None = None,
    seed: int = 0,
    capacity: int = 128,
    overwrite: bool = False,
    levels: Any = None,
    trust_code: bool = False,
) -> Path:
    """Write the folder `out`. `latent`, `style` and `deterministic` are as in `predict`.

    `capacity` is the most items in a sequence, text or graph of an observation.
    """
    if not 1 <= capacity <= _MOST_CAPACITY:
        raise InputError(f"--capacity must be from 1 to {_MOST_CAPACITY:,}, not {capacity}.")
    opened, target = Run.open(run), Path(out).expanduser()
    if is_taken(target) and not (target / _GRAPH).is_file():
        raise InputError(f"{target} exists and is not a SavedModel. Choose another --out.")
    if is_taken(target) and not overwrite:
        raise InputError(f"{target} already holds a SavedModel. --overwrite replaces it.")
    from hgail.runs.agent import load
    from hgail.runs.saved_model import save_model

    agent = load(opened, seed, checkpoint, levels, trust_code=trust_code)
    try:
        target.resolve().parent.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(prefix=".", dir=target.resolve().parent)
    except OSError as error:
        raise InputError(f"Can't write {target}: {error.strerror}.") from error
    with scratch:
        draft = Path(scratch.name, "model")
        save_model(agent, draft, latent, style, deterministic, capacity)
        (draft / "spaces.json").write_text(json.dumps(opened.variant["meta_spec"], indent=1))
        _put_in_place(draft, target)
    return target


def _put_in_place(draft: Path, target: Path) -> None:
    """Entry by entry, so that the user's own files stay. The graph goes first, and comes last."""
    target.mkdir(exist_ok=True)
    (target / _GRAPH).unlink(missing_ok=True)
    for path in sorted(draft.iterdir(), key=lambda path: path.name == _GRAPH):
        shutil.rmtree(target / path.name, ignore_errors=True)
        path.replace(target / path.name)
