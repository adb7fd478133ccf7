"""How closely episodes follow the demonstrations. It needs no reward, and no learned model."""

import math

import numpy as np
from gymnasium import Space

from hgail.core.normalizer import CLIP
from hgail.core.program import to_numpy
from hgail.data.demonstrations import Demonstrations
from hgail.data.spaces import map_space
from hgail.data.tree import Tree, leaves, take

_KEYFRAMES, _MOST_FRAMES, _MOST_DEMONSTRATIONS, _MOST_COLUMNS = 32, 400, 256, 1024


def alignment_costs(episode: np.ndarray, demonstrations: np.ndarray) -> np.ndarray:
    """`[E]`: the mean distance from the frames of each demonstration `[E, K, F]` to the frames of
    `episode` `[T, F]` that dynamic time warping matches with them, in order.

    Pace is free, and so is whatever the episode does after its last match: people stop recording
    at success, and environments go on. Frame k has the weight k, since the later frames show
    whether the task was done.
    """
    squares = np.square(demonstrations).sum(2)[..., None] + np.square(episode).sum(1)
    distances = np.sqrt(np.maximum(squares - 2 * demonstrations @ episode.T, 0) / episode.shape[1])
    costs = np.zeros_like(distances[:, 0])
    weights = np.arange(1, distances.shape[1] + 1, dtype=np.float32)
    for weight, keyframe in zip(weights, distances.swapaxes(0, 1), strict=True):
        costs = np.minimum.accumulate(costs + weight * keyframe, axis=1)
    return costs[:, -1] / weights.sum()


class DemonstrationDistance:
    """An episode's alignment cost with its nearest demonstration, in normalised observations."""

    def __init__(self, demos: Demonstrations, space: Space, normalizer: Tree) -> None:
        self._space, self._statistics = space, to_numpy(normalizer["observation"])
        some = slice(None, None, math.ceil(demos.n_episodes / _MOST_DEMONSTRATIONS))
        self.step_limit = 4 * int(demos.lengths.max())  # An episode is judged by so many steps.
        self._demos, self._spans = demos, (demos.first_steps[some], demos.last_steps[some])
        rows = np.linspace(*self._spans, _KEYFRAMES, axis=1).round().astype(int)
        self._keyframes = self._frames(take(demos.observations, rows.ravel())).reshape(
            *rows.shape, -1
        )

    def __call__(self, observations: Tree) -> float:
        return float(self._costs(observations).min())

    def among_demonstrations(self) -> float:
        """The mean distance from a demonstration to the others, or 0 if there is only one."""
        spans = zip(*self._spans, strict=True)
        episodes = (take(self._demos.observations, slice(first, last + 1)) for first, last in spans)
        others = [np.delete(self._costs(episode), own) for own, episode in enumerate(episodes)]
        return float(np.mean([costs.min() for costs in others])) if len(others) > 1 else 0.0

    def _costs(self, observations: Tree) -> np.ndarray:
        stride = math.ceil(len(leaves(observations)[0]) / _MOST_FRAMES)
        return alignment_costs(self._frames(take(observations, np.s_[::stride])), self._keyframes)

    def _frames(self, observations: Tree) -> np.ndarray:
        def leaf(_: Space, statistics: Tree, x: np.ndarray) -> np.ndarray:
            if statistics is not None:
                std = np.where(statistics["std"] > 0, statistics["std"], 1)
                x = np.clip((x - statistics["mean"]) / std, -CLIP, CLIP)
            x = x.reshape(len(x), -1)
            return x[:, :: math.ceil(x.shape[1] / _MOST_COLUMNS)]

        normalized = map_space(leaf, self._space, self._statistics, observations)
        return np.hstack(leaves(normalized), dtype=np.float32)
