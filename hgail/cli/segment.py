"""`hgail segment`."""

import argparse
from pathlib import Path

from hgail.options.options import add_option, add_options, given_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="the run's folder")
    add_option(parser, "expert_filepath", "the demonstrations to label (default: the run's own)")
    parser.add_argument("--out", type=Path, metavar="F.csv", help="write a row for each step")
    parser.add_argument(
        "--plot", type=Path, metavar="F", help="draw each episode's timeline: F.png, F.pdf or F.svg"
    )
    add_option(parser, "checkpoint", "latest (the default), warm_start or an iteration")
    add_options(parser, ["reading"])


def run(args: argparse.Namespace) -> None:
    options = given_options(args)
    from hgail.runs.folder import Run

    opened = Run.open(args.run)
    from hgail.suite.timelines import write_segments

    print(write_segments(opened, args.out, args.plot, **options).summary())
