"""The argument parser that every command uses."""

import argparse
import re
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NoReturn

from hgail.errors import InputError, did_you_mean

_QUOTED = r"""'[^']*'|"(?:\\.|[^"\\])*\""""
# A line continuation, a comment, or a word, which is captured.
_TOKEN = re.compile(rf"\\\n|#[^\n]*|((?:\\.|{_QUOTED}|[^ \t\n])+)", re.DOTALL)


class Parser(argparse.ArgumentParser):
    """Takes `--a_b` and `--a-b` alike, reads flags from `@file`, and raises `InputError`."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(allow_abbrev=False, **settings)
        self._negative_number_matcher = re.compile(r"^-(\.?\d|inf$)")  # So that -1e3 is a value.

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        words = [_with_underscores(word) for word in _expand_files(args, ())]
        parsed, unknown = super().parse_known_args(words, namespace)
        if unknown:
            flags = self._option_string_actions
            advice = did_you_mean(unknown[0], flags, f"See {self.prog} --help.")
            self.error(f"unknown argument {unknown[0]}. {advice}")
        return parsed, unknown

    def error(self, message: str) -> NoReturn:
        raise InputError(message)


def _with_underscores(word: str) -> str:
    if not word.startswith("--"):
        return word
    flag, equals, value = word[2:].partition("=")
    return f"--{flag.replace('-', '_')}{equals}{value}"


def _split_like_a_shell(text: str) -> list[str]:
    """Unlike in `shlex`, a # starts a comment only at the start of a word."""

    def join_lines(match: re.Match[str]) -> str:
        return match[0] if match[0][0] == "'" else re.sub(r"(\\[^\n])|\\\n", r"\1", match[0])

    words = (re.sub(rf"(?s)\\.|{_QUOTED}", join_lines, word) for word in _TOKEN.findall(text))
    return [part for word in words for part in shlex.split(word)]


def _expand_files(words: Iterable[Any], within: tuple[Path, ...]) -> Iterable[str]:
    """Replace each `@file` by its words, split as a shell would, without `#` comments."""
    for word in map(str, words):
        if not word.startswith("@"):
            yield word
            continue
        path = (within[-1].parent if within else Path()) / word[1:]
        if path.resolve() in map(Path.resolve, within):
            raise InputError(f"The flag file {path} includes itself.")
        try:
            inner = _split_like_a_shell(path.read_text(encoding="utf-8-sig"))
        except (OSError, ValueError) as error:
            raise InputError(f"Can't read the flag file {path}: {error}") from error
        yield from _expand_files(inner, (*within, path))
