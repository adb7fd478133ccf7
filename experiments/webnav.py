"""Navigation to unseen targets, on Wikispeedia and on a generated web, beside a greedy walk."""

import numpy as np
from domains_scoring import floor, scored
from skills_scoring import parse_args, public, write_table

from hgail.domains.webnav.navigation import WebNav, greedy

EPISODES = 2000
WEBS = {"wikispeedia": {"data": str(public("wikispeedia"))}, "generated": {}}


def greedy_walk(env, seed):
    (observation, _), stopped = env.reset(seed=seed), False
    while not stopped:
        observation, _, stopped, _, info = env.step(greedy(observation))
    return info["is_success"]


args, rows = parse_args(__doc__), []
for web, kwargs in WEBS.items():
    for seed in range(args.seeds):
        _, row = scored(args, "webnav.args", EPISODES, env_kwargs=kwargs, seed=seed)
        rows.append({"web": web, "method": "trpo"} | row)
    env = WebNav(split="test", **kwargs)
    arrivals = np.mean([greedy_walk(env, seed) for seed in range(EPISODES)])
    scores = {"episodes": EPISODES, "success_rate": arrivals}
    rows.append({"web": web, "method": "greedy", "seed": 0} | scores)
    rows.append({"web": web} | floor(args, "webnav.args", EPISODES, env_kwargs=kwargs))
write_table(args, "webnav", rows, ["web", "method"])
