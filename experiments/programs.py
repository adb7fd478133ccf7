"""Compares MAPO with REINFORCE on generated tables, and trains MAPO on real ones."""

import time

import numpy as np
from domains_scoring import make_parser, random_baseline, train_and_score, write_table

import hgail
from hgail.domains.programs.environment import Programs
from hgail.domains.programs.generated import generate
from hgail.domains.programs.search import search, sketches

CONFIG, EPISODES = "programs.args", 1000
FLAT = {"method": "trpo", "policy": ["auto"]}
METHODS = {
    "mapo": {},
    "reinforce": FLAT | {"algo": ["hgail.domains.programs.learning:Reinforce"], "n_itr": 140},
}


def accuracy(run, questions):
    """Return the accuracy of greedy decoding, with each question asked once."""
    agent, envs, right = hgail.load(run), [Programs() for _ in questions], 0
    seen = [env.reset(options={"question": q})[0] for env, q in zip(envs, questions, strict=True)]
    while going := [i for i, env in enumerate(envs) if env.draft.result is None]:
        actions, _ = agent.predict(seen)
        for i in going:
            observation, reward, ended, *_ = envs[i].step(actions[i])
            seen[i] = seen[i] if ended else observation  # A final one has no legal action.
            right += reward
    return right / len(questions)


def on_generated(method, seed):
    run, row = train_and_score(args, CONFIG, EPISODES, seed=seed, **METHODS[method])
    made = [generate(number, True, 0, 3) for number in range(810)]
    longest = [question for question, program in made if program.count("(") == 3]
    row["three_statements"] = accuracy(run, longest)
    rows.append({"tables": "generated", "method": method} | row)
    write_table(args, "programs", rows)
    return run


def on_real(method, seed, **options):
    run, row = train_and_score(
        args, CONFIG, 1, seed=seed, env_kwargs={"data": args.data}, **options
    )
    scores = {"episodes": len(held_back), "success_rate": accuracy(run, held_back)}
    cost = {"cpu_seconds": row["cpu_seconds"]}
    rows.append({"tables": "real", "method": method, "seed": seed} | scores | cost)
    write_table(args, "programs", rows)


def questions_of(split):
    env = Programs(args.data, split)
    return [env.start(number) for number in range(env.n_questions)]


parser = make_parser(__doc__)
parser.add_argument("--data", required=True, help="the folder of WikiTableQuestions")
args, rows = parser.parse_args(), []
held_back = [start.question for start in questions_of("test")]

started = time.process_time()
found = [any(search(start, sketches(3))) for start in questions_of("all")]
scores = {"episodes": len(found), "success_rate": np.mean(found)}
cost = {"cpu_seconds": round(time.process_time() - started)}
rows.append({"tables": "real", "method": "search", "seed": 0} | scores | cost)

rows.append({"tables": "generated"} | random_baseline(args, CONFIG, EPISODES))
for seed in range(args.seeds):
    runs = {method: on_generated(method, seed) for method in METHODS}
    on_real("mapo", seed, n_itr=16)
    on_real("mapo_after_generated", seed, n_itr=16, init_from=str(runs["mapo"]), warmup_itr=0)
