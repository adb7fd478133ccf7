"""Link graphs from an edge list, Wikispeedia or a generator, cached across environment copies."""

import functools
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hgail.data.files import existing, times_of_change
from hgail.domains.webnav.readers import generated_links, read_games, read_links
from hgail.domains.webnav.web import Web
from hgail.errors import InputError


class Source(NamedTuple):
    """The cache key of a graph."""

    path: Path | None
    version: Any  # The files' modification times, or the number of articles to generate.

    @classmethod
    def of(cls, data: str | None, n_articles: int) -> "Source":
        if data is None:
            return cls(None, n_articles)
        path = existing(data, "Wikispeedia's folder, or an edge list")
        return cls(path, times_of_change(path, *path.glob("*.tsv*")))


@functools.lru_cache(2)
def web_of(source: Source) -> Web:
    return Web(read_links(source.path) if source.path else generated_links(source.version))


@functools.lru_cache(6)
def games_of(source: Source, split: str, pairs: str | None) -> np.ndarray | None:
    """Return the starts and targets `[games, 2]` of the split, or None to use random pairs."""
    has_games = source.path is not None and any(source.path.glob("paths_*finished.tsv*"))
    if pairs == "games" and not has_games:
        raise InputError("pairs is games, but data is not a folder with paths_unfinished.tsv.")
    if pairs == "random" or not (source.path and has_games):
        return None
    web = web_of(source)
    games = np.array([[web.numbers.get(name, -1) for name in g] for g in read_games(source.path)])
    games = games[(games[:, 0] >= 0) & np.isin(games[:, 1], web.targets_of(split))]
    if not len(games):
        raise InputError(f"No game in {source.path} has a target of the {split} split.")
    return games
