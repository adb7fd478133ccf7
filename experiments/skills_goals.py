"""Measures skill recovery after adversarial training, on four hidden goals."""

import numpy as np
from skills_scoring import best_matching, episodes, parse_args, train, write_case

import hgail
from hgail.envs.compiled.goals import GOALS, REACH
from hgail.envs.experts import record

ENV = "hgail/Goals-v0"
CASES = {
    "hgail": {},
    "hgail_extra_columns": {"env_kwargs": {"extra_actions": True}},
    "gail": {"method": "gail"},
    "bc": {"method": "bc"},
    "expert": None,
}


def near(observations):
    """Return whether each goal is within reach, `[..., goal]`."""
    return np.linalg.norm(task.position(observations)[..., None, :] - GOALS, axis=-1) < REACH


def behaviour(observations, skills=None):
    """Return statistics of trajectories `[episodes, steps, ...]`."""
    visits = near(observations)
    measures = {"goals_in_an_episode": visits.any(1).sum(1).mean()}
    measures["rarest_goal"] = visits.any(1).mean(0).min()  # The share of episodes that visit it.
    measures["time_at_goals"] = visits.any(2).mean()
    if skills is not None:
        measures["steps_per_switch"] = 1 / (np.diff(skills) != 0).mean()
    return measures


def skills(run, unseen, goals):
    accuracy, names = best_matching(hgail.segment(run, unseen).labels[0], goals)
    ends = [near(episodes(run, z).observations)[:, -1, goal] for z, goal in names.items()]
    return {"accuracy": accuracy, "skills": len(names), "own_goal": np.mean(ends, 1).min()}


def measure(options, seed):
    kwargs = (options or {}).get("env_kwargs")
    unseen, goals = record(ENV, 50, 1000 + seed, kwargs)
    if options is None:
        return behaviour(unseen.observations.reshape(50, -1, 2), goals.reshape(50, -1))
    run = train(args, record(ENV, 50, seed, kwargs)[0], env=ENV, seed=seed, **options)
    free = episodes(run)
    if not free.latents:
        return behaviour(free.observations)
    return behaviour(free.observations, free.latents[0].value) | skills(run, unseen, goals)


args = parse_args(__doc__, CASES)
task = hgail.make_env(ENV).task
for case in args.cases:
    rows = [{"seed": seed} | measure(CASES[case], seed) for seed in range(args.seeds)]
    write_case(args, "skills_goals", case, rows)
