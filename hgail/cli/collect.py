"""`hgail collect`."""

import argparse

from hgail.cli.player_flags import add_playing_arguments, playing_options
from hgail.cli.run_flags import checkpoint_name


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_playing_arguments(parser)
    parser.add_argument("--out", required=True, metavar="F", help="F.npz, or a folder for Minari")
    parser.add_argument("--format", choices=("npz", "minari"), help="by default, told from --out")
    parser.add_argument("--overwrite", action="store_true", help="replace an existing --out")


def run(args: argparse.Namespace) -> None:
    options = playing_options(args)
    from hgail.data.saving import check_destination, save_demonstrations

    check_destination(args.out, args.format, overwrite=args.overwrite)
    from hgail.runs.evaluate import collect

    demos = collect(**options)
    save_demonstrations(demos, args.out, options["run"].spec, args.format, overwrite=args.overwrite)
    counts = f"{demos.n_episodes} episodes, {demos.n_steps:,} steps"
    print(f"{args.out}: {counts}, mean return {demos.mean_return:.6g}")
    print(f"from {checkpoint_name(options)}")
