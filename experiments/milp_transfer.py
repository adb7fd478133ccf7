"""Evaluates policies trained on small set covers on larger ones and on MIPLIB 3, with baselines.

All times are CPU times, and include the relaxation, the policy and the sub-problems.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import highspy
import pandas as pd
from domains_scoring import write_table

import hgail
from hgail.core.backend import use_threads
from hgail.domains.milp.environment import MILP
from hgail.domains.milp.model_files import model_files
from hgail.domains.milp.program import primal_gap
from hgail.domains.milp.solver import load, relax
from hgail.policies.stack import Stack

LARGE = {"rows": 500, "columns": 1000, "density": 0.01, "k": 100}
# The arguments, and the number of episodes.
SET_COVERS = {
    "100x200": ({}, 50),
    "500x1000": (LARGE, 10),
}
EPISODES_OF_A_FILE = 5


def agent_for(env, run):
    """Load the agent with the environment's k, in place of the k that it was trained with."""
    agent = hgail.load(run)
    spec = hgail.EnvSpec(env.observation_space, env.action_space)
    return hgail.Agent(Stack((replace(agent.stack.policies[0], spec=spec),)), agent.weights)


def run_search(env, seed, choose):
    observation, terminated = env.reset(seed=seed)[0], False
    choose(observation)  # Compile before the timing starts.
    started = time.process_time()
    relax(env.search.program)
    while not terminated:
        observation, _, terminated, _, info = env.step(choose(observation))
    seconds = time.process_time() - started
    return {"start_gap": info["start_gap"], "primal_gap": info["primal_gap"], "seconds": seconds}


def highs_alone(env, seed, seconds):
    """Run HiGHS with its default settings, one thread and the same initial solution."""
    env.reset(seed=seed)
    program, costs, highs = env.search.program, [env.search.cost], highspy.Highs()
    highs.silent()
    highs.setOptionValue("threads", 1)
    load(highs, program)
    start = highspy.HighsSolution()
    start.col_value = env.search.solution
    highs.setSolution(start)
    deadline = time.process_time() + seconds

    def keep(event):
        x = program.round_integers(event.data_out.mip_solution)
        if time.process_time() <= deadline and program.is_feasible(x):
            costs.append(program.cost(x))

    highs.cbMipImprovingSolution.subscribe(keep)
    highs.cbMipInterrupt.subscribe(lambda event: event.interrupt(time.process_time() > deadline))
    highs.run()
    first, best = (primal_gap(cost, env.optimum) for cost in (costs[0], min(costs)))
    return {"start_gap": first, "primal_gap": best, "seconds": seconds}


def compare_methods(env, seed, agents):
    """Score each method on one instance. HiGHS gets the policies' mean time on it."""
    scores = {
        name: run_search(env, seed, lambda seen, agent=agent: agent.predict(seen)[0])
        for name, agent in agents.items()
    }
    seconds = sum(score["seconds"] for score in scores.values()) / len(scores)
    for name in ("random", "lp_sampled"):
        scores[name] = run_search(env, seed, lambda _, name=name: env.suggestion(name))
    scores["highs"] = highs_alone(env, seed, seconds)
    return [{"method": name} | score for name, score in scores.items()]


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("runs", nargs="+", type=Path, help="runs of milp.args, as milp.py leaves them")
parser.add_argument("--data", required=True, help="a folder of MPS files")
parser.add_argument("--out", type=Path, default=Path("results"), help="for the table")
args, rows = parser.parse_args(), []
use_threads(1)
files = {f.name.split(".")[0]: ({"data": f}, EPISODES_OF_A_FILE) for f in model_files(args.data)}
for task, (kwargs, episodes) in (files | SET_COVERS).items():
    env = MILP(split="test", **kwargs)
    agents = {run.name: agent_for(env, run) for run in args.runs}
    scores = pd.DataFrame(
        [row for seed in range(episodes) for row in compare_methods(env, seed, agents)]
    )
    means = scores.groupby("method", sort=False).mean().reset_index()
    print(task, means, sep="\n", flush=True)
    rows += [{"task": task, "episodes": episodes} | row for row in means.to_dict("records")]
    write_table(args, "milp_transfer", rows)
