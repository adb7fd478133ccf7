"""`hgail export`."""

import argparse
import json

from hgail.options.options import add_option


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="the run's folder")
    parser.add_argument("--out", required=True, metavar="DIR", help="the SavedModel's folder")
    add_option(parser, "checkpoint", "latest (the default), warm_start or an iteration")
    parser.add_argument("--latent", type=json.loads, metavar="Z", help="fix level 0's skill")
    parser.add_argument("--style", type=json.loads, metavar="Z", help="fix the random latent")
    parser.add_argument(
        "--capacity",
        type=int,
        default=argparse.SUPPRESS,
        metavar="N",
        help="the maximum items in an observed sequence, text or graph (default 128)",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace a SavedModel at --out")


def run(args: argparse.Namespace) -> None:
    from hgail.runs.export import export

    print(export(**vars(args)))
