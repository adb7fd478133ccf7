"""Compares TRPO, cloning and the classic strategies on a four-armed bandit with horizon 50."""

from domains_scoring import make_parser, random_baseline, train_and_score, write_table

from hgail.domains.bandit.strategies import gittins, greedy, play, thompson

EPISODES, DEMONSTRATED = 50_000, 1000
STRATEGIES = {"gittins": gittins(0.95, 50), "greedy": greedy, "thompson": thompson}

args, rows = make_parser(__doc__).parse_args(), []
for seed in range(args.seeds):
    rows.append({"method": "trpo"} | train_and_score(args, "bandit.args", EPISODES, seed=seed)[1])
    demos = play(STRATEGIES["gittins"], DEMONSTRATED, seed=1 + seed)
    cloning = {"method": "bc", "demonstrations": demos, "n_itr": 0, "seed": seed}
    rows.append(
        {"method": "bc of gittins"} | train_and_score(args, "bandit.args", EPISODES, **cloning)[1]
    )
for name, strategy in STRATEGIES.items():
    returns = play(strategy, EPISODES).returns
    scores = {"episodes": EPISODES, "mean_return": returns.mean(), "std_return": returns.std()}
    rows.append({"method": name, "seed": 0} | scores)
write_table(args, "bandit", [*rows, random_baseline(args, "bandit.args", EPISODES)])
