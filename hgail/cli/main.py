"""The entry point: pick a command, run it, and turn errors into exit statuses."""

import importlib
import sys
from collections.abc import Sequence

from hgail import __version__
from hgail.errors import InputError, RunError
from hgail.options.parser import Parser

# Each command is the module of that name, with `add_arguments(parser)` and `run(args)`.
COMMANDS = {
    "train": "train a policy, from rewards or from demonstrations",
    "resume": "go on from a run's last checkpoint, or extend a finished run",
    "evaluate": "measure a run's return",
    "collect": "record a run's episodes as demonstrations",
    "segment": "cut demonstrations into a run's skills",
    "render": "film a run, with the active skill shown",
    "export": "write a SavedModel that runs without hgail",
    "inspect": "describe a file of demonstrations",
    "sweep": "train over a grid of flags and seeds",
    "plot": "draw learning curves, tables and skills",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. Returns 0, 2 for a mistake in the input, 130 after Ctrl-C, or else 1."""
    try:
        return _dispatch(list(sys.argv[1:] if argv is None else argv))
    except (InputError, RunError, OSError) as error:
        print(f"hgail: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        print("hgail: interrupted", file=sys.stderr)
        return 130


def _dispatch(argv: list[str]) -> int:
    parser = Parser(prog="hgail", description="Hierarchical reinforcement and imitation learning.")
    parser.add_argument("--version", action="version", version=f"hgail {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        subparser = commands.add_parser(name, help=summary, description=f"{summary.capitalize()}.")
        if argv[:1] == [name]:  # Only the chosen command pays for its imports.
            command = importlib.import_module(f"hgail.cli.{name}")
            command.add_arguments(subparser)
    args = parser.parse_args(argv)
    return command.run(args) or 0
