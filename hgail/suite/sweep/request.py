"""Parsing a sweep's options from flags and a TOML file. Flags override the file."""

import itertools
import math
import os
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hgail.errors import InputError, did_you_mean
from hgail.options.declaration import Declaration
from hgail.options.options import DECLARATIONS
from hgail.options.references import Reference
from hgail.runs.folder import as_folder_name
from hgail.suite.sweep.values import (
    Point,
    Space,
    check_value,
    flag_name,
    parse_values,
    range_or_choices,
    split_assignment,
    with_point,
)

MAX_TRIALS = 10_000


def _option(kind: type, default: Any, help: str, **limits: Any) -> Declaration:
    return Declaration(kind, default, "sweep", help, **limits)


SWEEP_OPTIONS = {
    "seeds": _option(int, [], "the seeds of each setting; by default --seed", low=0, many=True),
    "n_trials": _option(int, 20, "the total number of settings for --search", low=1, high=1000),
    "workers": _option(int, None, "parallel trials; by default as many as fit", low=1, high=1024),
    "ray_address": _option(
        str, None, "train on this Ray cluster: HOST:PORT, ray://HOST:PORT or auto"
    ),
    "trial_index": _option(int, None, "train only this trial of --dry_run's list", low=0),
    "rank_by": _option(
        str, "AverageReturn", "the column of progress.csv to rank by and to optimise"
    ),
    "minimize": _option(bool, False, "treat lower values of that column as better"),
    "dry_run": _option(bool, False, "check and list the trials, and write nothing"),
}


@dataclass(frozen=True)
class Sweep:
    given: dict[str, Any]  # The options of `train` that all trials share.
    grid: dict[str, list[Any]]
    search: Space
    seeds: list[int]
    n_trials: int
    workers: int | None
    ray_address: str | None
    trial_index: int | None
    rank_by: str
    minimize: bool
    dry_run: bool

    @property
    def folder(self) -> Path:
        """The sweep's folder. It has no time stamp, so repeating the command resumes the sweep."""
        env = Reference.parse(self.given.get("env") or "").name.rpartition(":")[2]
        name = self.given.get("exp_name") or as_folder_name(f"{env}-sweep")
        return Path(self.given.get("exp_dir", DECLARATIONS["exp_dir"].default), name).expanduser()

    @property
    def quiet(self) -> bool:
        return bool(self.given.get("quiet"))

    @property
    def points(self) -> list[Point]:
        rows = itertools.product(*self.grid.values())
        return [dict(zip(self.grid, row, strict=True)) for row in rows]


def sweep_of(file: str | None, typed: Mapping[str, Any], given: Mapping[str, Any]) -> Sweep:
    """Build a sweep from its own unparsed flags, `typed`, and `train`'s parsed ones, `given`."""
    return _sweep(_read(file), typed, given)


def sweep_of_arguments(file: str | os.PathLike[str] | None, arguments: Mapping[str, Any]) -> Sweep:
    """Build a sweep from keyword arguments, which match the TOML keys and override `file`."""

    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: plain(item) for key, item in value.items()}
        return list(value) if isinstance(value, tuple | range | np.ndarray) else value

    if "demonstrations" in arguments:
        raise InputError(
            "A sweep's workers read their demonstrations from files. Give expert_filepath=, and "
            "for arrays first call hgail.save_demonstrations."
        )
    return _sweep(_read(file) | _check_keys(plain(dict(arguments)), "The sweep"), {}, {})


def _sweep(written: dict[str, Any], typed: Mapping[str, Any], given: Mapping[str, Any]) -> Sweep:
    grid = _axes("grid", written, typed, _grid_values)
    search = _axes("search", written, typed, range_or_choices)
    own = {name: declared.default for name, declared in SWEEP_OPTIONS.items()}
    for name, value in (written | dict(typed)).items():
        if name in SWEEP_OPTIONS:
            own[name] = SWEEP_OPTIONS[name].check(name, value)
    shared = {name: check_value(name, x) for name, x in written.items() if name in DECLARATIONS}
    shared = with_point(shared, dict(given))

    if "seed" in search or ("seed" in grid and own["seeds"]):
        raise InputError("Give the seeds once, with --seeds.")
    seeds = own["seeds"] or grid.pop("seed", [shared.get("seed", 0)])
    own["seeds"] = list(dict.fromkeys(seeds))
    sweep = Sweep(shared, grid, search, **own)
    _check(sweep, counts_trials="n_trials" in written | dict(typed))
    return sweep


def _read(file: str | os.PathLike[str] | None) -> dict[str, Any]:
    if not file:
        return {}
    try:
        table = tomllib.loads(Path(file).expanduser().read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Can't read {file} as TOML in UTF-8: {error}") from error
    return _check_keys(table, str(file))


def _check_keys(table: dict[str, Any], source: str) -> dict[str, Any]:
    written = {key.replace("-", "_"): value for key, value in table.items()}
    known = [*DECLARATIONS, *SWEEP_OPTIONS, "grid", "search"]
    for key in written.keys() - known:
        advice = did_you_mean(key, known, "Its keys are hgail sweep's flags.")
        raise InputError(f"{source} has the unknown key {key!r}. {advice}")
    return written


def _axes(
    option: str, written: Mapping[str, Any], typed: Mapping[str, Any], read: Callable[..., Any]
) -> dict[str, Any]:
    table = written.get(option, {})
    if not isinstance(table, dict):
        raise InputError(f"In a TOML file, {option} must be a table: [{option}], then flag = ...")
    axes: dict[str, Any] = {}
    for key, value in table.items():  # TOML reads `env_kwargs.g = [...]` as a table.
        inner = {f"{key}.{k}": v for k, v in value.items()} if isinstance(value, dict) else None
        if key == "seeds":
            raise InputError(f"In a TOML file, seeds goes above [{option}], as do the plain flags.")
        axes |= {flag_name(k): v for k, v in (inner or {key: value}).items()}
    pairs = [split_assignment(text, option) for text in typed.get(option) or ()]
    flags = [flag_name(flag) for flag, _ in pairs]
    if repeated := [flag for flag in flags if flags.count(flag) > 1]:
        raise InputError(f"--{option} names {repeated[0]} twice. Give its values as one list.")
    axes |= {flag: text for flag, (_, text) in zip(flags, pairs, strict=True)}
    return {flag: read(flag, value) for flag, value in axes.items()}


def _grid_values(flag: str, written: Any) -> list[Any]:
    values = parse_values(flag, written) if isinstance(written, str) else written
    if isinstance(values, dict):  # As TOML reads `env_kwargs.a.b = [...]`.
        raise InputError(f"The grid can't vary a part of {flag}. List its whole values instead.")
    if values == []:
        raise InputError(f"The grid has no values for {flag}.")
    return [
        check_value(flag, value) for value in (values if isinstance(values, list) else [values])
    ]


def _check(sweep: Sweep, counts_trials: bool) -> None:
    settings = sweep.n_trials if sweep.search else math.prod(map(len, sweep.grid.values()))
    indexed, evaluates = sweep.trial_index is not None, sweep.given.get("eval_every")
    mistakes = {
        f"{settings:,} settings by {len(sweep.seeds):,} seeds is more than the limit of "
        f"{MAX_TRIALS:,} trials. Take fewer values, or --search them.": (
            settings * len(sweep.seeds) > MAX_TRIALS
        ),
        "Give --grid or --search, not both. --search takes choices too, as FLAG=A,B.": (
            sweep.grid and sweep.search
        ),
        "--n_trials counts the settings of --search, which was not given.": (
            counts_trials and not sweep.search
        ),
        "--trial_index trains one trial of a grid in this process, so it can't take --search "
        "or --ray_address.": indexed and (sweep.search or sweep.ray_address),
        f"--rank_by {sweep.rank_by} needs --eval_every.": (
            sweep.rank_by.startswith("eval/")
            and not (evaluates or "eval_every" in sweep.grid | sweep.search)
            and not sweep.given.get("callback")
        ),
        f"{sweep.folder} is a run or a file, not a sweep. Choose another --exp_name.": (
            sweep.folder.is_file() or (sweep.folder / "variant.json").exists()
        ),
    }
    for message, mistaken in mistakes.items():
        if mistaken:
            raise InputError(message)
