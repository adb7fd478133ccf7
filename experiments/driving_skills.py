"""Plots the headway, speed and acceleration under each skill and style of a driving run."""

import argparse
from pathlib import Path

import numpy as np

import hgail
from hgail.data.tree import concatenate
from hgail.domains.driving.features import SIGHT
from hgail.policies.policy import Policy
from hgail.runs.evaluate import environment_for, play
from hgail.skills.codes import nearest_skill, skill_values
from hgail.suite.figures import add_footnote, canvas
from hgail.suite.timelines import skill_colors

EPISODES = 4096  # With fewer, differences between styles are mostly sampling noise.

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("run", help="a run of hgail or infogail on hgail/Driving-v0")
parser.add_argument("--out", type=Path, default=Path("results/driving_skills.png"))
args = parser.parse_args()
agent = hgail.load(args.run)
samplers = agent.stack.samplers
if not samplers:
    raise SystemExit(f"{args.run} has neither skills nor styles.")

env = environment_for(args.run)
if not {"speed", "leader_range"} <= set(env.task.observed):
    raise SystemExit(f"The figure needs speed and leader_range among the features of {args.run}.")

steps = concatenate(play(agent, env, EPISODES, 0, agent.manner(deterministic=True)))
seen = dict(zip(env.task.observed, steps.observations.T, strict=True))
speed, gap = seen["speed"], seen["leader_range"]
measures = {
    "Time headway (s)": np.where((gap < SIGHT) & (speed > 1), gap / np.maximum(speed, 1), np.nan),
    "Speed (m/s)": speed,
    "Acceleration (m/s²)": steps.applied_actions[:, 0],
}
with canvas(args.out, (8.0, 2.3 * len(samplers))) as figure:
    grid = figure.subplots(len(samplers), len(measures), squeeze=False, sharex="row", sharey="col")
    for row, sampler, latent in zip(grid, samplers, steps.latents, strict=True):
        active = nearest_skill(sampler.space, latent.value)
        used, counts = np.unique(active, return_counts=True)
        colors = skill_colors(len(skill_values(sampler.space)))[used]
        names = [f"{z}\n{count / len(active):.0%}" for z, count in zip(used, counts, strict=True)]
        for axes, (label, values) in zip(row, measures.items(), strict=True):
            groups = [values[(active == z) & np.isfinite(values)] for z in used]
            look = {"showfliers": False, "patch_artist": True, "medianprops": {"color": "black"}}
            drawn = axes.boxplot(groups, whis=(5, 95), **look)
            for box, color in zip(drawn["boxes"], colors, strict=True):
                box.set_facecolor(color)
            axes.set_xticks(range(1, len(used) + 1), names)
            kind = "Skill" if isinstance(sampler, Policy) else "Style"
            axes.set(xlabel=f"{kind}, and its share of steps", ylabel=label)
    add_footnote(figure, f"{EPISODES:,} held-out episodes. Quartiles, and 5th to 95th percentile.")
