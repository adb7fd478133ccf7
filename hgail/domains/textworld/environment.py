"""`hgail/TextWorld-v0`: text games with token observations and verb-object actions."""

from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from hgail.domains.textworld.coins import TabulatedGame, coin_game, require_level
from hgail.domains.textworld.commands import COIN_COMMANDS, commands_for
from hgail.domains.textworld.engine import Engine, Turn, import_textworld, stories_at
from hgail.domains.textworld.words import (
    ENTRIES,
    PARTS,
    Texts,
    Vocabulary,
    entries_of,
    texts_of,
    words_in,
)
from hgail.errors import InputError, require_among, require_whole

_MAX_GAMES, _MAX_SEED = 100_000, 10**9
# These are larger than the seed of any training game.
_FIRST_UNSEEN_SEEDS = {"validation": 2 * _MAX_SEED, "test": 3 * _MAX_SEED}


class TextWorld(gymnasium.Env):
    """Each episode samples one game from a set. The reward is the change in the game's score.

    docs/domains/textworld.md describes the arguments.
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 2, "render_tells_episode": True}  # noqa: RUF012

    def __init__(
        self,
        level: int = 10,
        seed: int = 0,
        n_games: int = 1,
        split: str = "train",
        n_unseen: int = 40,
        game: str | None = None,
        parts: Sequence[str] = PARTS,
        history: int = 2,
        verbs: Sequence[str] | None = None,
        objects: Sequence[str] | None = None,
        vocabulary_size: int = 1024,
        live: bool = False,
        render_mode: str | None = None,
    ) -> None:
        import_textworld()
        require_level(level)
        require_whole("history", history, 1, 100)
        require_whole("vocabulary_size", vocabulary_size, 1, 1_000_000)
        if not (isinstance(parts, list | tuple) and parts and all(p in PARTS for p in parts)):
            raise InputError(f"parts is {parts!r}, but must list some of {', '.join(PARTS)}.")
        self._level, self._seeds = level, _seeds_of(split, seed, n_games, n_unseen)
        self._stories = [] if game is None else stories_at(game)
        self._has_unseen = game is None and n_games > 1
        self._parts, self._history = [part for part in PARTS if part in parts], history
        self.commands = commands_for(self._stories, verbs, objects)
        self._live, self.render_mode = live or self.commands != COIN_COMMANDS, render_mode
        self._player: Engine | TabulatedGame | None = None
        self._playing: int | None = None

        spoken = words_in(" ".join([*self.commands.verbs, *self.commands.objects]))
        self.vocabulary = Vocabulary(tuple(dict.fromkeys(spoken)), vocabulary_size)
        self._entries = [name for name, own in ENTRIES.items() if set(own) & set(parts)]
        if history > 1:
            self._entries.append("history")
        self.observation_space = spaces.Dict(dict.fromkeys(self._entries, self.vocabulary.space))
        self.action_space = self.commands.space

    @property
    def n_games(self) -> int:
        return len(self._stories or self._seeds)

    @property
    def evaluation_episodes(self) -> int:
        return max(20, 10 * self.n_games)

    def evaluation_kwargs(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Evaluate on unseen games after training on many, and otherwise on the training game."""
        return {"split": "test"} if self._has_unseen else {}

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        """Sample a game, unless `options={"game": i}` selects game i of the set."""
        super().reset(seed=seed)
        index = (options or {}).get("game", self.np_random.integers(self.n_games))
        require_whole("The game's number", index, 0, self.n_games - 1)
        if self._player is None or index != self._playing:
            self.close()
            self._player, self._playing = self._make_player(index), index
        self._log: list[tuple[str, Turn]] = []
        self._recent: list[Texts] = []
        return self._observe("", self._player.reset()), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        assert self._player is not None
        command, before = self.commands.text(action), self._log[-1][1]
        turn = self._player.step(command)
        reward = float(turn.score - before.score)
        return self._observe(command, turn), reward, turn.over, False, {"is_success": turn.won}

    def render(self) -> Any:
        (_, first), *later = self._log
        said = [first.quest, first.feedback or first.description]
        said += [f"> {command}\n{turn.feedback}" for command, turn in later]
        return "\n\n".join("\n".join(filter(None, text.splitlines())) for text in said if text)

    def close(self) -> None:
        if self._player is not None:
            self._player.close()
            self._player = None

    def _make_player(self, index: int) -> Engine | TabulatedGame:
        if self._stories:
            return Engine(self._stories[index])
        game = coin_game(self._level, self._seeds[index])
        return Engine(game.story) if self._live else TabulatedGame(game.table)

    def _observe(self, command: str, turn: Turn) -> dict[str, np.ndarray]:
        self._log.append((command, turn))
        self._recent = [texts_of(turn, command, self._parts), *self._recent][: self._history]
        entries = entries_of(self._recent)
        return {name: self.vocabulary.encode(entries[name]) for name in self._entries}


def _seeds_of(split: str, seed: int, n_games: int, n_unseen: int) -> range:
    require_whole("seed", seed, 0, _MAX_SEED)
    require_whole("n_games", n_games, 1, _MAX_GAMES)
    require_whole("n_unseen", n_unseen, 1, _MAX_GAMES)
    require_among("split", split, ("train", *_FIRST_UNSEEN_SEEDS))
    if split == "train":
        return range(seed, seed + n_games)
    return range(_FIRST_UNSEEN_SEEDS[split], _FIRST_UNSEEN_SEEDS[split] + n_unseen)
