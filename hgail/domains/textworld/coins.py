"""Coin-collector games, generated once per level and seed and cached on disk.

They are deterministic and their only state is the room, so their transitions can be tabulated.
"""

import functools
import json
import shutil
import sys
import tempfile
from collections import deque
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple, Self

from filelock import FileLock

from hgail.domains.textworld.commands import COIN_COMMANDS
from hgail.domains.textworld.engine import Engine, Turn, import_textworld
from hgail.errors import InputError, require_whole
from hgail.options.machine import cache_folder

_STORY, _TABLE = "game.z8", "chart.json"
_MAX_ROOMS = 100


class TransitionTable(NamedTuple):
    """The interpreter's reply to every command in every room of a coin-collector game."""

    first: Turn
    answers: dict[str, dict[str, Turn]]  # Indexed by room description, then by command.

    @classmethod
    def explore(cls, engine: Engine, commands: Sequence[str]) -> Self:
        """Build the table by trying every command in every room."""
        table = cls(turn := engine.reset(), {})
        while path := table._path_to_untried_command(turn.description, commands):
            for command in path:
                answers = table.answers.setdefault(turn.description, {})
                turn = answers[command] = engine.step(command)
            turn = engine.reset() if turn.over else turn
        return table

    @classmethod
    def from_json(cls, text: str) -> Self:
        first, rooms = json.loads(text)
        answers = {room: {c: Turn(*t) for c, t in said.items()} for room, said in rooms.items()}
        return cls(Turn(*first), answers)

    def _path_to_untried_command(self, start: str, commands: Sequence[str]) -> list[str]:
        """Return the shortest path that ends in an untried command, or [] if none is left."""
        paths: dict[str, list[str]] = {start: []}
        rooms = deque(paths)
        while rooms:
            room = rooms.popleft()
            for command in commands:
                turn = self.answers.get(room, {}).get(command)
                if turn is None:
                    return [*paths[room], command]
                if not turn.over and turn.description not in paths:
                    paths[turn.description] = [*paths[room], command]
                    rooms.append(turn.description)
        return []


class TabulatedGame:
    """Has the interface of `Engine`, but looks replies up in a transition table."""

    def __init__(self, table: TransitionTable) -> None:
        self._table, self._turn = table, table.first

    def reset(self) -> Turn:
        self._turn = self._table.first
        return self._turn

    def step(self, command: str) -> Turn:
        self._turn = self._table.answers[self._turn.description][command]
        return self._turn

    def close(self) -> None:
        pass


class CoinGame(NamedTuple):
    story: Path
    table: TransitionTable


def require_level(level: int) -> None:
    require_whole("level", level, 1, 300)
    dead_ends, steps = divmod(level - 1, 100)
    if (rooms := (dead_ends + 1) * (steps + 1)) > _MAX_ROOMS:
        raise InputError(
            f"Level {level} has {rooms} rooms, but TextWorld makes at most {_MAX_ROOMS}. The "
            "levels are 1 to 150, and 201 to 233."
        )


def coin_game(level: int, seed: int) -> CoinGame:
    return _load_or_make(cache_folder() or Path(_folder_of_this_process().name), level, seed)


@functools.lru_cache(10_000)
def _load_or_make(cache: Path, level: int, seed: int) -> CoinGame:
    """Read the cached game, or generate it under a lock. Its folder appears only when complete."""
    folder = cache / f"textworld-{import_textworld().__version__}" / f"coins-{level}-{seed}"
    if game := _read(folder):
        return game
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            return _read(folder) or _make(folder, level, seed)
    except OSError as error:
        raise InputError(
            f"Making a game in {folder.parent} failed: {error}. HGAIL_CACHE moves that folder."
        ) from error


def _read(folder: Path) -> CoinGame | None:
    with suppress(OSError, ValueError):
        return CoinGame(folder / _STORY, TransitionTable.from_json((folder / _TABLE).read_text()))
    return None


def _make(folder: Path, level: int, seed: int) -> CoinGame:
    from textworld import GameOptions
    from textworld.challenges import coin_collector
    from textworld.generator import compile_game

    _announce(folder.parent)
    partial = folder.with_suffix(".partial")
    for stale in (folder, partial):
        shutil.rmtree(stale, ignore_errors=True)
    options = GameOptions()
    options.seeds, options.path = seed, str(partial / _STORY)
    options.grammar.only_last_action = True  # Otherwise the quest spells out the route.
    compile_game(coin_collector.make({"level": level}, options), options)
    with closing(Engine(partial / _STORY)) as engine:
        table = TransitionTable.explore(engine, COIN_COMMANDS.all_texts())
    (partial / _TABLE).write_text(json.dumps(table))
    partial.rename(folder)
    return CoinGame(folder / _STORY, table)


@functools.cache
def _announce(folder: Path) -> None:
    print(f"generating games as they are needed, and caching them in {folder}", file=sys.stderr)


@functools.cache
def _folder_of_this_process() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="hgail-games-")
