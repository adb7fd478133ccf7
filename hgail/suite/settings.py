"""A run's settings: the entries of its variant that identify the experiment."""

import json
import re
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

from hgail.options.options import INCIDENTAL

Settings = dict[str, Any]  # Flat, with hashable values.

# Entries that do not identify an experiment. Nor do those whose keys start with meta_.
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
    """The entries of a started trial's variant that were unknown when the sweep planned it.

    An environment may supply demonstrations, and large graphs may lower the default batch size.
    """
    from_files = started.get("expert_filepath") or planned.get("expert_filepath")
    names = [] if from_files else ["demonstrations_hash", "expert_return"]
    typed = {*started.get("given", ()), *planned.get("given", ())}
    if "batch_size" not in typed:
        names += [name for name in ("batch_size", "n_envs") if name not in typed]
    return {name: started[name] for name in names if name in started}


def experiment_name(folder: PurePath) -> str:
    """Strip the seed, counter or time stamp from a path: `data/ppo_seed=3_1` gives `data/ppo`."""
    return (folder.parent / _REPEAT.sub("", folder.name)).as_posix()


def collapse(value: Any) -> Any:
    """Collapse a per-level value whose entries are all equal: `(0.01, 0.01)` gives `0.01`."""
    return value[0] if isinstance(value, tuple) and len(set(value)) == 1 else value


def short_text(value: Any) -> str:
    """Format a value for a label. Unlike `exact_text`, this can give two values the same text."""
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
