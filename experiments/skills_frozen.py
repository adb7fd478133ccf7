"""Four rooms with level 0 frozen: does an upper level, paid by the critic, visit the goals?"""

import numpy as np
from skills_scoring import EPISODES, four_rooms, parse_args, train, write_table

import hgail
from hgail.data.tree import leaves
from hgail.envs.compiled.four_rooms import GOALS
from hgail.envs.compiled.plane import MOVES

ENV = "hgail/FourRooms-v0"


def expert_visits(demos):
    """As the environment counts them: arrivals at a goal other than the last one visited."""
    cells = demos.observations + MOVES[demos.actions]
    at_goal = (cells[:, None] == GOALS).all(2)
    episodes = np.split(at_goal, demos.first_steps[1:])
    return np.mean([np.count_nonzero(np.diff(e.nonzero()[1], prepend=-1)) for e in episodes])


def visits(run, checkpoint="latest"):
    return hgail.evaluate(run, EPISODES, stochastic=True, checkpoint=checkpoint)["mean_return"]


def lowest(run, checkpoint):
    return leaves(hgail.load(run, checkpoint=checkpoint).weights["policies"][0])


args = parse_args(__doc__)
demos, rows = four_rooms()[0], []
for seed in range(args.seeds):
    shared = {"env": ENV, "seed": seed}
    frozen = shared | {"freeze_levels": [0]}
    runs = {f"scheduler_k {k}": train(args, demos, scheduler_k=[k], **frozen) for k in (1, 10)}
    # With no style its shape differs, so the upper level starts anew, and it sees no labels.
    anew = {"init_from": str(runs["scheduler_k 1"]), "latent_dim": [4, 1], "bc_epochs": 0}
    runs["scheduler_k 1, new upper level"] = train(args, demos, **frozen, **anew)
    runs["flat gail"] = train(args, demos, method="gail", **shared)
    for name, run in runs.items():
        same = all(map(np.array_equal, lowest(run, "warm_start"), lowest(run, "latest")))
        row = {"before": visits(run, "warm_start"), "after": visits(run), "level_0_same": int(same)}
        rows.append({"case": name, "seed": seed, "expert": expert_visits(demos)} | row)
write_table(args, "skills_frozen", rows, ["case"])
