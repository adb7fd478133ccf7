"""Grouping of runs that differ only in their seed, and labels that distinguish the groups."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from hgail.errors import InputError
from hgail.options.resolution import left_open
from hgail.suite.folders import UNKNOWN, RunRecord, suggest_name
from hgail.suite.settings import Settings, exact_text, flatten, natural_order, short_text

Flags = dict[str, str]  # A flag's name, and its value as text.

_ABSENT = object()
_FALLBACK_LABELS = ("experiment", "demonstrations_hash")
_HASH_OF = {"expert_filepath": "demonstrations_hash", "init_from": "init_hash"}
_FOLDER_OF_A_SOURCE = re.compile(r"(?<!\S)/[^{:]*/(?=[^/{:]*\.py:)")  # In /a/b/file.py:name.


@dataclass(frozen=True, eq=False)
class Group:
    """Runs whose settings are all equal."""

    runs: tuple[RunRecord, ...]
    settings: Settings
    flags: Flags  # The flags that distinguish this group from all others.

    @property
    def finished(self) -> int | None:
        """How many runs finished, or None where that was not recorded."""
        states = [run.state for run in self.runs]
        return None if UNKNOWN in states else states.count("finished")

    @property
    def tally(self) -> str:
        """Describe how many of the launched seeds finished."""
        launched = len(self.runs)
        if self.finished is not None:
            return f"{self.finished}/{launched} seeds finished"
        lengths = [len(run.progress) for run in self.runs]
        shorter = launched - lengths.count(max(lengths))
        seeds = f"{launched} seed{'s' * (launched > 1)}"
        return f"{seeds}, {shorter} shorter" if shorter else seeds

    def label(self, without: Collection[str] = ()) -> str:
        return ", ".join(f"{k}={text}" for k, text in self.flags.items() if k not in without)


def group_runs(
    runs: Sequence[RunRecord], ignore: Collection[str] = (), by: Collection[str] = ()
) -> list[Group]:
    """Group runs by their settings, and sort the groups in the natural order of their labels.

    ignore: settings that may differ within a group.
    by: flags that always split groups and appear in labels, even bookkeeping such as `seed`.
    """
    members: dict[frozenset[tuple[str, Any]], list[RunRecord]] = defaultdict(list)
    for run, own in zip(runs, _comparable_settings(runs, ignore, by), strict=True):
        members[frozenset(own.items())].append(run)
    settings = [dict(sorted(items)) for items in members]
    given = [{name for run in group for name in run.given} for group in members.values()]
    labels = _label(settings, given, by)
    groups = list(map(Group, map(tuple, members.values()), settings, labels, strict=True))
    names = flag_names(groups)
    return sorted(groups, key=lambda group: [natural_order(group.settings.get(k)) for k in names])


def flag_names(groups: Sequence[Group]) -> list[str]:
    """The flags that appear in any label."""
    return sorted({name for group in groups for name in group.flags}, key=_label_order)


def flag_values(groups: Sequence[Group], flag: str) -> list[str]:
    """The values, as text in natural order, of a flag that was passed to `group_runs` in `by`."""
    ordered = sorted(groups, key=lambda group: natural_order(group.settings.get(flag)))
    return list(dict.fromkeys(group.flags[flag] for group in ordered))


def caveats(groups: Sequence[Group]) -> list[str]:
    """Warnings about groups with unfinished runs or repeated seeds."""
    lines = []
    for group in groups:
        name = group.label() or "all runs"
        unfinished = [
            f"{run.folder.name}: {run.state}" + (f" ({run.reason})" if run.reason else "")
            for run in group.runs
            if run.state not in ("finished", UNKNOWN)
        ]
        if unfinished or group.tally.endswith("shorter"):
            lines.append("; ".join([f"{name}: {group.tally}", *unfinished]))
        seeds = Counter(short_text(run.seed) for run in group.runs if run.seed is not None)
        if repeated := [seed for seed, count in seeds.items() if count > 1]:
            lines.append(
                f"{name}: more than one run has seed {', '.join(repeated)}. "
                "Each counts, so the interval may be too narrow."
            )
    return lines


def _comparable_settings(
    runs: Sequence[RunRecord], ignore: Collection[str], by: Collection[str]
) -> list[Settings]:
    everything = [
        flatten(run.variant) | run.settings | flatten(left_open(run.variant)) for run in runs
    ]
    known = sorted({name for settings in everything for name in settings})
    for flag in [*ignore, *by]:
        if flag not in known and not (flag in ignore and flag in map(_option, known)):
            raise InputError(f"No run has the flag {flag}. {suggest_name(flag, known)}")
    ignore = [*ignore, *(_HASH_OF[flag] for flag in ignore if flag in _HASH_OF)]
    paths: dict[str, Any] = {}
    comparable = []
    for run, full in zip(runs, everything, strict=True):
        settings = {name: full.get(name) for name in [*run.settings, *by]}
        for flag, hash_name in _HASH_OF.items():
            if content := settings.get(hash_name):  # Files with equal content count as one setting.
                settings[flag] = paths.setdefault(content, settings.get(flag))
        comparable.append(
            {k: v for k, v in settings.items() if k in by or not {k, _option(k)} & {*ignore}}
        )
    return comparable


def _label(settings: list[Settings], given: list[set[str]], by: Collection[str]) -> list[Flags]:
    """Label groups by the explicit flags that differ, adding others until all labels are unique."""
    names = sorted({name for own in settings for name in own}, key=_label_order)
    texts = {name: _texts(name, [own.get(name, _ABSENT) for own in settings]) for name in names}
    methods = [own.get("method") for own in settings]
    chosen = {"env", "method"}.union(*given) - {*_FALLBACK_LABELS}
    shown = {name: texts[name] for name in by}
    for name in names:
        if name not in by and _option(name) in chosen:
            explicit = [name in ("env", "method") or _option(name) in own for own in given]
            shown[name] = _keep_informative(texts[name], methods, explicit)
    if len({"experiment" in own for own in settings}) > 1:  # hgail's runs are mixed with others.
        shown |= {name: texts[name] for name in ("method", "experiment") if name in texts}

    def distinct(columns: dict[str, list[str | None]]) -> int:
        return len(set(zip(*columns.values(), strict=True))) or 1

    while (count := distinct(shown)) < len(settings):
        exact = {k: [exact_text(own[k]) if k in own else None for own in settings] for k in names}
        tiers = [{k: texts[k] for k in names if k not in _FALLBACK_LABELS}]
        tiers += [{k: texts[k]} for k in _FALLBACK_LABELS if k in texts] + [exact]
        for tier in tiers:
            options = [shown | {name: column} for name, column in tier.items()]
            if distinct(best := max(options, key=distinct, default=shown)) > count:
                shown = best
                break
        else:
            shown = exact
            break
    return [
        {k: text for k in names if k in shown and (text := shown[k][i]) is not None}
        for i in range(len(settings))
    ]


def _keep_informative(
    texts: list[str | None], methods: list[Any], explicit: list[bool]
) -> list[str | None]:
    """Keep a flag where it differs within a method, or where it was set explicitly and differs.

    This omits defaults that only follow from the method.
    """
    within = Counter(method for method, _ in set(zip(methods, texts, strict=True)))
    differs = len(set(texts) - {None}) > 1
    return [
        text if within[method] > 1 or (typed and differs) else None
        for text, method, typed in zip(texts, methods, explicit, strict=True)
    ]


def _texts(name: str, values: list[Any]) -> list[str | None]:
    """Format each value, shortening paths and hashes if they stay distinct."""
    full = {value: short_text(value) for value in values if value is not _ABSENT}
    short = {value: _FOLDER_OF_A_SOURCE.sub("", text) for value, text in full.items()}
    if name == "demonstrations_hash":
        short = {value: text[:8] for value, text in full.items()}
    elif name in ("expert_filepath", "experiment", "init_from"):
        short = {value: short_text(_file_names(value)) for value in full}
    best = short if len(set(short.values())) == len(set(full.values())) else full
    return [best.get(value) for value in values]


def _file_names(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_file_names, value))
    return PurePath(value).name if isinstance(value, str) else value


def _option(name: str) -> str:
    """The option that a setting came from: `env_kwargs` for `env_kwargs.g`."""
    return name.partition(".")[0]


def _label_order(name: str) -> tuple[bool, bool, str]:
    return name != "env", name not in ("method", "experiment"), name
