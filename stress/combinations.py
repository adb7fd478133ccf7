"""Runs every method with every kind of space, with and without memory, at one to three levels.

Each combination must train, load, act and resume, or be refused before a run is created. The
default set covers every pair of factor values. Rows that did not fail are kept, so the script can
be stopped and restarted.
"""

import argparse
import itertools
import random
import tempfile
import time
import traceback
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from stress_tasks import (
    ACTIONS,
    CANDIDATES,
    OBSERVATIONS,
    TINY,
    Anything,
    disable_optimization,
    exercise,
    record,
)

import hgail
from hgail.options.methods import METHODS

TRIED = ("random", "trpo", "bc", "gail", "infogail", "hgail", "hrl")


class Combination(NamedTuple):
    method: str
    observation: str
    action: str
    memory: int
    levels: int

    @property
    def pairs(self) -> set:
        return set(itertools.combinations(enumerate(self), 2))

    @property
    def is_possible(self) -> bool:
        """Whether it should train. Only `random` ignores the flags that ask for levels."""
        method = METHODS[self.method]
        points_at_nothing = self.action == "pointer" and self.observation not in CANDIDATES
        return not points_at_nothing and (method.layered == (self.levels > 1) or not method.learns)


def greedy_cover(combinations: list[Combination], pairs: set) -> list[Combination]:
    """Return a small subset that covers all `pairs`, as the best of several greedy attempts."""
    pairs_of = {combination: combination.pairs for combination in combinations}

    def attempt(seed: int) -> list[Combination]:
        order, left, chosen = (
            random.Random(seed).sample(combinations, len(pairs_of)),
            set(pairs),
            [],
        )
        while left:
            chosen.append(max(order, key=lambda combination: len(pairs_of[combination] & left)))
            left -= pairs_of[chosen[-1]]
        return chosen

    return min(map(attempt, range(20)), key=len)


def plan(full: bool) -> list[Combination]:
    """Choose the combinations. Where possible, each pair is covered by one that trains."""
    every = [
        Combination(*x) for x in itertools.product(TRIED, OBSERVATIONS, ACTIONS, (0, 4), (1, 2, 3))
    ]
    if full:
        return every
    real = [c for c in every if c.is_possible and (c.levels == 1 or METHODS[c.method].learns)]
    trained = set().union(*(c.pairs for c in real))
    others = set().union(*(c.pairs for c in every)) - trained
    return sorted(greedy_cover(real, trained) + greedy_cover(every, others), key=every.index)


def outcome_of(combination: Combination, folder: str) -> tuple[str, str]:
    method, observation, action, memory, levels = combination
    kinds = {"observation": observation, "action": action}
    options = TINY | {"scheduler_k": [2, 4][: levels - 1], "memory_size": [memory] * levels}
    try:
        if METHODS[method].imitates:  # Use more items than in training, to vary the padding.
            options["demonstrations"] = record(Anything(**kinds, most=12))
        exercise(env=Anything, env_kwargs=kinds, method=method, exp_dir=folder, **options)
    except Exception as error:
        if "SIGTERM" in str(error):  # The signal is meant for the whole script.
            raise
        refused = isinstance(error, hgail.InputError) and not any(Path(folder).iterdir())
        if refused and not combination.is_possible:
            return "refused", str(error)
        traceback.print_exc()
        return "failed", repr(error)[:200]
    return ("works", "") if combination.is_possible else ("failed", "It was not refused.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="the whole product, which takes hours")
    parser.add_argument("--out", type=Path, default=Path("results/combinations.csv"))
    parser.add_argument("--again", action="store_true", help="keep none of the table's rows")
    args = parser.parse_args()
    disable_optimization()

    rows = {}
    if args.out.exists() and not args.again:
        table = pd.read_csv(args.out).query("outcome != 'failed'")
        rows = {Combination(*row[:5]): row[5:] for row in table.itertuples(index=False)}
    planned = plan(args.full)
    for combination in (c for c in planned if c not in rows):
        started = time.process_time()
        with tempfile.TemporaryDirectory() as folder:
            outcome, reason = outcome_of(combination, folder)
        rows[combination] = outcome, round(time.process_time() - started, 1), reason
        print(*combination, *rows[combination], flush=True)
        columns = [*Combination._fields, "outcome", "cpu_seconds", "reason"]
        done = [(*c, *rows[c]) for c in planned if c in rows]
        pd.DataFrame(done, columns=columns).to_csv(args.out, index=False)
    if failed := sum(rows[c][0] == "failed" for c in planned):
        raise SystemExit(f"{failed} of {len(planned)} combinations failed.")


if __name__ == "__main__":
    main()
