"""`hgail plot`: figures and tables from run folders."""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hgail.errors import InputError, require_among, require_whole
from hgail.suite.curves import choose_x
from hgail.suite.figures import canvas, figure_format
from hgail.suite.folders import Folders, check_columns, find_runs, flatten_folders
from hgail.suite.groups import Group, caveats, group_runs
from hgail.suite.heatmap import draw_heatmaps
from hgail.suite.panels import CurvePlot, draw_curves
from hgail.suite.scores import Scoring, score_frame, score_table
from hgail.suite.statistics import STATISTICS, Average
from hgail.suite.tables import format_table, table_target

_MAX_WINDOW = 10**12


class Report(NamedTuple):
    table: str  # Empty unless a table was requested without an output file.
    notes: list[str]
    figure: Path | None = None

    def _repr_png_(self) -> bytes | None:
        """The image that a Jupyter notebook displays."""
        if self.figure and figure_format(self.figure) == "png":
            return self.figure.read_bytes()
        return None


def plot(
    *folders: Folders,
    out: str | os.PathLike[str] | None = None,
    skills: bool = False,
    env: Any = None,
    trust_code: bool = False,
    **flags: Any,
) -> Report:
    """Run `hgail plot`. With `skills`, pass `env` if the run's environment has no name."""
    figure = None if out is None else Path(out).expanduser()
    if not skills:
        flags |= {k: [flags[k]] for k in ("y", "ignore") if isinstance(flags.get(k), str)}
        if isinstance(flags.get("table"), bool):  # True is `--table` with no value.
            flags["table"] = "markdown" if flags["table"] else None
        return plot_runs(flatten_folders(folders), out=figure, **flags)
    from hgail.suite.skill_paths import plot_skills  # Only this needs TensorFlow.

    checkpoint = plot_skills(flatten_folders(folders), figure, env, trust_code)
    return Report("", [f"Wrote {figure} from checkpoint {checkpoint}"], figure)


def plot_runs(
    folders: Sequence[str | os.PathLike[str]],
    *,
    out: Path | None = None,
    table: str | os.PathLike[str] | None = None,
    y: Sequence[str] = ("AverageReturn",),
    x: str | None = None,
    statistic: str = "mean",
    confidence: float = 0.95,
    smooth: int = 1,
    last: int | None = None,
    panel_by: str | None = None,
    heatmap: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    expert_return: float | None = None,
) -> Report:
    """The arguments are the flags of `hgail plot`."""
    if out is None and (table is None or heatmap):
        raise InputError("Say where the figure goes, as in --out curves.png, or use only --table.")
    if out is not None:
        figure_format(out)
    style, table_file = table_target(os.fspath(table)) if table is not None else (None, None)
    require_among("--statistic", statistic, STATISTICS)
    _check_numbers(confidence, smooth, last, expert_return)

    ys = list(dict.fromkeys(y))
    runs = find_runs(folders, columns=[*ys, x or ""])
    check_columns(runs, ys)
    envs = {run.settings.get("env") for run in runs}
    if not (panel_by or heatmap or "env" in ignore) and len(envs - {None}) > 1:
        panel_by = "env"  # Returns in different environments are not on one scale.
    groups = group_runs(runs, ignore, by=heatmap or ([panel_by] if panel_by else []))
    scoring = Scoring(Average(statistic, confidence), last)

    if out is not None:
        with canvas(out) as figure:
            if heatmap:
                draw_heatmaps(figure, groups, heatmap, ys, scoring)
            else:
                x = choose_x(runs, x)
                curves = CurvePlot(x, ys, scoring.average, smooth, panel_by, expert_return)
                draw_curves(figure, groups, curves)
    text = _table(groups, ys, scoring, style) if style else ""
    if table_file is not None:
        table_file.parent.mkdir(parents=True, exist_ok=True)
        table_file.write_text(text, encoding="utf-8")
    written = [f"Wrote {path}" for path in (out, table_file) if path is not None]
    return Report("" if table_file else text, caveats(groups) + written, out)


def _table(groups: Sequence[Group], ys: Sequence[str], scoring: Scoring, style: str) -> str:
    tabulate = score_frame if style == "csv" else score_table
    return format_table(tabulate(groups, ys, scoring), style, note=str(scoring))


def _check_numbers(
    confidence: float, smooth: int, last: int | None, expert_return: float | None
) -> None:
    if not 0 < confidence < 1:
        raise InputError(f"--confidence is {confidence:g}, but must lie between 0 and 1, as 0.95.")
    for flag, count in {"smooth": smooth, "last": last}.items():
        if count is not None:
            require_whole(f"--{flag}", count, 1, _MAX_WINDOW)
    if expert_return is not None and not math.isfinite(expert_return):
        raise InputError(f"--expert_return is {expert_return}, but must be a finite number.")
