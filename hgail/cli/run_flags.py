"""The flags shared by the commands that read a run's checkpoint."""

import argparse
from typing import Any

from hgail.options.options import add_option, given_options

TRUST_HELP = "let a run that this account did not make import the code that it names"


def add_run_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="the run's folder")
    add_option(parser, "checkpoint", "latest (the default), warm_start or an iteration")
    add_option(parser, "trust_code", TRUST_HELP)


def run_options(args: argparse.Namespace) -> dict[str, Any]:
    """The options that were typed, with `run` opened and `checkpoint` as a number.

    A command so names the checkpoint that it reads, even if training adds another meanwhile.
    """
    options = given_options(args)
    from hgail.runs.checkpoints import Checkpoints
    from hgail.runs.folder import Run

    run = Run.open(args.run)
    number = Checkpoints(run.path).number(options.get("checkpoint", "latest"))
    return options | {"run": run, "checkpoint": number}


def checkpoint_name(options: dict[str, Any]) -> str:
    return f"{options['run']}, checkpoint {options['checkpoint']}"
