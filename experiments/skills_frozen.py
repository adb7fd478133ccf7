"""Checks that an upper level learns four rooms from the discriminator, with level 0 frozen."""

import numpy as np
from skills_scoring import EPISODES, four_rooms, parse_args, train, write_case

import hgail
from hgail.data.tree import leaves
from hgail.envs.compiled.four_rooms import GOALS
from hgail.envs.compiled.plane import MOVES

ENV = "hgail/FourRooms-v0"
CASES = {
    "frozen": {"freeze_levels": [0]},
    "frozen_k10": {"freeze_levels": [0], "scheduler_k": [10]},
    # Without a style its shape differs, so the upper level is reinitialised. It gets no labels.
    "new_upper_level": {"freeze_levels": [0], "latent_dim": [4, 1], "bc_epochs": 0},
    "gail": {"method": "gail"},
    "bc": {"method": "bc"},
}


def expert_visits(demos):
    """Count visits as the environment does: arrivals at a goal other than the last one visited."""
    cells = demos.observations + MOVES[demos.actions]
    at_goal = (cells[:, None] == GOALS).all(2)
    episodes = np.split(at_goal, demos.first_steps[1:])
    return np.mean([np.count_nonzero(np.diff(e.nonzero()[1], prepend=-1)) for e in episodes])


def visits(run, checkpoint="latest"):
    return hgail.evaluate(run, EPISODES, stochastic=True, checkpoint=checkpoint)["mean_return"]


def lowest(run, checkpoint):
    return leaves(hgail.load(run, checkpoint=checkpoint).weights["policies"][0])


args = parse_args(__doc__, CASES)
demos, _ = four_rooms()
for case in args.cases:
    rows = []
    for seed in range(args.seeds):
        options = CASES[case] | {"env": ENV, "seed": seed}
        if case == "new_upper_level":
            source = train(args, demos, env=ENV, seed=seed, n_itr=0)
            options["init_from"] = str(source)
        run = train(args, demos, **options)
        same = all(
            map(np.array_equal, lowest(run, "warm_start"), lowest(run, "latest"), strict=True)
        )
        row = {"before": visits(run, "warm_start"), "after": visits(run), "level_0_same": int(same)}
        rows.append({"seed": seed, "expert": expert_visits(demos)} | row)
    write_case(args, "skills_frozen", case, rows)
