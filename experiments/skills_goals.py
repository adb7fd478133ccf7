"""Four hidden goals with switches at random times, before and after adversarial training."""

import numpy as np
from skills_scoring import best_naming, episodes, parse_args, train, write_table

import hgail
from hgail.envs.compiled.goals import GOALS, REACH
from hgail.envs.experts import record

ENV = "hgail/Goals-v0"
CASES = {
    "hgail": {},
    "hgail, extra action columns": {"env_kwargs": {"extra_actions": True}},
    "hgail, scheduler_k 1": {"scheduler_k": [1]},
    "gail": {"method": "gail"},
    "bc": {"method": "bc"},
}


def near(observations):
    """[..., goal], whether each goal is within reach."""
    return np.linalg.norm(task.position(observations)[..., None, :] - GOALS, axis=-1) < REACH


def behaviour(observations, skills=None):
    """For `[episodes, steps, ...]`."""
    visits = near(observations)
    measures = {"goals_in_an_episode": visits.any(1).sum(1).mean()}
    measures["rarest_goal"] = visits.any(1).mean(0).min()  # The share of episodes that visit it.
    measures["time_at_goals"] = visits.any(2).mean()
    if skills is not None:
        measures["steps_per_switch"] = 1 / (np.diff(skills) != 0).mean()
    return measures


def skills(run, checkpoint, unseen, goals):
    accuracy, names = best_naming(hgail.segment(run, unseen, checkpoint).labels[0], goals)
    ends = [
        near(episodes(run, z, checkpoint).observations)[:, -1, goal] for z, goal in names.items()
    ]
    return {"accuracy": accuracy, "skills": len(names), "own_goal": np.mean(ends, 1).min()}


args = parse_args(__doc__)
task, rows = hgail.make_env(ENV).task, []
for seed in range(args.seeds):
    for name, options in CASES.items():
        demos, _ = record(ENV, 50, seed, options.get("env_kwargs"))
        unseen, goals = record(ENV, 50, 1000 + seed, options.get("env_kwargs"))
        run, layered = train(args, demos, env=ENV, seed=seed, **options), "method" not in options
        for checkpoint in ("warm_start", "latest") if layered else ("latest",):
            free = episodes(run, None, checkpoint)
            row = behaviour(free.observations, free.latents[0].value if layered else None)
            row |= skills(run, checkpoint, unseen, goals) if layered else {}
            rows.append({"method": name, "checkpoint": checkpoint, "seed": seed} | row)
    expert = behaviour(unseen.observations.reshape(50, -1, 2), goals.reshape(50, -1))
    rows.append({"method": "expert", "checkpoint": "none", "seed": seed} | expert)
write_table(args, "skills_goals", rows, ["method", "checkpoint"])
