"""A run's settings: the part of its variant that makes it one experiment and not another."""

import json
import re
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

from hgail.options.options import INCIDENTAL

Settings = dict[str, Any]  # Flat, with hashable values.

# Recorded with a run, with no bearing on what it learns. Keys that start with meta_ are too.
BOOKKEEPING = {
    *INCIDENTAL,
    *("seed", "threads", "given", "format_version", "expert_return"),
    *("log_dir", "_hidden_keys"),  # rllab's
}

# What rllab, garage and their users add to a folder's name for each repeat of an experiment.
_REPEAT = re.compile(
    r"""[_-]?\d{4}(_\d\d){5}.*               # a time stamp, and the counter after it
      | [_-]?seed[=_-]?\d+ | (^|[_-])(s|run)\d+(?=$|[_-])
      | ^\d+$ | [_-](0\d*|\d\d?)$            # a counter
    """,
    re.VERBOSE,
)


def flatten(variant: Mapping[str, Any], prefix: str = "") -> Settings:
    """Turn `{"a": {"b": [1]}}` into `{"a.b": (1,)}`."""
    flat: Settings = {}
    for key, value in variant.items():
        if isinstance(value, dict):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = _hashable(value)
    return flat


def settings_of(variant: Mapping[str, Any]) -> Settings:
    """The flattened variant, without the seed and the bookkeeping."""
    return flatten(
        {
            key: value
            for key, value in variant.items()
            if key not in BOOKKEEPING
            and not key.startswith("meta_")
            and (value or key not in ("expert_filepath", "demonstrations_hash"))
        }
    )


def taken_from_environment(
    started: Mapping[str, Any], planned: Mapping[str, Any]
) -> dict[str, Any]:
    """The entries of a trial's variant that its sweep could not know when it `planned` it.

    An environment may supply the demonstrations, and its graphs may lower the default batch.
    """
    from_files = started.get("expert_filepath") or planned.get("expert_filepath")
    names = [] if from_files else ["demonstrations_hash", "expert_return"]
    typed = {*started.get("given", ()), *planned.get("given", ())}
    if "batch_size" not in typed:
        names += [name for name in ("batch_size", "n_envs") if name not in typed]
    return {name: started[name] for name in names if name in started}


def experiment_name(folder: PurePath) -> str:
    """The path without what marks a repeat: `data/ppo_seed=3_1` is a repeat of `data/ppo`."""
    return (folder.parent / _REPEAT.sub("", folder.name)).as_posix()


def collapse(value: Any) -> Any:
    """A per-level value as it was typed: `(0.01, 0.01)` is `0.01`."""
    return value[0] if isinstance(value, tuple) and len(set(value)) == 1 else value


def short_text(value: Any) -> str:
    """A value as a label shows it. Different values can look alike; `exact_text` never does."""
    value = collapse(value)
    if isinstance(value, tuple):
        return " ".join(map(short_text, value)) or "none"
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 1e12 else f"{value:.4g}"
    return "none" if value is None else str(value)


def exact_text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def natural_order(value: Any) -> tuple[Any, ...]:
    """A sort key for values of any type, under which 2 comes before 10."""
    if isinstance(value, tuple):
        return tuple(key for item in value for key in natural_order(item))
    if isinstance(value, int | float):
        return ((1, value),)
    if value is None:
        return ()
    return ((2, re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(value))),)


def _hashable(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return tuple(map(_hashable, value))
    return json.dumps(value, sort_keys=True) if isinstance(value, dict) else value
