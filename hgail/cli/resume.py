"""`hgail resume`."""

import argparse

from hgail.cli.run_flags import TRUST_HELP
from hgail.options.options import DECLARATIONS, add_option, given_options
from hgail.options.references import Reference


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="the run's folder")
    add_option(parser, "n_itr", "the new total of iterations, to extend the run")
    add_option(parser, "expert_filepath", "where the demonstrations are now, if they have moved")
    add_option(parser, "init_from", "where the initial run is now, if it has moved")
    for name in (name for name, declared in DECLARATIONS.items() if declared.kind is Reference):
        add_option(parser, name, "where its file.py is now, if it has moved")
    add_option(parser, "trust_code", TRUST_HELP)
    for name in ("checkpoint_every", "device", "profile", "quiet"):
        add_option(parser, name)


def run(args: argparse.Namespace) -> None:
    changes = given_options(args)
    from hgail.runs.resume import resume

    print(resume(args.run, **changes))
