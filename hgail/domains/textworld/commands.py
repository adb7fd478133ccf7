"""The action space of a text game: a verb template, and an object for each of its placeholders."""

import functools
import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from gymnasium import spaces

from hgail.data.files import times_of_change
from hgail.domains.textworld.engine import import_textworld
from hgail.errors import InputError

PLACEHOLDER = "{}"


class Commands(NamedTuple):
    verbs: tuple[str, ...]  # Such as `go`, which is short for `go {}`, or `put {} on {}`.
    objects: tuple[str, ...]

    @property
    def space(self) -> spaces.MultiDiscrete:
        n_objects = max(1, *(verb.count(PLACEHOLDER) for verb in self.verbs))
        return spaces.MultiDiscrete([len(self.verbs), *[len(self.objects)] * n_objects])

    def text(self, action: Sequence[int]) -> str:
        verb = self.verbs[action[0]]
        command = verb if PLACEHOLDER in verb else f"{verb} {PLACEHOLDER}"
        for index in action[1:]:
            command = command.replace(PLACEHOLDER, self.objects[index], 1)
        return command

    def all_texts(self) -> list[str]:
        return list(map(self.text, itertools.product(*map(range, self.space.nvec))))


COIN_COMMANDS = Commands(("go", "take"), ("north", "south", "east", "west", "coin"))


def commands_for(stories: Sequence[Path], verbs: Any, objects: Any) -> Commands:
    """Return the given `verbs` and `objects`. Either one defaults to those of the games."""
    if verbs is None or objects is None:
        own = [_commands_of(story, times_of_change(story)) for story in stories]
        own = own or [COIN_COMMANDS]
        if verbs is None:
            verbs = tuple(dict.fromkeys(verb for game in own for verb in game.verbs))
        if objects is None:
            objects = tuple(dict.fromkeys(thing for game in own for thing in game.objects))
    for name, words in {"verbs": verbs, "objects": objects}.items():
        listed = isinstance(words, list | tuple) and words
        if not (listed and all(isinstance(word, str) and word.isprintable() for word in words)):
            raise InputError(f"{name} is {words!r}, but must be a list of words.")
    return Commands(tuple(verbs), tuple(objects))


@functools.cache
def _commands_of(story: Path, changed: tuple[int, ...]) -> Commands:
    rules = story.with_suffix(".json")
    try:
        game = import_textworld().Game.load(str(rules))
    except Exception as error:  # The file is missing, or one of TextWorld's parsers failed.
        raise InputError(
            f"The commands of {story} are read from {rules.name}, which tw-make writes beside it, "
            f"but that failed: {error!r}. For a game that has none, give verbs and objects."
        ) from error
    if game.metadata.get("desc") == "Coin Collector":  # Trained agents expect these commands.
        return COIN_COMMANDS
    # Directions appear literally in the templates, and are also among the entities.
    verbs = {
        re.sub(r"\{.*?\}|(?<=^go ).*", PLACEHOLDER, template) for template in game.command_templates
    }
    return Commands(
        tuple(sorted(verb for verb in verbs if PLACEHOLDER in verb)), tuple(game.entity_names)
    )
