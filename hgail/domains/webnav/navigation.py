"""`hgail/WebNav-v0`: navigation in a graph of articles, and a greedy baseline."""

import functools
from typing import Any
from urllib.parse import unquote

import gymnasium
import numpy as np
from gymnasium import spaces

from hgail.data.choices import Pointer
from hgail.domains.webnav.sources import Source, games_of, web_of
from hgail.domains.webnav.web import FAR, RANK, SPLITS, Web
from hgail.errors import InputError, require_among, require_number, require_whole

STOP = 0  # The index of the stop action among the candidates.
# An article's features are these, followed by the leading coordinates of its two embeddings.
FEATURES = (
    *("out_out", "out_in", "in_out", "in_in"),  # Cosine similarities with the target.
    *("log_links_out", "log_links_in", "is_target", "was_visited", "is_stop"),
)
LEADS_TO_TARGET, IS_TARGET, WAS_VISITED, IS_STOP = map(
    FEATURES.index, ("out_in", "is_target", "was_visited", "is_stop")
)
_REWARD = 10.0
_MAX_GENERATED = 20_000  # The largest number of generated articles.
_TRIES = 2000  # Attempts at sampling a start and a target at one of the required distances.


class WebNav(gymnasium.Env):
    """The reward is 10 for stopping on the target, and -10 for stopping anywhere else.

    docs/domains/webnav.md describes the arguments.
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 2, "render_tells_episode": True}  # noqa: RUF012
    evaluation_kwargs = {"split": "test", "shaping": 0.0, "oracle": False}  # noqa: RUF012
    evaluation_episodes = 1000

    def __init__(
        self,
        data: str | None = None,
        split: str = "train",
        pairs: str | None = None,
        distances: tuple[int, ...] = (2, 3),
        max_clicks: int = 6,
        beam_size: int = 16,
        embedding_size: int = 4,
        shaping: float = 0.0,
        oracle: bool = False,
        n_articles: int = 2000,
        render_mode: str | None = None,
    ) -> None:
        require_among("split", split, SPLITS)
        require_among("pairs", pairs, (None, "games", "random"))
        require_number("shaping", shaping, -1e6, 1e6)
        require_whole("max_clicks", max_clicks, 1, 1000)
        require_whole("beam_size", beam_size, 2, 4096)
        require_whole("embedding_size", embedding_size, 0, RANK)
        require_whole("n_articles", n_articles, 50, _MAX_GENERATED)
        self._distances = tuple(np.ravel(distances).tolist())
        for distance in self._distances or [None]:
            require_whole("A distance", distance, 1, min(max_clicks, FAR - 1))
        source = Source.of(data, n_articles)
        self.web, self._games = web_of(source), games_of(source, split, pairs)
        self._targets, self._split = self.web.targets_of(split), split
        self.max_clicks, self.beam_size, self.render_mode = max_clicks, beam_size, render_mode
        self._shaping, self._oracle = float(shaping), oracle

        self._static_features = _static_features(self.web, embedding_size)
        article = spaces.Box(-np.inf, np.inf, self._static_features.shape[1:])
        self.action_space = Pointer(beam_size)
        self.observation_space = spaces.Dict(
            target=article,
            current=article,
            candidates=spaces.Sequence(article, stack=True),
            clicks_left=spaces.Box(0, max_clicks, (1,)),
        )

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        start, self.target = self._sample_pair()
        self.path, self._target_distances = [start], self.web.distances_to(self.target)
        self._target_row = self._features_of(np.array([self.target]))[0]
        return self._observe(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Follow the chosen link. An index past the last candidate counts as STOP."""
        action = action if action < len(self.beam) else STOP
        before, agreed = self._distance(), False
        if self._oracle:
            optimal = np.flatnonzero(self._target_distances[self.beam] == max(before - 1, 0))
            agreed = action in optimal
            action = action if agreed else optimal[0]
        if action != STOP:
            self.path.append(int(self.beam[action]))
        stopped, arrived = bool(action == STOP), before == 0
        reward = float(agreed) if self._oracle else stopped * (_REWARD if arrived else -_REWARD)
        reward += self._shaping * (before - (0 if stopped else self._distance()))
        info = {"is_success": arrived} if stopped and not self._oracle else {}
        return self._observe(), reward, stopped, False, info

    def render(self) -> Any:
        target, *path = (unquote(self.web.names[i]) for i in (self.target, *self.path))
        return f"target: {target}\n" + "\n  -> ".join(path)

    def _distance(self) -> int:
        return int(self._target_distances[self.path[-1]])

    def _sample_pair(self) -> tuple[int, int]:
        rng, games = self.np_random, self._games
        for _ in range(_TRIES if len(self._targets) else 0):
            if games is not None:
                start, target = games[rng.integers(len(games))].tolist()
                if self.web.distances_to(target)[start] in self._distances:
                    return start, target
                continue
            target = int(self._targets[rng.integers(len(self._targets))])
            links = self.web.distances_to(target)
            starts = np.flatnonzero(np.any([links == wanted for wanted in self._distances], 0))
            if len(starts):
                return int(starts[rng.integers(len(starts))]), target
        raise InputError(
            f"No start was found {' or '.join(map(str, self._distances))} links from any of the "
            f"{len(self._targets):,} targets of the {self._split} split. Give other distances."
        )

    def _observe(self) -> dict[str, np.ndarray]:
        here, left = self.path[-1], self.max_clicks + 1 - len(self.path)
        articles = np.append(here, self.web.links[here]) if left else np.array([here])
        rows = self._features_of(articles)
        scores = rows[1:, LEADS_TO_TARGET] + 2 * (rows[1:, IS_TARGET] - rows[1:, WAS_VISITED])
        if self._oracle and len(scores):  # The beam must include a link on a shortest path.
            links = self._target_distances[articles[1:]]
            scores[np.argmax(np.where(links == links.min(), scores, -np.inf))] = np.inf
        best = 1 + np.argsort(-scores)[: self.beam_size - 1]
        kept = np.concatenate([[STOP], self.np_random.permutation(best)])
        self.beam, candidates = articles[kept], rows[kept]
        candidates[STOP, IS_STOP] = 1
        return {
            "target": self._target_row.copy(),
            "current": rows[0],
            "candidates": candidates,
            "clicks_left": np.array([left], np.float32),
        }

    def _features_of(self, articles: np.ndarray) -> np.ndarray:
        rows = self._static_features[articles]
        rows[:, :4] = self.web.similarities(articles, self.target)
        rows[:, IS_TARGET] = articles == self.target
        rows[:, WAS_VISITED] = (articles[:, None] == self.path).any(1)
        return rows


def greedy(observation: dict[str, np.ndarray]) -> int:
    """Stop on the target, and otherwise follow the link that is most similar to it."""
    rows = observation["candidates"]
    scores = rows[:, LEADS_TO_TARGET] + 9 * rows[:, IS_TARGET]
    return int(np.argmax(scores - 2 * rows[:, WAS_VISITED] - 3 * rows[:, IS_STOP]))


@functools.lru_cache(2)
def _static_features(web: Web, embedding_size: int) -> np.ndarray:
    """Return the features of every article, with zeros for those that depend on the episode."""
    n, first = len(web.names), FEATURES.index("log_links_out")
    rows = np.zeros((n, len(FEATURES)), np.float32)
    rows[:, first : first + 2] = np.log1p(web.degrees)
    return np.hstack([rows, web.embeddings[..., :embedding_size].reshape(n, -1)])
