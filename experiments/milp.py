"""Compares the learned policies and the heuristics on the same unseen set covers."""

import time

from domains_scoring import CONFIGS, N_ENVS, make_parser, random_baseline, write_table

import hgail
from hgail.domains.milp.neighbourhoods import HEURISTICS

EPISODES = 300
AGENTS = {"graph": "milp.args", "two_levels": "milp_kinds.args", "mlp": "milp_mlp.args"}

args = make_parser(__doc__).parse_args()
rows = [random_baseline(args, "milp.args", EPISODES) | {"method": "random agent"}]
for agent, config in AGENTS.items():
    flags = hgail.parse_args([f"@{CONFIGS / config}"])
    for seed in range(args.seeds):
        started, place = time.process_time(), {"exp_name": f"milp_{agent}_{seed}"}
        run = hgail.train(flags, seed=seed, exp_dir=args.exp_dir, threads=1, quiet=True, **place)
        cost = {"cpu_seconds": round(time.process_time() - started)}
        rows.append(
            {"method": agent, "seed": seed} | hgail.evaluate(run, EPISODES, n_envs=N_ENVS) | cost
        )
        print(rows[-1], flush=True)
        write_table(args, "milp", rows)
for name in HEURISTICS:
    scores = hgail.evaluate(run, EPISODES, n_envs=N_ENVS, env_kwargs={"follow": name})
    rows.append({"method": name, "seed": 0} | scores)
write_table(args, "milp", rows)
