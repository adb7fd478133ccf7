"""Compares a flat policy, a hierarchy and a random policy on the conversation task."""

import numpy as np
from domains_scoring import make_parser, random_baseline, train_and_score, write_table

import hgail
from hgail.data.tree import concatenate
from hgail.domains.conversation.grid import DIRECTIONS
from hgail.runs.evaluate import environment_for, play

EPISODES = 1000


def skill_matches_talking(run):
    """Return how often the skill separates talking from moving, under the better matching."""
    steps = concatenate(play(hgail.load(run), environment_for(run), EPISODES, 0))
    share = np.mean(steps.latents[0].value == (steps.actions >= len(DIRECTIONS)))
    return max(share, 1 - share)


args, rows = make_parser(__doc__).parse_args(), []
for seed in range(args.seeds):
    rows.append(
        {"method": "trpo"} | train_and_score(args, "conversation.args", EPISODES, seed=seed)[1]
    )
    run, row = train_and_score(args, "conversation_hrl.args", EPISODES, seed=seed)
    rows.append({"method": "hrl", **row, "skill_matches_talking": skill_matches_talking(run)})
write_table(args, "conversation", [*rows, random_baseline(args, "conversation.args", EPISODES)])
