"""The flags shared by the commands that roll out a trained policy."""

import argparse
from typing import Any

from hgail.options.options import add_option, given_options


def add_playing_arguments(parser: argparse.ArgumentParser, n_traj: int | None = 20) -> None:
    parser.add_argument("run", metavar="RUN", help="the run's folder")
    usual = n_traj or "20, unless the environment asks for more"
    parser.add_argument(
        "--n_traj", type=int, default=n_traj, metavar="N", help=f"episodes (default {usual})"
    )
    parser.add_argument(
        "--stochastic", action="store_true", help="sample actions instead of taking the mode"
    )
    parser.add_argument(
        "--deterministic", action="store_false", dest="stochastic", help="the default"
    )
    add_option(parser, "seed", "the seed of the episodes, which differ from training's (default 0)")
    add_option(parser, "checkpoint", "latest (the default), warm_start or an iteration")
    add_option(parser, "env", "another environment with the same spaces")
    add_option(parser, "env_kwargs", "JSON arguments, merged over the run's own")


def playing_options(args: argparse.Namespace) -> dict[str, Any]:
    """The keyword arguments for `evaluate`, `collect` and `render`."""
    options = {"n_traj": args.n_traj, "stochastic": args.stochastic, **given_options(args)}
    from hgail.runs.folder import Run

    return {"run": Run.open(args.run), **options}
