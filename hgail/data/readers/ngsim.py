"""The ngsim.h5 of sisl/ngsim_env: for each period, `[vehicles, steps, features]`, zero-padded."""

from collections.abc import Sequence

import numpy as np

from hgail.data.demonstrations import Demonstrations
from hgail.data.readers.archive import Archive, Stored, in_natural_order, read_all
from hgail.data.readers.padded import step_masks, unpadded_lengths
from hgail.data.readers.selection import Selection, listing
from hgail.errors import InputError

ACTIONS = ("accel", "turn_rate_global")


def matches(archive: Archive) -> bool:
    periods = (archive.stored(name) for name in archive.children() if name.isdigit())
    return any(isinstance(period, Stored) for period in periods)


def read(archive: Archive, selection: Selection) -> Demonstrations:
    names = archive.attribute("feature_names")
    if names is None:
        raise InputError("The attribute feature_names is missing, so the actions can't be found.")
    features = [name.decode() if isinstance(name, bytes) else str(name) for name in names]
    action_names = selection.action_columns or ACTIONS
    # A policy that saw its own action among the features would only learn to copy it.
    observation_names = selection.obs_columns or [
        name for name in features if name not in action_names
    ]
    obs_columns, action_columns = (
        _positions(observation_names, features),
        _positions(action_names, features),
    )

    stored = [archive.tree(name) for name in _periods(archive, selection.split)]
    for period in stored:
        if period.shape[2:] != (len(features),):
            raise InputError(
                f"A period has shape {period.shape}, not [vehicles, steps, {len(features)}] "
                "as feature_names implies."
            )
    periods = [_strip_padding(period) for period in read_all(stored)]
    rows, starts = (np.concatenate(parts) for parts in zip(*periods, strict=True))
    # A track ends where the vehicle leaves the cameras' view, which is a truncation.
    terminals = np.zeros_like(starts)
    return Demonstrations(
        rows[:, obs_columns], rows[:, action_columns], starts, terminals=terminals, format="ngsim"
    )


def _periods(archive: Archive, split: str | None) -> list[str]:
    periods = in_natural_order(name for name in archive.children() if name.isdigit())
    if split is not None and split not in periods:
        raise InputError(f"There is no split {split!r}. The periods are {listing(periods)}.")
    return periods if split is None else [split]


def _positions(wanted: Sequence[str], features: list[str]) -> list[int]:
    for name in wanted:
        if name not in features:
            raise InputError(f"There is no feature {name!r}, only {listing(features, 100)}.")
    return [features.index(name) for name in wanted]


def _strip_padding(period: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    kept, starts = step_masks(unpadded_lengths(period), period.shape[1])
    return period[kept], starts
