"""`hgail inspect`: what a file of demonstrations holds, and whether it fits an environment."""

import argparse
import json

from hgail.cli.stdout import prints_to_stderr
from hgail.errors import InputError
from hgail.options.options import add_option, add_options, given_options, reading_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="files, folders or Minari ids")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    fit = parser.add_argument_group("Checking the fit")
    for name in ("env", "env_kwargs", "env_wrapper", "max_path_length"):
        add_option(fit, name)
    add_options(parser, groups=["reading"])


def run(args: argparse.Namespace) -> None:
    from hgail.data.description import as_text, describe, describe_fit
    from hgail.data.loader import load_demonstrations

    given = given_options(args)
    demos = load_demonstrations(args.files, **reading_options(args))
    report = describe(demos)
    if "env" in given:
        from hgail.envs.environment import make_env
        from hgail.envs.goal import without_unseen_goals

        # What the environment prints must not mix with the JSON.
        with prints_to_stderr():
            env = make_env(
                given["env"],
                given.get("env_kwargs"),
                given.get("env_wrapper", ()),
                given.get("max_path_length"),
            )
            env = without_unseen_goals(env, demos.observations)
            env.close()
        # The digest stays that of the arrays as they were read, which is what a run records.
        demos = demos.split_at_time_limit(env.own_horizon or env.env_spec.horizon)
        report = describe(demos) | {"digest": report["digest"]}
        report["fit"] = describe_fit(demos, env.env_spec, args.env)
    print(json.dumps(report) if args.json else as_text(report))
    if problem := report.get("fit", {}).get("problem"):
        raise InputError(problem)
