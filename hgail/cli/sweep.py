"""`hgail sweep`."""

import argparse

from hgail.options.options import add_options, argparse_settings, given_options
from hgail.suite.sweep.request import SWEEP_OPTIONS, sweep_of

_AXES = {
    "grid": "try every combination: FLAG=A,B or FLAG=[64,64],[128,128] or env_kwargs.g=9,10",
    "search": "let Optuna choose: FLAG=LOW:HIGH or FLAG=LOW:HIGH:log or FLAG=A,B",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "hgail sweep [FILE.toml] [--grid FLAG=A,B ...] [--seeds N ...] [train's flags]"
    own = parser.add_argument_group("The sweep", argument_default=argparse.SUPPRESS)
    parser.add_argument("file", nargs="?", metavar="FILE.toml", help="any of these flags, as keys")
    for name, words in _AXES.items():
        own.add_argument(f"--{name}", action="extend", nargs="+", metavar="FLAG=...", help=words)
    for name, declared in SWEEP_OPTIONS.items():
        words = declared.help + (f" (default {declared.default})" if declared.default else "")
        own.add_argument(f"--{name}", help=words, **argparse_settings(name, declared))
    add_options(parser)


def run(args: argparse.Namespace) -> None:
    sweep = sweep_of(args.file, vars(args), given_options(args))
    from hgail.suite.sweep.sweep import run_sweep

    run_sweep(sweep)
