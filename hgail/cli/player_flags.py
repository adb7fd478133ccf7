"""The flags shared by the commands that roll out a trained policy."""

import argparse
from typing import Any

from hgail.cli.run_flags import add_run_arguments, run_options
from hgail.options.options import add_option


def add_playing_arguments(parser: argparse.ArgumentParser, n_traj: int | None = 20) -> None:
    add_run_arguments(parser)
    usual = n_traj or "20, unless the environment asks for more"
    parser.add_argument(
        "--n_traj", type=int, default=n_traj, metavar="N", help=f"episodes (default {usual})"
    )
    parser.add_argument(
        "--stochastic",
        action="store_true",
        default=None,
        help="sample actions too; by default only imitated skills are sampled",
    )
    parser.add_argument(
        "--deterministic",
        action="store_false",
        dest="stochastic",
        default=None,
        help="take the likeliest skills as well as the likeliest actions",
    )
    add_option(parser, "seed", "the seed of the episodes, which differ from training's (default 0)")
    add_option(parser, "env", "another environment with the same spaces")
    add_option(parser, "env_kwargs", "JSON arguments, merged over the run's own")
    add_option(parser, "n_envs", "the most instances to step together (default: the run's own)")


def playing_options(args: argparse.Namespace) -> dict[str, Any]:
    """The keyword arguments for `evaluate`, `collect` and `render`."""
    return {"n_traj": args.n_traj, "stochastic": args.stochastic, **run_options(args)}
