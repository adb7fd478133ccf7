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
    """Verbs are like `put {} on {}`, `go` (short for `go {}`) or `prepare meal.` (no object)."""

    verbs: tuple[str, ...]
    objects: tuple[str, ...]

    @property
    def space(self) -> spaces.MultiDiscrete:
        n_objects = max(1, *(verb.count(PLACEHOLDER) for verb in self.verbs))
        return spaces.MultiDiscrete([len(self.verbs), *[len(self.objects)] * n_objects])

    def text(self, action: Sequence[int]) -> str:
        verb = self.verbs[action[0]]
        is_complete = PLACEHOLDER in verb or verb.endswith(".")
        command = verb.removesuffix(".") if is_complete else f"{verb} {PLACEHOLDER}"
        for index in action[1:]:
            command = command.replace(PLACEHOLDER, self.objects[index], 1)
        return command

    def all_texts(self) -> list[str]:
        return list(map(self.text, itertools.product(*map(range, self.space.nvec))))


COIN_COMMANDS = Commands(("go", "take"), ("north", "south", "east", "west", "coin"))


def commands_for(stories: Sequence[Path], verbs: Any, objects: Any) -> Commands:
    """Return the given `verbs` and `objects`. Either one defaults to those of the games."""
    needs_defaults = verbs is None or objects is None
    described = [s for s in stories if needs_defaults or s.with_suffix(".json").exists()]
    games = [_commands_of(story, times_of_change(story)) for story in described] or [COIN_COMMANDS]
    own_verbs = tuple(dict.fromkeys(verb for game in games for verb in game.verbs))
    verbs = own_verbs if verbs is None else verbs
    if objects is None:
        objects = tuple(dict.fromkeys(thing for game in games for thing in game.objects))
    for name, words in {"verbs": verbs, "objects": objects}.items():
        listed = isinstance(words, list | tuple) and words
        if not (listed and all(isinstance(word, str) and word.isprintable() for word in words)):
            raise InputError(f"{name} is {words!r}, but must be a list of words.")
    return Commands(tuple(f"{v}." if f"{v}." in own_verbs else v for v in verbs), tuple(objects))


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
    # The observation already shows what these two reply, so only a walkthrough can call for them.
    redundant = {"look", "inventory"} - set(game.metadata.get("walkthrough") or ())
    templates = set(game.command_templates) - redundant
    # Directions appear literally in the templates, and are also among the entities.
    verbs = {re.sub(r"\{.*?\}|(?<=^go ).*", PLACEHOLDER, template) for template in templates}
    verbs = {verb if PLACEHOLDER in verb else f"{verb}." for verb in verbs}
    return Commands(tuple(sorted(verbs)), tuple(game.entity_names))
