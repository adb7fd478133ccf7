"""Checks that InfoGAIL recovers the three circles, and that each latent follows its own."""

import numpy as np
from skills_scoring import best_matching, episodes, parse_args, train, write_case

import hgail
from hgail.envs.experts import record
from hgail.suite.skill_paths import plot_skills

ENV = "hgail/Circles-v0"

args = parse_args(__doc__, ["infogail", "gail", "bc"])
task = hgail.make_env(ENV).task
for method in args.cases:
    rows = []
    for seed in range(args.seeds):
        demos, _ = record(ENV, 60, seed)
        run = train(args, demos, env=ENV, method=method, seed=seed)
        free = episodes(run)
        shares = np.bincount(task.nearest_circle(free.observations), minlength=3) / len(free.steps)
        row = {"seed": seed, "rarest_circle": shares.min()}
        row |= {"return": hgail.evaluate(run, 200)["mean_return"], "expert": demos.mean_return}
        if method == "infogail":
            unseen, circles = record(ENV, 60, 1000 + seed)
            accuracy, names = best_matching(hgail.segment(run, unseen).labels[0], circles)
            own = [
                task.nearest_circle(episodes(run, z).observations) == c for z, c in names.items()
            ]
            row |= {"accuracy": accuracy, "styles": len(names), "own_circle": np.mean(own, 1).min()}
            if seed == 0:
                plot_skills([run], args.out / "skills_circles.png")
        rows.append(row)
    write_case(args, "skills_circles", method, rows)
