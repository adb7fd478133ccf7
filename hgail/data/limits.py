"""Limits on the size of demonstrations, which readers check before allocating arrays."""

import os

from hgail.errors import InputError

MAX_STEPS = 50_000_000
MAX_GIGABYTES = 4.0
VARIABLE = "HGAIL_MAX_DEMO_GB"


def check_size(n_bytes: int, n_steps: int = 0) -> None:
    try:
        limit = float(os.environ.get(VARIABLE, MAX_GIGABYTES))
    except ValueError as error:
        raise InputError(f"{VARIABLE} must be a number of gigabytes: {error}") from error
    if n_bytes > limit * 1e9:
        raise InputError(
            f"The data would take {n_bytes / 1e9:,.1f} GB, and the limit is {limit:g} GB. "
            f"Load less with --obs_keys or --split, or set {VARIABLE} if you have the memory."
        )
    if n_steps > MAX_STEPS:
        raise InputError(f"There are {n_steps:,} steps, and the limit is {MAX_STEPS:,}.")
