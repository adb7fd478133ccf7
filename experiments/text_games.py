"""DQN beside TRPO, with and without a count bonus: on one game, on many, and on CartPole."""

import time

import numpy as np
import pandas as pd
from domains_scoring import flags_of, scored, write_table

import hgail
from hgail.domains.textworld.coins import coin_game
from hgail.runs.evaluation import environment_for

CONFIGS = {"dqn": "textworld.args", "trpo": "textworld_trpo.args"}
ONE_GAME = {"n_games": 1, "parts": ["description"], "history": 1, "vocabulary_size": 1024}
MOST_STEPS = 12  # The shortest way is 10.


class Solved:
    """Stops a run once its greedy policy wins in at most `MOST_STEPS`."""

    def init(self):
        return None

    def update(self, state, report):
        if report.metrics["eval/mean_length"] <= MOST_STEPS:  # Only the coin ends a game.
            report.stop = "the game is solved"


def one_game(args, seed):
    """Each seed has a game of its own, which the greedy policy plays after every iteration."""
    coin_game(10, seed)  # So that no run is charged for making it.
    settings = {"env_kwargs": ONE_GAME | {"seed": seed}, "seed": seed, "callback": Solved}
    settings |= {"batch_size": 512, "n_envs": 32, "eval_every": 1, "eval_episodes": 1}
    arms = [(algo, bonus) for algo in CONFIGS for bonus in ("episodic", "none")]
    for algo, bonus in [*arms, ("dqn", "cumulative")]:
        sources = [] if bonus == "none" else [bonus]
        run, row = scored(args, CONFIGS[algo], 1, reward_source=sources, **settings)
        steps = pd.read_csv(run.path / "progress.csv")["EnvSteps"].max()
        yield {"method": algo, "bonus": bonus, "training_steps": steps} | row


def many_games(args, seed):
    for algo, config in CONFIGS.items():
        run, row = scored(args, config, None, seed=seed)
        checked = on_the_interpreter(run) if (algo, seed) == ("dqn", 0) else {}
        yield {"method": algo} | row | checked


def on_the_interpreter(run):
    """Each unseen game once, with no chart."""
    env, agent = environment_for(run, env_kwargs={"live": True}), hgail.load(run)
    lengths, wins = np.zeros(env.unwrapped.n_games), 0
    for game in range(len(lengths)):
        (observation, _), ended, cut = env.reset(options={"game": game}), False, False
        while not (ended or cut):
            observation, _, ended, cut, info = env.step(agent.predict(observation)[0])
            lengths[game] += 1
        wins += info["is_success"]
    return {"live_games": len(lengths), "live_wins": wins, "live_length": lengths.mean()}


def cartpole(args, seed):
    """With every flag at its default."""
    for method in ("dqn", "trpo"):
        started = time.process_time()
        settings = {"exp_dir": args.exp_dir, "seed": seed, "threads": 1, "quiet": True}
        run = hgail.train(env="CartPole-v1", method=method, **settings)
        cost = {"cpu_seconds": round(time.process_time() - started)}
        yield {"method": method, "seed": seed} | hgail.evaluate(run, 100, seed) | cost


TABLES = {"textworld_one": one_game, "textworld_many": many_games, "dqn_cartpole": cartpole}
parser = flags_of(__doc__)
parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
args = parser.parse_args()
for name in args.tables:
    rows = []
    for seed in range(args.seeds):
        rows += TABLES[name](args, seed)
        write_table(args, name, rows)
