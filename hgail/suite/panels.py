"""Draw learning curves: a panel for each metric and each value of a flag."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from hgail.errors import InputError
from hgail.suite.curves import Curve, learning_curve
from hgail.suite.figures import GREY, add_footnote, line_style, wrap
from hgail.suite.groups import Group, flag_values
from hgail.suite.scores import number_text
from hgail.suite.statistics import Average

MAX_PANELS = 48
MAX_GROUPS = 1000
PANEL_WIDTH, PANEL_HEIGHT, Y_AXIS_WIDTH = 5.0, 3.2, 1.1  # inches

_X_LABELS = {"EnvSteps": "Environment steps", "Time": "Seconds"}
_RETURN = re.compile(r"((eval|Evaluation|Average)/)?((Average|Max|Min)Return|mean_return)")


@dataclass(frozen=True)
class CurvePlot:
    x: str
    ys: Sequence[str]
    average: Average
    smooth: int = 1
    panel_by: str | None = None  # One of the `by` flags of `group_runs`.
    expert_return: float | None = None  # Overrides the expert return that the runs recorded.


def draw_curves(figure: Figure, groups: Sequence[Group], plot: CurvePlot) -> None:
    """Draw a block of panels for each value of `panel_by`, each above its own legend."""
    blocks = _blocks(groups, plot.panel_by)
    check_panels(len(blocks) * len(plot.ys))
    if len(groups) > MAX_GROUPS:
        raise InputError(
            f"A figure holds up to {MAX_GROUPS} curves, but these runs form {len(groups)} "
            "groups. Give fewer folders, or use --table."
        )
    labels = dict.fromkeys(_label(group, plot) for group in groups)
    styles = {label: line_style(index) for index, label in enumerate(labels)}
    outer_rows, outer_columns = grid_shape(len(blocks))
    rows, columns = grid_shape(len(plot.ys)) if len(blocks) == 1 else (len(plot.ys), 1)
    outer = figure.add_gridspec(outer_rows, outer_columns)
    grids, legends, curves = [], [], []
    for index, (title, members) in enumerate(blocks.items()):
        grid = outer[index].subgridspec(rows + 1, columns)
        entries: dict[str, Line2D] = {}
        for cell, y in enumerate(plot.ys):
            axes = figure.add_subplot(grid[cell])
            axes.set_title(wrap(title, 55) if cell == 0 else "")
            drawn = [learning_curve(g.runs, plot.x, y, plot.average, plot.smooth) for g in members]
            for group, curve in zip(members, drawn, strict=True):
                _draw_curve(axes, curve, styles[_label(group, plot)], group)
            entries |= _draw_experts(axes, members, y, plot.expert_return)
            _format_axes(axes, plot.x, y)
            curves += drawn
        entries = {
            _legend_entry(group, plot): Line2D([], [], **styles[_label(group, plot)])
            for group in members
        } | entries
        grids.append(grid)
        legends.append(_legend(figure.add_subplot(grid[-1, :]), entries, columns * PANEL_WIDTH))

    # Reserve room for the legends, so that none covers a curve or is clipped.
    width, height = np.max([box.get_window_extent().size for box in legends], axis=0) / figure.dpi
    for grid in grids:
        grid.set_height_ratios([PANEL_HEIGHT - 0.7] * rows + [height])
    figure.set_size_inches(
        outer_columns * max(columns * PANEL_WIDTH, width + Y_AXIS_WIDTH),
        outer_rows * (rows * PANEL_HEIGHT + height + 0.1),
    )
    add_footnote(figure, _footnote(plot, curves))


def check_panels(count: int) -> None:
    if count > MAX_PANELS:
        raise InputError(
            f"A figure holds up to {MAX_PANELS} panels, but this one needs {count}. "
            "Give fewer folders or columns, or use --table."
        )


def grid_shape(count: int) -> tuple[int, int]:
    """The rows and columns of a grid: one row for up to three panels, else nearly square."""
    columns = count if count <= 3 else math.ceil(math.sqrt(count))
    return math.ceil(count / columns), columns


def _blocks(groups: Sequence[Group], flag: str | None) -> dict[str, Sequence[Group]]:
    if flag is None:
        return {"": groups}
    return {
        f"{flag}={text}": [group for group in groups if group.flags[flag] == text]
        for text in flag_values(groups, flag)
    }


def _label(group: Group, plot: CurvePlot) -> str:
    return group.label(without=[plot.panel_by or ""])


def _legend_entry(group: Group, plot: CurvePlot) -> str:
    empty = [y for y in plot.ys if all(np.isnan(run.values(y)).all() for run in group.runs)]
    tally = f"{group.tally}; no {', '.join(empty)}" if empty else group.tally
    label = _label(group, plot)
    return f"{label} ({tally})" if label else tally


def _draw_curve(axes: Axes, curve: Curve, style: dict[str, Any], group: Group) -> None:
    """Draw a solid line where all launched seeds are averaged, and a dashed line elsewhere."""
    x, (center, low, high, _), complete, stops = curve
    color = style["color"]
    if len(x) == 1:
        marker = style["marker"] or "o"
        axes.plot(
            x, center, color=color, marker=marker, fillstyle="full" if complete[0] else "none"
        )
        axes.vlines(x, low, high, color=color)
        if group.finished == len(group.runs):  # Extend it as a horizontal baseline.
            axes.axhline(center[0], color=color, linewidth=0.8, linestyle="-.")
    elif len(x) > 1:
        style = style | {"markevery": max(1, len(x) // 8), "linewidth": 1.4}
        axes.plot(x, np.where(complete, center, np.nan), **style)
        axes.fill_between(x, low, high, where=complete, color=color, alpha=0.2, linewidth=0)
        if not complete.all():
            partial = np.convolve(~complete, np.ones(3))[1:-1] > 0  # Overlap the solid part.
            axes.plot(x, np.where(partial, center, np.nan), **style, linestyle="--")
            axes.fill_between(x, low, high, where=partial, color=color, alpha=0.08, linewidth=0)
    if len(stops):
        axes.plot(stops, np.interp(stops, x, center), "x", color=color, markersize=7, zorder=3)


def _draw_experts(
    axes: Axes, groups: Sequence[Group], y: str, given: float | None
) -> dict[str, Line2D]:
    if not _RETURN.fullmatch(y):
        return {}
    recorded = {run.variant.get("expert_return") for group in groups for run in group.runs}
    returns = [given] if given is not None else sorted(r for r in recorded if r is not None)
    return {
        f"expert ({number_text(value)})": axes.axhline(value, color=GREY, linestyle=":")
        for value in returns
    }


def _format_axes(axes: Axes, x: str, y: str) -> None:
    axes.set_xlabel(_X_LABELS.get(x, x))
    axes.set_ylabel(wrap(y, 40))
    axes.grid()
    axes.set_axisbelow(True)
    if x in ("Iteration", "EnvSteps"):
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1, steps=[1, 2, 5]))
    if x == "EnvSteps":
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def _legend(axes: Axes, entries: dict[str, Line2D], width: float) -> Legend:
    """Put a legend in empty axes, with the columns that fit `width` inches, or more if long."""
    axes.set_axis_off()
    labels = [wrap(label, 90) for label in entries]
    entry_width = 0.6 + 0.07 * min(90, max(map(len, labels)))
    columns = max(int((width - Y_AXIS_WIDTH) / entry_width), math.ceil(math.sqrt(len(labels) / 20)))
    handles = list(entries.values())
    legend = axes.legend(handles, labels, loc="upper left", ncols=columns, borderaxespad=0)
    legend.set_in_layout(False)
    return legend


def _footnote(plot: CurvePlot, curves: Sequence[Curve]) -> str:
    averaged = any((curve.estimate.seeds > 1).any() for curve in curves)
    notes = [f"{plot.average}." if averaged else "Each line is one seed."]
    if plot.smooth > 1:
        notes.append(f"Each seed is smoothed over its latest {plot.smooth} values.")
    if looks := {"dashed" if len(c.x) > 1 else "hollow" for c in curves if not c.complete.all()}:
        notes.append(f"Where {' or '.join(sorted(looks))}, only some of the seeds have values.")
    if any(len(curve.stops) for curve in curves):
        notes.append("A cross marks where an unfinished seed ends.")
    return " ".join(notes)
