"""Link graphs from an edge list, Wikispeedia or a generator, cached across environment copies."""

import csv
import functools
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hgail.data.files import existing, read_text, times_of_change
from hgail.domains.webnav.web import Pairs, Web
from hgail.errors import InputError

_HEADERS = [("source", "target"), ("from", "to"), ("src", "dst"), ("source", "destination")]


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


def read_links(path: Path) -> Pairs:
    """Return (source, target) pairs from the first two columns, or those that a header names."""
    if path.is_dir():
        if not (files := sorted(path.glob("links.tsv*"))):
            raise InputError(
                f"{path} has no links.tsv. Give Wikispeedia's folder, or an edge list."
            )
        path = files[0]
    rows = _rows(path, 2)
    header = [cell.lower() for cell in rows[0]]
    for names in _HEADERS:
        if set(names) <= set(header):
            source, target = map(header.index, names)
            return [(row[source], row[target]) for row in rows[1:]]
    return [(row[0], row[1]) for row in rows]


def read_games(folder: Path) -> Pairs:
    """Return the start and target of each Wikispeedia game, whether or not it was finished."""
    games = []
    for path in sorted(folder.glob("paths_finished.tsv*")):
        walks = (row[-2].split(";") for row in _rows(path, 2))
        games += [(walk[0], walk[-1]) for walk in walks]
    for path in sorted(folder.glob("paths_unfinished.tsv*")):
        games += [(row[-3].split(";")[0], row[-2]) for row in _rows(path, 3)]
    if not games:
        raise InputError(f"{folder} has no paths_finished.tsv or paths_unfinished.tsv with games.")
    return games


def generated_links(n_articles: int, seed: int = 0) -> Pairs:
    """Generate articles on a sphere of topics, which mostly link to nearby and popular articles.

    The median article has 19 links, as in Wikispeedia.
    """
    rng = np.random.default_rng(seed)
    topics = rng.standard_normal((n_articles, 6))
    topics /= np.linalg.norm(topics, axis=1, keepdims=True)
    popularity, links = rng.standard_normal(n_articles), []
    for source, topic in enumerate(topics):
        appeal = 12 * topics @ topic + popularity + rng.gumbel(size=n_articles)
        count = min(n_articles - 1, 2 + int(rng.lognormal(2.85, 0.6)))
        links += [(str(source), str(target)) for target in np.argpartition(-appeal, count)[:count]]
    return links


def _rows(path: Path, least: int) -> list[list[str]]:
    """Parse a table, skipping blank lines and comments. The first row determines the separator."""
    lines = {
        number: line
        for number, line in enumerate(read_text(path).split("\n"), 1)
        if line.strip(" \t,;") and not line.lstrip().startswith(("#", "%%", "% "))
    }
    if not lines:
        raise InputError(f"{path} has no rows.")
    first = next(iter(lines.values())).strip()
    separator = next((mark for mark in "\t,;" if mark in first), " ")
    rows = []
    for number, line in lines.items():
        cells = next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True))
        rows.append(row := [cell.strip() for cell in cells])
        if len(row) < least or not all(row[:2]) or len(row) != len(rows[0]):
            raise InputError(
                f"Line {number} of {path} is {line[:80]!r}, but each line needs {least} or more "
                f"filled columns, as many as the first has ({len(rows[0])}). Start notes with #."
            )
    return rows
