"""Draw the groups' scores over a grid of two flags."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from hgail.errors import InputError
from hgail.suite.figures import add_footnote, wrap
from hgail.suite.groups import Group, flag_values
from hgail.suite.panels import check_panels, grid_shape
from hgail.suite.scores import Score, Scoring, finished_text, number_text

MAX_VALUES = 30


def draw_heatmaps(
    figure: Figure,
    groups: Sequence[Group],
    flags: Sequence[str],
    ys: Sequence[str],
    scoring: Scoring,
) -> None:
    """Draw scores with `flags[0]` as rows and `flags[1]` as columns, one group per cell.

    The groups must have been made with `by=flags`. If other flags also differ, each combination of
    their values gets its own panel.
    """
    ticks = {flag: flag_values(groups, flag) for flag in flags}
    if len(ticks) != 2:
        raise InputError(f"--heatmap needs two different flags, but got {flags[0]} twice.")
    for flag, values in ticks.items():
        if len(values) > MAX_VALUES:
            raise InputError(
                f"A heat map holds up to {MAX_VALUES} values of a flag, but {flag} has "
                f"{len(values)}. Use --table."
            )
    panels = defaultdict(list)
    for group in groups:
        panels[group.label(without=flags)].append(group)
    check_panels(len(panels) * len(ys))
    rows, columns = grid_shape(len(panels) * len(ys))
    down, across = ticks.values()
    margin = 0.07 * min(30, max(map(len, down)))
    width, height = 2.0 + margin + 1.1 * len(across), 1.1 + 0.65 * max(2, len(down))
    figure.set_size_inches(columns * width, rows * height)

    for y in ys:
        scores = {group: scoring.of_group(group, y) for group in groups}
        centers = [score.center for score in scores.values() if score.seeds]
        scale = Normalize(min(centers), max(centers))  # Shared by all panels of this metric.
        for index, (title, members) in enumerate(panels.items()):
            axes = figure.add_subplot(rows, columns, ys.index(y) * len(panels) + index + 1)
            axes.set_title(wrap(title, int(10 * width)))
            image = _draw_cells(axes, {group: scores[group] for group in members}, ticks, scale)
            figure.colorbar(image, ax=axes, label=wrap(y, int(10 * height)))
    add_footnote(figure, str(scoring))


def _draw_cells(
    axes: Axes, scores: dict[Group, Score], ticks: dict[str, list[str]], scale: Normalize
) -> AxesImage:
    (row_flag, down), (column_flag, across) = ticks.items()
    centers = np.full((len(down), len(across)), np.nan)
    for group, score in scores.items():
        row, column = down.index(group.flags[row_flag]), across.index(group.flags[column_flag])
        centers[row, column] = score.center
        dark = score.seeds and scale.vmin != scale.vmax and scale(score.center) < 0.55
        color = "white" if dark else "black"
        text = _cell_text(group, score)
        axes.text(column, row, text, ha="center", va="center", color=color, fontsize=7.5)
    axes.set_xticks(range(len(across)), [wrap(text, 14) for text in across])
    axes.set_yticks(range(len(down)), [wrap(text, 30) for text in down])
    axes.set(xlabel=column_flag, ylabel=row_flag)
    return axes.imshow(centers, "viridis", scale, aspect="auto", interpolation="nearest")


def _cell_text(group: Group, score: Score) -> str:
    lines = [number_text(score.center) if score.seeds else "no values"]
    if score.seeds > 1:
        lines.append(f"[{number_text(score.low)}, {number_text(score.high)}]")
    lines.append(f"{finished_text(group)} finished")
    if 0 < score.seeds < len(group.runs):
        lines.append(f"{score.seeds} with values")
    return "\n".join(lines)
