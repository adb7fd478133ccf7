"""`hgail plot RUN --skills`: the trajectories of each skill, and how often each is used."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator, PercentFormatter

from hgail.core.batch import Batch
from hgail.data.tree import Tree, concatenate
from hgail.envs.compiled.plane import PlaneTask
from hgail.envs.environment import Environment
from hgail.errors import InputError
from hgail.policies.stack import ActOptions
from hgail.runs.agent import Agent, load
from hgail.runs.checkpoints import Checkpoints
from hgail.runs.evaluate import environment_for, play
from hgail.runs.folder import Run
from hgail.runs.segment import require_skills, segment
from hgail.skills.codes import nearest_skill, skill_values
from hgail.skills.features import as_features
from hgail.suite.figures import add_footnote, canvas, figure_format
from hgail.suite.timelines import skill_colors

_FIXED_EPISODES, _SAMPLED_EPISODES, _DRAWN_EPISODES, _MAX_SKILLS = 6, 48, 6, 16


class Paths(NamedTuple):
    """Concatenated episodes, with S rows in total."""

    observations: Tree
    skills: np.ndarray
    starts: np.ndarray


def plot_skills(
    folders: Sequence[str | os.PathLike[str]],
    out: Path | None,
    env: Any = None,
    trust_code: bool = False,
) -> int:
    """Plot rollouts of the run or, if it has no environment, its segmented demonstrations.

    Returns the number of the checkpoint that was drawn.
    """
    if len(folders) != 1 or out is None:
        raise InputError("--skills draws one run: hgail plot RUN --skills --out F.png")
    figure_format(out)
    run = Run.open(folders[0])
    checkpoint, task = Checkpoints(run.path).number(), None
    agent = load(run, checkpoint=checkpoint, trust_code=trust_code)
    require_skills(run, agent)
    if env is not None or run.variant["env"] or not run.variant["demonstrations_hash"]:
        env = environment_for(run, env, trust_code=trust_code)
        task = env.task if isinstance(env.task, PlaneTask) else None
        panels = {
            "Each skill, fixed": _fixed_skill_paths(agent, env),
            "Skills chosen by the policy": _sampled_paths(agent, env),
        }
        note = (
            f"Left: {_FIXED_EPISODES} episodes for each skill, with deterministic actions; a dot "
            f"marks the end. Right: {_SAMPLED_EPISODES} sampled episodes, of which the middle "
            f"shows {_DRAWN_EPISODES}."
        )
    else:
        found = segment(run, checkpoint=checkpoint, trust_code=trust_code)
        demos = found.demonstrations
        panels = {
            "Demonstrations": Paths(demos.observations, found.labels[0], demos.episode_starts)
        }
        note = f"The run has no environment. Left: its first {_DRAWN_EPISODES} demonstrations."
    *_, last = panels.values()
    points, names = _project(agent, task, list(panels.values()))
    colors = skill_colors(len(skill_values(agent.stack.samplers[0].space)))

    with canvas(out, (3.6 * len(panels) + 2.6, 3.7)) as figure:
        *maps, bars = figure.subplots(1, len(panels) + 1, width_ratios=[3] * len(panels) + [2])
        for axes, (title, paths), own in zip(maps, panels.items(), points, strict=True):
            if task:
                axes.imshow(task.scenery.image(height=640), extent=task.scenery.extent, alpha=0.5)
            _draw_paths(axes, own, paths, colors, _DRAWN_EPISODES if paths is last else None)
            axes.set(title=title, xlabel=names[0], ylabel=names[1])
        usage = np.bincount(last.skills, minlength=len(colors)) / len(last.skills)
        bars.bar(range(len(colors)), usage, color=colors)
        bars.set(title="Usage", xlabel="skill", ylabel="share of steps")
        bars.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        bars.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        add_footnote(figure, note + _note_on_copies(run, len(colors)))
    return checkpoint


def _note_on_copies(run: Run, n_values: int) -> str:
    found = run.searches[0]["skills"] if run.searches else n_values
    return f" The warm start found {found}, and made the rest copies." if found < n_values else ""


def _fixed_skill_paths(agent: Agent, env: Environment) -> Paths:
    values = skill_values(agent.stack.samplers[0].space)[:_MAX_SKILLS]
    manners = (ActOptions(True, {0: np.asarray(value)}) for value in values)
    return _paths(agent, [e for way in manners for e in play(agent, env, _FIXED_EPISODES, 0, way)])


def _sampled_paths(agent: Agent, env: Environment) -> Paths:
    return _paths(agent, play(agent, env, _SAMPLED_EPISODES, 0, ActOptions(False)))


def _paths(agent: Agent, episodes: Sequence[Batch]) -> Paths:
    rows = [(e.observations, e.latents[0].value, e.steps == 0) for e in episodes]
    observations, latents, starts = concatenate(rows)
    return Paths(observations, nearest_skill(agent.stack.samplers[0].space, latents), starts)


def _project(
    agent: Agent, task: PlaneTask | None, panels: Sequence[Paths]
) -> tuple[list[np.ndarray], tuple[str, str]]:
    """Project each panel's observations to points `[S, 2]`, and name the two axes."""
    observations, _, starts = concatenate(panels)
    shape = observations.shape[1:] if isinstance(observations, np.ndarray) else None
    if task:
        points, names = task.position(observations), ("x", "y")
    elif shape == (2,):
        points, names = observations, ("observation 0", "observation 1")
    elif shape in ((), (1,)):
        steps = np.arange(len(starts)) - np.flatnonzero(starts)[starts.cumsum() - 1]
        points, names = np.column_stack([steps, observations]), ("step", "observation")
    else:
        features = np.pad(as_features(agent.observation_space, observations), [(0, 0), (0, 2)])
        features -= features.mean(0)
        points = features @ np.linalg.eigh(features.T @ features)[1][:, :-3:-1]
        names = "first principal component", "second principal component"
    return np.split(points, np.cumsum([len(paths.starts) for paths in panels])[:-1]), names


def _draw_paths(
    axes: Axes, points: np.ndarray, paths: Paths, colors: np.ndarray, episodes: int | None
) -> None:
    """Draw each step in the colour of its active skill."""
    shown = paths.starts.cumsum() <= (episodes or np.inf)
    last = np.roll(paths.starts, -1)
    moves = np.flatnonzero(shown & ~last)
    # Paths on a grid would overlap, so each skill gets a small offset.
    if (points == points.round()).all():
        points = points + 0.5 * ((paths.skills[:, None] + 0.5) / len(colors) - 0.5)
    lines = list(np.stack([points[moves], points[moves + 1]], 1))
    axes.add_collection(LineCollection(lines, colors=colors[paths.skills[moves]], linewidths=1.1))
    ends = shown & last
    x, y = points[ends].T
    axes.scatter(x, y, s=22, c=colors[paths.skills[ends]], edgecolors="white", zorder=3)
