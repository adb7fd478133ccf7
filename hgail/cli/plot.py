"""`hgail plot`: learning curves, heat maps and tables, over seeds."""

import argparse
import sys
from pathlib import Path

from hgail.cli.run_flags import TRUST_HELP
from hgail.options.options import add_option, given_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folders", nargs="+", metavar="DIR", help="runs, or folders to search for runs")
    add("--out", type=Path, metavar="F", help="the figure: F.png, F.pdf or F.svg")
    add(
        "--skills",
        action="store_true",
        default=None,
        help="roll out one run, and draw each skill's trajectories and how often it is used",
    )
    add_option(parser, "trust_code", f"with --skills, {TRUST_HELP}")
    add(
        "--table",
        nargs="?",
        const="markdown",
        metavar="STYLE|F",
        help="print final scores as markdown (default), csv or latex, or write F.md, F.csv, F.tex",
    )
    add(
        "--y",
        nargs="+",
        action="extend",
        metavar="COLUMN",
        help="columns of progress.csv, with a panel for each (default: AverageReturn)",
    )
    add(
        "--x",
        metavar="COLUMN",
        help="iterations, steps, seconds or any column (default: steps, if all runs count them)",
    )
    add(
        "--statistic",
        choices=["mean", "iqm"],
        default="mean",
        help="the average over seeds; iqm is the interquartile mean (default: mean)",
    )
    add(
        "--confidence",
        type=float,
        default=0.95,
        metavar="P",
        help="the level of the bootstrap interval (default: 0.95)",
    )
    add(
        "--smooth",
        type=int,
        default=1,
        metavar="N",
        help="draw the mean of each seed's latest N values (default: 1, no smoothing)",
    )
    add(
        "--last",
        type=int,
        metavar="N",
        help="score a run by its last N values, in tables and heat maps (default: the last tenth)",
    )
    layout = parser.add_mutually_exclusive_group().add_argument
    layout("--panel_by", metavar="FLAG", help="a panel for each value of this flag (default: env)")
    layout(
        "--heatmap",
        nargs=2,
        metavar=("ROWS", "COLUMNS"),
        help="draw final scores over these two flags, in place of curves",
    )
    add(
        "--ignore",
        nargs="+",
        action="extend",
        default=[],
        metavar="FLAG",
        help="count runs that differ only in these flags as seeds of one group",
    )
    add(
        "--expert_return",
        type=float,
        metavar="R",
        help="the expert's return to draw (default: the mean return of each run's demonstrations)",
    )


def run(args: argparse.Namespace) -> None:
    from hgail.suite.plot import plot

    flags = {name: value for name, value in vars(args).items() if value is not None}
    flags |= given_options(args)
    report = plot(*flags.pop("folders"), **flags)
    print(report.table, end="")
    for note in report.notes:
        print(note, file=sys.stderr)
