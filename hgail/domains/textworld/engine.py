"""Z-machine story files, and TextWorld's interpreter for them."""

from contextlib import closing
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from hgail.errors import InputError, import_extra

_STORY_SUFFIXES = [f".z{version}" for version in range(3, 9)]
_BYTES_IN_A_UNIT = {3: 2, 4: 4, 5: 4, 6: 8, 7: 8, 8: 8}  # The header's length unit, by version.


class Turn(NamedTuple):
    """The game's output at the start of an episode or after a command."""

    description: str
    inventory: str
    quest: str
    feedback: str
    score: int
    won: bool
    over: bool


def import_textworld() -> ModuleType:
    return import_extra("textworld", "textworld", "hgail/TextWorld-v0")


class Engine:
    def __init__(self, story: Path) -> None:
        textworld = import_textworld()
        wanted = ("description", "inventory", "objective", "score", "won", "lost")
        self._game = textworld.start(str(story), textworld.EnvInfos(**dict.fromkeys(wanted, True)))
        self._game.seed(1)  # Otherwise the interpreter seeds itself from the clock.

    def reset(self) -> Turn:
        first = _as_turn(self._game.reset())
        # The opening text is only a banner that repeats the quest and the description.
        return first._replace(feedback="") if first.description else first

    def step(self, command: str) -> Turn:
        return _as_turn(self._game.step(command)[0])

    def reports_score(self) -> bool:
        return self._game.reset().get("score") is not None

    def close(self) -> None:
        self._game.close()


def _as_turn(state: Any) -> Turn:
    texts = [(state.get(name) or "").strip() for name in ("description", "inventory", "objective")]
    # Drop the trailing prompt, whose status line counts the moves.
    feedback = state.feedback.rsplit("\n>", 1)[0].strip()
    won, lost = bool(state.get("won")), bool(state.get("lost"))
    return Turn._make([*texts, feedback, state.get("score") or 0, won, won or lost])


def stories_at(name: str) -> list[Path]:
    """Return the game at `name`, or those in that folder. A damaged one would crash Jericho."""
    path = Path(name).expanduser()
    if path.is_dir():
        stories = sorted(file for file in path.iterdir() if file.suffix in _STORY_SUFFIXES)
    else:
        stories = [path.with_suffix(".z8") if path.suffix == ".json" else path]
    if not stories or not stories[0].is_file() or stories[0].suffix not in _STORY_SUFFIXES:
        raise InputError(
            f"There is no game at {name}. Give a file that ends in .z8, as tw-make writes it, or "
            "a folder of them."
        )
    for story in stories:
        _check_story(story)
        _check_score(story)
    return stories


def _check_story(story: Path) -> None:
    """Check a story file against the version, length and checksum in its header."""
    content = story.read_bytes()
    units, checksum = (int.from_bytes(content[at : at + 2]) for at in (0x1A, 0x1C))
    length = units * _BYTES_IN_A_UNIT.get(int.from_bytes(content[:1]), 0)
    if not 0x40 < length <= len(content) or sum(content[0x40:length]) % 2**16 != checksum:
        raise InputError(f"{story} is damaged, or is not a Z-machine game. Make it again.")


def _check_score(story: Path) -> None:
    """Refuse a game whose score neither TextWorld's `.json` nor Jericho can provide."""
    if story.suffix == ".z8" and story.with_suffix(".json").is_file():
        return
    with closing(Engine(story)) as engine:
        if not engine.reports_score():
            raise InputError(
                f"The score of {story} cannot be read, so every reward would be 0. Give a game "
                f"that Jericho supports, or a .z8 game with the {story.stem}.json that tw-make "
                "writes beside it."
            )
