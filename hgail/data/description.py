"""What `hgail inspect` reports about demonstrations, as plain data and as text."""

from typing import Any

import numpy as np
from gymnasium import Space

from hgail.data.demonstrations import Demonstrations
from hgail.data.readers.selection import listing
from hgail.data.rows import with_paths
from hgail.data.space_fit import bounds, fit_to_spec, leaf_spaces
from hgail.data.spec import EnvSpec
from hgail.errors import InputError

MAX_COLUMNS = 64  # Wider arrays and images report one overall range instead of one per column.
BOUND_TOLERANCE = 1e-6  # The relative rounding error that is allowed at a space's bounds.


def describe(demos: Demonstrations) -> dict[str, Any]:
    """Summarise the counts, returns, terminations, and each array's shape and range."""
    terminated, unflagged = demos.termination_flags()
    returns = demos.returns
    arrays = with_paths("observations", demos.observations) | with_paths("actions", demos.actions)
    return {
        "format": demos.format,
        "episodes": demos.n_episodes,
        "steps": demos.n_steps,
        "mean_return": demos.mean_return,
        "returns": None if returns is None else _summary(returns),
        "lengths": _summary(demos.lengths),
        "endings": {
            "terminal": int(terminated.sum()),
            "truncated": int((~terminated & ~unflagged).sum()),
            "unflagged": int(unflagged.sum()),
        },
        "final_observations": demos.final_observations is not None,
        "arrays": {name: _describe_array(array) for name, array in arrays.items()},
        "obs_columns": demos.obs_columns,
        "action_columns": demos.action_columns,
        "digest": demos.digest,
    }


def describe_fit(demos: Demonstrations, spec: EnvSpec, env_name: str) -> dict[str, Any]:
    """Report whether the demonstrations fit the spaces, and which values are out of bounds."""
    report: dict[str, Any] = {"env": env_name, "horizon": spec.horizon}
    try:
        fitted = fit_to_spec(demos, spec, env_name=env_name)
    except InputError as error:
        return report | {"fits": False, "problem": str(error)}
    outside = out_of_range(fitted, spec)
    return report | {
        "fits": True,
        "in_range": not outside,
        "out_of_range": outside,
        "true_endings": int(fitted.termination_flags()[0].sum()),
        "longer_than_horizon": int((fitted.lengths > (spec.horizon or np.inf)).sum()),
    }


def out_of_range(fitted: Demonstrations, spec: EnvSpec) -> dict[str, float]:
    """The fraction of out-of-bounds values in each array that has any."""
    shares = {}
    for field, space in ("observations", spec.observation_space), ("actions", spec.action_space):
        leaves = with_paths(field, leaf_spaces(space))
        for name, array in with_paths(field, getattr(fitted, field)).items():
            shares[name] = _fraction_outside(array, leaves[name])
    return {name: share for name, share in shares.items() if share}


def as_text(report: dict[str, Any]) -> str:
    """Format the result of `describe`, which may hold that of `describe_fit` under `fit`."""
    endings = ", ".join(f"{count:,} {kind}" for kind, count in report["endings"].items() if count)
    finals = "with" if report["final_observations"] else "without"
    rows = {
        "format": report["format"],
        "episodes": f"{report['episodes']:,}",
        "steps": f"{report['steps']:,}",
        "length": _summary_text(report["lengths"]),
        "return": _summary_text(report["returns"]) if report["returns"] else "no rewards",
        "episode ends": f"{endings}; {finals} final observations",
    }
    for name, facts in report["arrays"].items():
        kind = f"{facts['dtype']} {tuple(facts['shape'])}"
        rows[name] = f"{kind}, from {facts['min']:.4g} to {facts['max']:.4g}"
        if constant := facts.get("constant_columns"):
            rows[name] += f"; constant columns: {', '.join(map(str, constant))}"
    if not any(name.startswith("actions") for name in rows):
        rows["actions"] = "none"
    for key in ("obs_columns", "action_columns"):
        if report[key]:
            rows[key] = listing(report[key], MAX_COLUMNS)
    if "fit" in report:
        rows |= _fit_rows(report["fit"])
    width = max(map(len, rows))
    return "\n".join(f"{name:{width}}  {text}" for name, text in rows.items())


def _summary(values: np.ndarray) -> dict[str, float]:
    return {name: getattr(values, name)().item() for name in ("mean", "std", "min", "max")}


def _summary_text(spread: dict[str, float]) -> str:
    return "{mean:.2f} ± {std:.2f}, from {min:.6g} to {max:.6g}".format(**spread)


def _describe_array(array: np.ndarray) -> dict[str, Any]:
    low, high = array.min(axis=0), array.max(axis=0)
    facts = {
        "shape": list(array.shape[1:]),
        "dtype": str(array.dtype),
        "min": low.min().item(),
        "max": high.max().item(),
    }
    if array.ndim == 2 and array.shape[1] <= MAX_COLUMNS:
        constant = np.flatnonzero(low == high).tolist()
        facts |= {"low": low.tolist(), "high": high.tolist(), "constant_columns": constant}
    return facts


def _fraction_outside(array: np.ndarray, space: Space) -> float:
    low, high = (bound.astype(np.float64) for bound in bounds(space))
    below = np.count_nonzero(array < low - BOUND_TOLERANCE * np.abs(low))
    above = np.count_nonzero(array > high + BOUND_TOLERANCE * np.abs(high))
    return float((below + above) / array.size)


def _fit_rows(fit: dict[str, Any]) -> dict[str, str]:
    if not fit["fits"]:
        return {"shapes": f"do not fit {fit['env']}"}
    outside = (f"{100 * share:.3g}% of {name}" for name, share in fit["out_of_range"].items())
    limit = f"the time limit is {fit['horizon']}" if fit["horizon"] else "there is no time limit"
    if fit["longer_than_horizon"]:
        limit += f", and {fit['longer_than_horizon']:,} episodes are longer"
    return {
        "shapes": f"fit {fit['env']}",
        "ranges": "fit" if fit["in_range"] else f"outside its bounds: {', '.join(outside)}",
        "terminations": f"{fit['true_endings']:,} ({limit})",
    }
