"""Compares DQN and TRPO, with and without count bonuses, on text games and classic control."""

import time
from itertools import product

import numpy as np
import pandas as pd
from domains_scoring import make_parser, train_and_score, write_table

import hgail
from hgail.domains.textworld.coins import coin_game
from hgail.runs.evaluate import environment_for

CONFIGS = {"dqn": "textworld.args", "trpo": "textworld_trpo.args"}
ONE_GAME = {"n_games": 1, "parts": ["description"], "history": 1, "vocabulary_size": 1024}
MAX_STEPS = 12  # The shortest path has 10 steps.


class Solved:
    """Stops a run once its greedy policy wins in at most `MAX_STEPS`."""

    def init(self):
        return None

    def update(self, state, report):
        if report.metrics["eval/mean_length"] <= MAX_STEPS:  # Only the coin ends a game.
            report.stop = "the game is solved"


def one_game(args):
    """Train on one game per seed, evaluating the greedy policy after every iteration."""
    for algo, seed, bonus in product(CONFIGS, range(args.seeds), ("episodic", "none")):
        coin_game(10, seed)  # Generate the game outside the timed run.
        settings = {"env_kwargs": ONE_GAME | {"seed": seed}, "seed": seed, "callback": Solved}
        settings |= {"n_itr": 40, "batch_size": 512, "eval_every": 1, "eval_episodes": 1}
        settings |= {"n_envs": 32, "reward_source": [] if bonus == "none" else [bonus]}
        settings |= {"encoder": "auto", "cg_damping": 0.1} if algo == "trpo" else {}
        run, row = train_and_score(args, CONFIGS[algo], 1, **settings)
        steps = pd.read_csv(run.path / "progress.csv")["EnvSteps"].max()
        yield {"method": algo, "bonus": bonus, "training_steps": steps} | row


def many_games(args):
    for seed, algo in product(range(args.seeds), CONFIGS):
        run, row = train_and_score(args, CONFIGS[algo], None, seed=seed)
        checked = on_the_interpreter(run) if (algo, seed) == ("dqn", 0) else {}
        yield {"method": algo} | row | checked


def on_the_interpreter(run):
    """Play each unseen game once on the interpreter, without the transition table."""
    env, agent = environment_for(run, env_kwargs={"live": True}), hgail.load(run)
    lengths, wins = np.zeros(env.unwrapped.n_games), 0
    for game in range(len(lengths)):
        (observation, _), terminated, truncated = env.reset(options={"game": game}), False, False
        while not (terminated or truncated):
            observation, _, terminated, truncated, info = env.step(agent.predict(observation)[0])
            lengths[game] += 1
        wins += info["is_success"]
    return {"live_games": len(lengths), "live_wins": wins, "live_length": lengths.mean()}


def classic_control(args):
    """Train on classic control tasks, with all other flags at their defaults."""
    arms = [("CartPole-v1", method, "none") for method in CONFIGS]
    arms += [("MountainCar-v0", "trpo", bonus) for bonus in ("none", "episodic", "cumulative")]
    for seed, (env, method, bonus) in product(range(args.seeds), arms):
        started, sources = time.process_time(), [] if bonus == "none" else [bonus]
        settings = {"exp_dir": args.exp_dir, "seed": seed, "threads": 1, "quiet": True}
        run = hgail.train(env=env, method=method, reward_source=sources, **settings)
        cost = {"cpu_seconds": round(time.process_time() - started)}
        row = {"env": env, "method": method, "bonus": bonus, "seed": seed}
        yield row | hgail.evaluate(run, 100, seed) | cost


TABLES = {"textworld_one": one_game, "textworld_many": many_games, "dqn_and_bonus": classic_control}
parser = make_parser(__doc__)
parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
args = parser.parse_args()
for name in args.tables:
    rows = []
    for row in TABLES[name](args):
        rows.append(row)
        write_table(args, name, rows)
