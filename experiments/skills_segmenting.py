"""Segment the public data with no environment and the labels hidden."""

import numpy as np
from skills_scoring import best_naming, four_rooms, parse_args, public, train, write_table

import hgail
from hgail.hierarchy.skills import median_length
from hgail.suite.timelines import draw_timelines

args = parse_args(__doc__)
rooms, goals = four_rooms()
circles = hgail.load_demonstrations(public("opposite-circles/expert_traj.h5"))
clockwise = (np.arange(circles.n_steps) - np.repeat(circles.first_steps, circles.lengths)) >= 60
robot = hgail.load_demonstrations(public("robot-reach/dataset.hdf5"))
CASES = [
    ("four rooms", rooms, goals, {}),
    ("four rooms, scheduler_k 1", rooms, goals, {"scheduler_k": [1]}),
    ("opposite circles", circles, clockwise, {}),
    ("opposite circles, latent_dim 2", circles, clockwise, {"latent_dim": 2}),
    ("robot reach", robot, None, {}),
]

rows = []
for name, demos, truth, options in CASES:
    for seed in range(args.seeds):
        found = hgail.segment(train(args, demos, n_itr=0, seed=seed, **options))
        labels, starts = found.labels[0], demos.episode_starts
        row = {"data": name, "seed": seed, "skills": len(set(labels))}
        row |= {"median_length": median_length(labels, starts)}
        row |= {"agreement": found.searches[0]["agreement"]}
        if truth is not None:
            row |= {"accuracy": best_naming(labels, truth)[0]}
            row |= {"true_median_length": median_length(truth, starts)}
        elif seed == 0:  # With no true labels, what can be measured is whether seeds agree.
            first = labels
            draw_timelines(found, args.out / "skills_robot_reach.png")
        else:
            row |= {"same_as_seed_0": best_naming(labels, first)[0]}
        rows.append(row)
write_table(args, "skills_segmenting", rows, ["data"])
