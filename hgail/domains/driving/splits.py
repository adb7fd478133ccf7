"""The division of scenes and frames into training and held-out splits."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse

from hgail.domains.driving.scenes import Scene

SPLITS = ("train", "test", "all", "fit", "validation")
_QUARTERS = {"train": (0, 1, 2), "test": (3,), "fit": (0, 1), "validation": (2,)}
_LONG_SCENE = 1200  # In frames. A quarter of such a scene is long enough for an episode.
_WINDOW, _VARIED = 8, 6  # The frames in a fingerprint, and the distinct displacements it needs.
_SHARED = 0.12  # Scenes that share more of their fingerprints overlap. Chance gives 0.05.


def select_split(scenes: Sequence[Scene], split: str) -> list[Scene]:
    """Return a split. `test` is the last quarter of each long scene and every fourth short one.

    `train` is the rest, and is divided into `fit` and `validation` for tuning. Short scenes that
    overlap in time all go to the split of the first of them.
    """
    if split == "all":
        return list(scenes)
    short = [scene for scene in scenes if np.ptp(scene.frame) < _LONG_SCENE]
    places, parts = iter(_first_overlapping(short) if short else []), []
    for scene in scenes:
        elapsed = scene.frame - scene.frame.min()
        if elapsed.max() >= _LONG_SCENE:
            quarter = 4 * elapsed // (elapsed.max() + 1)
        else:
            quarter = np.full(len(elapsed), next(places) % 4)
        parts.append(scene.only(np.isin(quarter, _QUARTERS[split])))
    return [scene for scene in parts if len(scene.track)]


def _first_overlapping(scenes: Sequence[Scene]) -> np.ndarray:
    """Return, for each scene, the index of the first scene connected to it by shared traffic."""
    prints = [_fingerprints(scene) for scene in scenes]
    counts = np.array([len(x) for x in prints])
    known, which = np.unique(np.concatenate(prints), return_inverse=True)
    entries = np.ones(len(which)), (np.repeat(np.arange(len(scenes)), counts), which)
    has = sparse.csr_array(entries, shape=(len(scenes), len(known) + 1))
    shared = (has @ has.T).tocoo()
    shared.data *= shared.data > _SHARED * np.minimum(counts[shared.row], counts[shared.col])
    shared.eliminate_zeros()
    groups = sparse.csgraph.connected_components(shared, directed=False)[1]
    return np.unique(groups, return_index=True)[1][groups]


def _fingerprints(scene: Scene) -> np.ndarray:
    """Hash short windows of displacements, since ids and coordinates differ between files."""
    moves = np.rint(100 * np.diff(scene.position[:, 0], prepend=[0] * _WINDOW)).astype(np.int64)
    windows = sliding_window_view(moves, _WINDOW)
    varied = np.count_nonzero(np.diff(np.sort(windows)), axis=1) + 1 >= _VARIED
    return np.unique(windows[varied] @ 211 ** np.arange(_WINDOW))
