"""`--search`: Optuna proposes settings from the scores of earlier ones.

search.json stores only the settings. Scores are always read from the trials' folders, so a resumed
search is consistent with them.
"""

import math
from collections.abc import Sequence
from typing import Any

from hgail.errors import import_extra
from hgail.runs.files import read_json, write_json
from hgail.suite.sweep.request import Sweep
from hgail.suite.sweep.values import Point, Range, check_value

_STARTUP_TRIALS = 8  # The number of random settings before TPE takes over.
_MAX_REDRAWS = 50


class Search:
    def __init__(self, sweep: Sweep) -> None:
        self._optuna = import_extra("optuna", "sweep", "--search")
        self._optuna.logging.set_verbosity(self._optuna.logging.ERROR)
        self.sweep, self._file = sweep, sweep.folder / "search.json"
        self._stored = read_json(self._file).get("points", []) if self._file.exists() else []
        # Settings of an earlier search are reused if they lie within the current ranges.
        self.points: list[Point] = [point for point in self._stored if self._contains(point)]

    def propose(self, scores: Sequence[float | None]) -> Point | None:
        """Store and return a new point, or None if there is none left to try.

        `scores` has an entry for each of `points`: None if it is running, and NaN if it failed.
        """
        study = self._study(scores)
        distributions = self._distributions()
        for redraw in range(_MAX_REDRAWS):
            if redraw:  # TPE proposed a point that was already tried.
                study.sampler = self._optuna.samplers.RandomSampler(len(self._stored) + redraw)
            drawn = study.ask(distributions).params
            point = {flag: self._from_param(flag, drawn[flag]) for flag in distributions}
            if point not in self.points:
                self.points.append(point)
                self._stored.append(point)
                write_json(self._file, {"points": self._stored})
                return point
        return None

    def _study(self, scores: Sequence[float | None]) -> Any:
        optuna, distributions = self._optuna, self._distributions()
        sampler = optuna.samplers.TPESampler(
            n_startup_trials=_STARTUP_TRIALS, seed=len(self._stored), constant_liar=True
        )
        direction = "minimize" if self.sweep.minimize else "maximize"
        study = optuna.create_study(direction=direction, sampler=sampler)
        # A failed setting gets the worst score, or the search would keep returning to it.
        worst = math.inf if self.sweep.minimize else -math.inf
        for point, score in zip(self.points, scores, strict=True):
            state = optuna.trial.TrialState["RUNNING" if score is None else "COMPLETE"]
            study.add_trial(
                optuna.trial.create_trial(
                    state=state,
                    value=worst if score is not None and math.isnan(score) else score,
                    params={flag: self._to_param(flag, value) for flag, value in point.items()},
                    distributions=distributions,
                )
            )
        return study

    def _distributions(self) -> dict[str, Any]:
        kinds = self._optuna.distributions

        def distribution(own: Range | list[Any]) -> Any:
            if not isinstance(own, Range):
                return kinds.CategoricalDistribution(list(range(len(own))))
            whole = isinstance(own.low, int)
            return (kinds.IntDistribution if whole else kinds.FloatDistribution)(*own)

        return {flag: distribution(own) for flag, own in self.sweep.search.items()}

    def _from_param(self, flag: str, drawn: Any) -> Any:
        own = self.sweep.search[flag]
        if not isinstance(own, Range):
            return own[drawn]
        if isinstance(drawn, float):  # Round to about a thousandth of the range.
            width = drawn if own.log else own.high - own.low
            drawn = min(max(round(drawn, 2 - math.floor(math.log10(width))), own.low), own.high)
        return check_value(flag, drawn)

    def _to_param(self, flag: str, value: Any) -> Any:
        own = self.sweep.search[flag]
        if not isinstance(own, Range):
            return own.index(value)
        (number,) = value if isinstance(value, list) else [value]
        if not own.low <= number <= own.high:
            raise ValueError(number)
        return number

    def _contains(self, point: Point) -> bool:
        """Whether a point has exactly this search's flags, each with a value in its range."""
        if point.keys() != self.sweep.search.keys():
            return False
        try:
            for flag, value in point.items():
                self._to_param(flag, value)
        except ValueError, TypeError:
            return False
        return True
