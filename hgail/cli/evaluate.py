"""`hgail evaluate`."""

import argparse
import json

from hgail.cli.player_flags import add_playing_arguments, playing_options
from hgail.cli.run_flags import checkpoint_name
from hgail.cli.stdout import prints_to_stderr
from hgail.options.methods import METHODS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_playing_arguments(parser, n_traj=None)
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> None:
    options = playing_options(args)
    from hgail.runs.evaluate import evaluate

    with prints_to_stderr():
        scores = evaluate(**options)
    samples = args.stochastic or not METHODS[options["run"].variant["method"]].learns
    actions = "stochastic" if samples else "deterministic"
    if args.json:
        source = {"checkpoint": options["checkpoint"], "run_state": options["run"].state}
        print(json.dumps(scores | {"actions": actions} | source))
    else:
        samples_skills = args.stochastic is None and options["run"].options.imitating_levels
        skills = " and sampled skills" if samples_skills else ""
        print(f"{checkpoint_name(options)}, with {actions} actions{skills}")
        width = max(map(len, scores))
        print("\n".join(f"  {name:<{width}} {value:.6g}" for name, value in scores.items()))
