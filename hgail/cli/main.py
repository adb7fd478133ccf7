"""The entry point: pick a command, run it, and turn errors into exit statuses."""

import argparse
import importlib
import sys
import warnings
from collections.abc import Sequence

from hgail import __version__
from hgail.errors import InputError, RunError, exit_as_error, with_user_line
from hgail.options.parser import Parser

# Each command is the module of that name, with `add_arguments(parser)` and `run(args)`.
COMMANDS = {
    "train": "train a policy, from rewards or from demonstrations",
    "resume": "continue a run from its last checkpoint, or extend a finished run",
    "evaluate": "measure a run's return",
    "collect": "record a run's episodes as demonstrations",
    "segment": "segment demonstrations into a run's skills",
    "render": "record a video of a run, showing the active skill",
    "export": "write a SavedModel that runs without hgail",
    "inspect": "describe a file of demonstrations",
    "sweep": "train over a grid of flags and seeds",
    "plot": "draw learning curves, tables and skills",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. Returns 0, 2 for a mistake in the input, 130 after Ctrl-C, or else 1."""
    warnings.formatwarning = lambda message, *_: f"hgail: warning: {message}\n"  # type: ignore
    try:
        return _run(parse(list(sys.argv[1:] if argv is None else argv)))
    except (InputError, RunError, OSError) as error:
        print(with_user_line(f"hgail: {error}", error), file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        print("hgail: interrupted", file=sys.stderr)
        return 130


def _run(args: argparse.Namespace) -> int:
    try:
        return vars(args).pop("command").run(args) or 0
    except SystemExit as error:
        raise exit_as_error("The code that hgail ran", error) from error


def parse(argv: list[str]) -> argparse.Namespace:
    """Parse the flags. The result's `command` is the module that runs the chosen command."""
    parser = Parser(prog="hgail", description="Hierarchical reinforcement and imitation learning.")
    parser.add_argument("--version", action="version", version=f"hgail {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        subparser = commands.add_parser(name, help=summary, description=f"{summary.capitalize()}.")
        if argv[:1] == [name]:  # Import only the chosen command, to start quickly.
            command = importlib.import_module(f"hgail.cli.{name}")
            command.add_arguments(subparser)
            subparser.set_defaults(command=command)
    return parser.parse_args(argv)
