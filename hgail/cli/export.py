"""`hgail export`."""

import argparse
import json
import sys

from hgail.cli.run_flags import add_run_arguments, checkpoint_name, run_options
from hgail.options.options import add_option


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_arguments(parser)
    parser.add_argument("--out", required=True, metavar="DIR", help="the SavedModel's folder")
    parser.add_argument("--latent", type=json.loads, metavar="Z", help="fix level 0's skill")
    parser.add_argument("--style", type=json.loads, metavar="Z", help="fix the random latent")
    parser.add_argument(
        "--deterministic",
        action="store_true",
        default=None,
        help="make predict take the likeliest skills as well as the likeliest actions",
    )
    add_option(parser, "seed", "the seed from which predict draws skills (default 0)")
    parser.add_argument(
        "--capacity",
        type=int,
        default=argparse.SUPPRESS,
        metavar="N",
        help="the maximum items in an observed sequence, text or graph (default 128)",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace a SavedModel at --out")


def run(args: argparse.Namespace) -> None:
    options = vars(args) | run_options(args)
    from hgail.runs.export import export

    print(export(**options))
    print(f"from {checkpoint_name(options)}", file=sys.stderr)
