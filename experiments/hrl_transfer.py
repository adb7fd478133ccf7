"""Move the maze's goal, and count the steps to 95% success with frozen skills and from scratch.

python experiments/hrl_transfer.py --out results
"""

import itertools

import pandas as pd
from hrl_tasks import MAZE, parser_for, scores, train_or_reuse

from hgail.runs.folder import Run

GOALS = [[1, 1], [1, 9], [9, 1]]  # The skills' own run had its goal at [9, 9].


def outcome(run: Run) -> dict[str, object]:
    """Score a run. `--target_return` stops it early, so using all iterations means failure."""
    iterations = len(pd.read_csv(run.path / "progress.csv"))
    return scores(run) | {"met_target": iterations < run.options.n_itr}


def main() -> None:
    args, rows = parser_for(__doc__).parse_args(), []
    for seed, (x, y) in zip(args.seeds, itertools.cycle(GOALS)):
        source = train_or_reuse(args.exp_dir / "tasks", MAZE, "hrl", seed)
        ways = {
            "frozen skills": ("hrl", {"init_from": str(source.path), "freeze_levels": [0]}),
            "hrl from scratch": ("hrl", {}),
            "trpo from scratch": ("trpo", {}),
        }
        task = {"env_kwargs": {"goal": [x, y]}, "target_return": 0.95}
        for way, (method, options) in ways.items():
            # Use a different seed from the source's, or hrl would learn the same skills again.
            run = train_or_reuse(args.exp_dir / way, MAZE, method, seed + 100, **task, **options)
            rows.append({"way": way, "seed": seed, "goal": f"{x} {y}"} | outcome(run))
    table = pd.DataFrame(rows).drop(columns="return")
    table.to_csv(args.out / "hrl_transfer.csv", index=False)
    print(table.pivot(index=["seed", "goal"], columns="way", values="steps"))


if __name__ == "__main__":
    main()
