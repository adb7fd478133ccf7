"""The log's statistics of a batch: its episodes and its latents."""

from collections.abc import Callable, Mapping

import numpy as np
from gymnasium import spaces

from hgail.core.batch import Batch
from hgail.core.program import to_numpy
from hgail.errors import RunError
from hgail.policies.stack import Stack
from hgail.sampling.episodes import EpisodeStats

_MOST_USAGE_COLUMNS = 16
_OWN_COLUMNS = {
    *("Iteration", "EnvSteps", "ItrTime", "Time", "NumTrajs", "AverageLength"),
    *("AverageReturn", "StdReturn", "MaxReturn", "MinReturn"),
}


def episode_statistics(
    endings: EpisodeStats, summarize: Callable | None = None
) -> dict[str, float]:
    """rllab's columns. They are NaN, an empty cell, when no episode ended."""
    returns = endings.returns if len(endings.returns) else np.full(1, np.nan)
    return {
        "AverageReturn": returns.mean(),
        "StdReturn": returns.std(),
        "MaxReturn": returns.max(),
        "MinReturn": returns.min(),
        "NumTrajs": len(endings.returns),
        "AverageLength": endings.lengths.mean() if len(endings.lengths) else np.nan,
    } | check_column_names(info_statistics(endings, summarize), "The environment")


def check_column_names(metrics: Mapping[str, float], who: str) -> dict[str, float]:
    """`metrics`, unless one would take the place of a column that every run has."""
    if taken := sorted(_OWN_COLUMNS & metrics.keys()):
        raise RunError(
            f"{who} reports {taken[0]!r}, a column of hgail's own. Give it another name."
        )
    return dict(metrics)


def info_statistics(endings: EpisodeStats, summarize: Callable | None = None) -> dict[str, float]:
    """The mean over episodes of what the environment reported. An episode that never said that it
    succeeded, where others did, failed. An environment's own `summarize` replaces the means.

    `success_rate` counts success at any step, and `final_success_rate` at the last.
    """
    if summarize and len(endings.returns):
        return summarize(endings.info)
    means = {}
    for name, values in endings.info.items():
        if (reported := ~np.isnan(values)).any():
            if name == "is_success":
                means["success_rate"] = float(np.nan_to_num(values).mean())
                means["final_success_rate"] = float(endings.final_success.mean())
            else:
                means[name] = float(values[reported].mean())
    return means


def latent_statistics(stack: Stack, batch: Batch) -> dict[str, float]:
    """Each latent's share of steps by value, and how many values that amounts to (its perplexity).

    `switch_rate` is the share of steps at which it changes inside an episode.
    """
    valid, steps, latents = to_numpy((batch.valid, batch.steps, batch.latents))
    statistics = {}
    for j, (sampler, latent) in enumerate(zip(stack.samplers, latents, strict=True)):
        if not valid.any():
            break
        values = latent.value[valid]
        if not isinstance(sampler.space, spaces.Discrete):
            statistics[f"latent_{j}/spread"] = values.std(0).mean()
            continue
        usage = np.bincount(values, minlength=sampler.space.n) / len(values)
        switched = (latent.value != latent.previous) & (steps > 0)
        statistics[f"latent_{j}/values_in_use"] = np.prod(usage**-usage)
        statistics[f"latent_{j}/switch_rate"] = switched[valid].mean()
        if len(usage) <= _MOST_USAGE_COLUMNS:
            statistics |= {f"latent_{j}/usage_{z}": share for z, share in enumerate(usage)}
    return statistics
