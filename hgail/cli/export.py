"""`hgail export`."""

import argparse
import json

from hgail.options.options import add_option, given_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="the run's folder")
    parser.add_argument("--out", required=True, metavar="DIR", help="the SavedModel's folder")
    add_option(parser, "checkpoint", "latest (the default), warm_start or an iteration")
    for name, words in (
        ("latent", "hold level 0 to this skill"),
        ("style", "fix the random latent"),
    ):
        parser.add_argument(f"--{name}", type=json.loads, metavar="Z", help=words)
    parser.add_argument("--overwrite", action="store_true", help="replace a SavedModel at --out")


def run(args: argparse.Namespace) -> None:
    from hgail.runs.exporting import export

    settings = {"latent": args.latent, "style": args.style, "overwrite": args.overwrite}
    print(export(args.run, args.out, **settings, **given_options(args)))
