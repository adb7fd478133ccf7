"""Compares TRPO with a greedy baseline on unseen targets, in Wikispeedia and a generated graph."""

import numpy as np
from domains_scoring import make_parser, random_baseline, train_and_score, write_table

from hgail.domains.webnav.navigation import WebNav, greedy

EPISODES = 2000


def greedy_walk(env, seed):
    (observation, _), stopped = env.reset(seed=seed), False
    while not stopped:
        observation, _, stopped, _, info = env.step(greedy(observation))
    return info["is_success"]


parser = make_parser(__doc__)
parser.add_argument("--data", required=True, help="Wikispeedia's folder")
args, rows = parser.parse_args(), []
for web, kwargs in {"wikispeedia": {"data": args.data}, "generated": {}}.items():
    for seed in range(args.seeds):
        _, row = train_and_score(args, "webnav.args", EPISODES, env_kwargs=kwargs, seed=seed)
        rows.append({"web": web, "method": "trpo"} | row)
    env = WebNav(split="test", **kwargs)
    arrivals = np.mean([greedy_walk(env, seed) for seed in range(EPISODES)])
    scores = {"episodes": EPISODES, "success_rate": arrivals}
    rows.append({"web": web, "method": "greedy", "seed": 0} | scores)
    rows.append({"web": web} | random_baseline(args, "webnav.args", EPISODES, env_kwargs=kwargs))
    write_table(args, "webnav", rows)
