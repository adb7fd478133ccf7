"""`hgail segment`."""

import argparse
from pathlib import Path

from hgail.cli.run_flags import add_run_arguments, checkpoint_name, run_options
from hgail.options.options import add_option, add_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_arguments(parser)
    add_option(parser, "expert_filepath", "the demonstrations to label (default: the run's own)")
    parser.add_argument("--out", type=Path, metavar="F.csv", help="write a row for each step")
    parser.add_argument(
        "--plot", type=Path, metavar="F", help="draw each episode's timeline: F.png, F.pdf or F.svg"
    )
    add_options(parser, ["reading"])


def run(args: argparse.Namespace) -> None:
    options = run_options(args)
    from hgail.suite.timelines import write_segments

    found = write_segments(out=args.out, plot=args.plot, **options)
    print(f"{checkpoint_name(options)}\n{found.summary()}")
