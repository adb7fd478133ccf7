"""The logs of a set of runs as one pandas data frame."""

import numpy as np
import pandas as pd

from hgail.suite.folders import Folders, find_runs, flatten_folders
from hgail.suite.groups import group_runs
from hgail.suite.settings import collapse


def load_results(folder: Folders, *more: Folders) -> pd.DataFrame:
    """Load one row for each iteration of each run found under the folders.

    The columns are `run` (its folder), `group` (the label that its seeds share), `seed`, `state`,
    those of progress.csv, and the settings (`env_kwargs.g` for a nested one). A run that has logged
    nothing has one row with no metrics, so every launched run is counted.
    """
    groups = group_runs(find_runs(flatten_folders([folder, *more])))
    members = [(group.label(), run) for group in groups for run in group.runs]
    logs = [run.progress if len(run.progress) else pd.DataFrame(index=[0]) for _, run in members]
    identities = pd.DataFrame(
        {"run": str(run.folder), "group": label, "seed": run.seed, "state": run.state}
        for label, run in members
    )
    settings = pd.DataFrame(
        {name: collapse(value) for name, value in run.settings.items()} for _, run in members
    )
    owner = np.repeat(np.arange(len(logs)), [len(log) for log in logs])
    metrics = pd.concat(logs, ignore_index=True)
    metrics = metrics.rename(columns={name: f"{name}_logged" for name in identities})
    settings = settings.rename(columns={k: f"{k}_setting" for k in [*identities, *metrics]})
    return pd.concat([_repeat(identities, owner), metrics, _repeat(settings, owner)], axis=1)


def _repeat(per_run: pd.DataFrame, owner: np.ndarray) -> pd.DataFrame:
    """Select row `owner[i]` for each i. Text columns become categorical to save memory."""
    text = per_run.select_dtypes(exclude=["number", "bool"]).columns
    return per_run.astype(dict.fromkeys(text, "category")).take(owner).reset_index(drop=True)
