"""Segment the public data with no environment and the labels hidden."""

import numpy as np
from recording import public
from skills_scoring import best_matching, four_rooms, parse_args, train, write_case

import hgail
from hgail.skills.codes import median_length
from hgail.suite.timelines import draw_timelines


def opposite_circles():
    demos = hgail.load_demonstrations(public("opposite-circles/expert_traj.h5"))
    return demos, np.arange(demos.n_steps) - np.repeat(demos.first_steps, demos.lengths) >= 60


def robot_reach():
    return hgail.load_demonstrations(public("robot-reach/dataset.hdf5")), None


CASES = {
    "four_rooms": (four_rooms, {}),
    "opposite_circles": (opposite_circles, {}),
    "opposite_circles_2_latents": (opposite_circles, {"latent_dim": 2}),
    "robot_reach": (robot_reach, {"action_chunk": 1, "policy_head": "gaussian"}),
}

args = parse_args(__doc__, CASES)
for case in args.cases:
    read, options = CASES[case]
    (demos, truth), rows = read(), []
    for seed in range(args.seeds):
        found = hgail.segment(train(args, demos, n_itr=0, seed=seed, **options))
        labels, starts = found.labels[0], demos.episode_starts
        row = {"seed": seed, "skills": len(set(labels))}
        row |= {"median_length": median_length(labels, starts)}
        row |= {"agreement": found.searches[0]["agreement"]}
        if truth is not None:
            row |= {"accuracy": best_matching(labels, truth)[0]}
            row |= {"true_median_length": median_length(truth, starts)}
        elif seed == 0:  # Without true labels, measure the agreement between seeds.
            first = labels
            draw_timelines(found, args.out / "skills_robot_reach.png")
        else:
            row |= {"same_as_seed_0": best_matching(labels, first)[0]}
        rows.append(row)
    write_case(args, "skills_segmenting", case, rows)
