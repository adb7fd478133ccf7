"""The ngsim.h5 of sisl/ngsim_env: for each period, `[vehicles, steps, features]`, zero-padded."""

from collections.abc import Sequence

import numpy as np

from hgail.data.demonstrations import Demonstrations
from hgail.data.readers.archive import Archive, Stored, in_natural_order, read_all
from hgail.data.readers.padded import step_masks, unpadded_lengths
from hgail.data.readers.selection import Selection, listing
from hgail.errors import InputError

ACTIONS = ("accel", "turn_rate_global")
# Backward differences: each row's value describes the action that led to that row.
DIFFERENCES = (*ACTIONS, "jerk", "turn_rate_frenet", "angular_rate_global", "angular_rate_frenet")


def matches(archive: Archive) -> bool:
    periods = (archive.stored(name) for name in archive.children() if name.isdigit())
    return any(isinstance(period, Stored) for period in periods)


def read(archive: Archive, selection: Selection) -> Demonstrations:
    names = archive.attribute("feature_names")
    if names is None:
        raise InputError("The attribute feature_names is missing, so the actions can't be found.")
    features = [name.decode() if isinstance(name, bytes) else str(name) for name in names]
    action_names = selection.action_columns or ACTIONS
    # A policy that saw its previous action among the features would learn to copy it.
    hidden = {*action_names, *DIFFERENCES}
    obs_names = selection.obs_columns or [name for name in features if name not in hidden]
    obs_columns = _positions(obs_names, features)
    action_columns = _positions(action_names, features)

    stored = [archive.tree(name) for name in _periods(archive, selection.split)]
    for period in stored:
        if period.shape[2:] != (len(features),):
            raise InputError(
                f"A period has shape {period.shape}, not [vehicles, steps, {len(features)}] "
                "as feature_names implies."
            )
    periods = [_strip_padding(period) for period in read_all(stored)]
    rows, starts = (np.concatenate(parts) for parts in zip(*periods, strict=True))
    observations, actions, finals = rows[:, obs_columns], rows[:, action_columns], None
    if (lagging := np.isin(action_names, DIFFERENCES)).any():
        actions = np.where(lagging, np.roll(actions, -1, axis=0), actions)
        last = np.append(starts[1:], True)
        finals = observations[last & ~starts]
        observations, actions, starts = observations[~last], actions[~last], starts[~last]
    return Demonstrations(
        observations,
        actions,
        starts,
        terminals=np.zeros_like(starts),  # Leaving the cameras' view is a truncation.
        final_observations=finals,
        obs_columns=tuple(obs_names),
        action_columns=tuple(action_names),
        format="ngsim",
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
