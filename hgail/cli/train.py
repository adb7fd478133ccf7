"""`hgail train`."""

import argparse

from hgail.options.options import add_options, given_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "hgail train --env ID [--expert_filepath F] [@FILE] [flags]"
    add_options(parser)


def run(args: argparse.Namespace) -> None:
    options = given_options(args)
    from hgail.runs.train import train

    print(train(**options))
