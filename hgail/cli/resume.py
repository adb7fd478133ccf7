"""`hgail resume`."""

import argparse

from hgail.options.options import add_option, given_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="the run's folder")
    add_option(parser, "n_itr", "the new total of iterations, to extend the run")
    add_option(parser, "expert_filepath", "where the demonstrations are now, if they have moved")
    for name in ("checkpoint_every", "device", "profile", "quiet"):
        add_option(parser, name)


def run(args: argparse.Namespace) -> None:
    changes = given_options(args)
    from hgail.runs.training import resume

    print(resume(args.run, **changes))
