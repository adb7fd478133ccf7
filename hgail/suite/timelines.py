"""`hgail segment`: writing a segmentation as CSV, and drawing each episode's timeline."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from hgail.data.files import require_writable
from hgail.errors import InputError
from hgail.runs.files import replacing
from hgail.runs.folder import Run, refuse_a_runs_log
from hgail.runs.segment import Segmentation, segment
from hgail.suite.figures import PALETTE, add_footnote, canvas, figure_format

_MAX_EPISODES, _MAX_COLUMNS, _MAX_LEGEND = 300, 2000, 16


def write_segments(run: Run, out: Path | None, plot: Path | None, **options: Any) -> Segmentation:
    """Segment demonstrations, passing `options` to `segment`, and write the requested files."""
    out, plot = (path and path.expanduser() for path in (out, plot))
    if plot:
        figure_format(plot)
    if out and (out.is_dir() or out.suffix.lower() != ".csv"):
        raise InputError(f"--out must be a file that ends in .csv, but got {out}.")
    sources = [*options.get("expert_filepath", []), *run.options.expert_filepath]
    if out and out.resolve() in (Path(source).resolve() for source in sources):
        raise InputError(f"--out {out} would overwrite the demonstrations. Choose another name.")
    if out:
        refuse_a_runs_log("--out", out)
        require_writable(out)
    found = segment(run, **options)
    if out:
        out.parent.mkdir(parents=True, exist_ok=True)
        with replacing(out) as file:
            found.table().to_csv(file, index=False, float_format="%.4f")
    if plot:
        draw_timelines(found, plot)
    return found


def skill_colors(n: int) -> np.ndarray:
    """The RGBA colours `[n, 4]` that identify skills in every figure and video."""
    if n <= len(PALETTE):
        return to_rgba_array(list(PALETTE[:n]))
    return colormaps["turbo"](np.linspace(0.05, 0.95, n))


def draw_timelines(found: Segmentation, path: Path) -> None:
    """Draw a panel for the lowest latent, and for each higher one that takes several values."""
    demos = found.demonstrations
    shown = [j for j, labels in enumerate(found.labels) if j == 0 or np.ptp(labels)]
    episodes = min(demos.n_episodes, _MAX_EPISODES)
    height = float(np.clip(1.2 + 0.06 * episodes, 2, 9))
    with canvas(path, (1 + 6 * len(shown), height)) as figure:
        for j, axes in zip(shown, figure.subplots(1, len(shown), squeeze=False)[0], strict=True):
            _draw_latent(
                axes, found.posteriors[j], demos.first_steps[:episodes], demos.lengths[:episodes]
            )
            axes.set(xlabel="step", ylabel="episode", title=f"latent_{j}")
        note = "The most probable skill at each step, paler where its probability is lower."
        if episodes < demos.n_episodes:
            note += f" The first {episodes} of {demos.n_episodes:,} episodes."
        add_footnote(figure, note)


def _draw_latent(
    axes: Axes, posterior: np.ndarray, firsts: np.ndarray, lengths: np.ndarray
) -> None:
    colors, labels = skill_colors(posterior.shape[1]), posterior.argmax(1)
    steps = np.arange(0, lengths.max(), math.ceil(lengths.max() / _MAX_COLUMNS))
    inside = steps < lengths[:, None]
    rows = np.where(inside, firsts[:, None] + steps, 0)
    image = colors[labels[rows]]
    image[..., 3] = inside * posterior.max(1)[rows].clip(0.25, 1)
    extent = (-0.5, lengths.max() - 0.5, len(firsts) - 0.5, -0.5)
    axes.imshow(image, aspect="auto", interpolation="nearest", extent=extent)
    axes.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    usage = np.bincount(labels) / len(labels)
    used = [z for z in sorted(np.argsort(-usage)[:_MAX_LEGEND]) if usage[z]]
    handles = [Patch(color=colors[z], label=f"{z}: {usage[z]:.0%}") for z in used]
    axes.legend(handles=handles, title="skill", loc="upper left", bbox_to_anchor=(1, 1))
