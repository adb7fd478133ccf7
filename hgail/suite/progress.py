"""Read a progress.csv: hgail's, rllab's or garage's, whole or still being written."""

import io
import warnings
from pathlib import Path

import pandas as pd

from hgail.errors import InputError

# What garage, and some of rllab's algorithms, call hgail's columns.
OTHER_NAMES = {
    "Iteration": ("Evaluation/Iteration", "Average/Iteration", "Epoch"),
    "EnvSteps": ("TotalEnvSteps",),
    "AverageReturn": ("Evaluation/AverageReturn", "Average/AverageReturn"),
    "StdReturn": ("Evaluation/StdReturn", "Average/StdReturn"),
}


def read_progress(path: Path, cut_short: bool = False) -> pd.DataFrame:
    """One row per iteration, with NaN for empty cells. A missing file has no rows.

    Args:
        cut_short: the writer is known not to have finished, so a last line with no line ending
            may stop in the middle of a number, even if it has all its cells.
    """
    try:
        text = path.read_text(encoding="utf-8-sig") if path.exists() else ""
        frame = _parse(_whole_lines(text, cut_short))
    except (ValueError, pd.errors.ParserWarning) as error:
        raise InputError(
            f"Can't read {path}: {str(error).strip().rstrip('.')}. Expected UTF-8 text with "
            "commas between cells: a line of column names, then one line for each iteration."
        ) from error
    for name, others in OTHER_NAMES.items():
        found = next((other for other in (name, *others) if other in frame), name)
        if found != name:
            frame = frame.assign(**{name: frame[found]})
    return frame if "Iteration" in frame else frame.assign(Iteration=range(len(frame)))


def _whole_lines(text: str, cut_short: bool) -> list[str]:
    """The header and the rows, without a half-written last one."""
    *lines, unended = text.lstrip().split("\n")
    if not lines:
        return []
    header, *rows = lines
    if not cut_short and unended.count(",") >= header.count(","):
        rows.append(unended)
    # rllab appends to the file when a run is resumed, and starts with the header again.
    return [header, *(row for row in rows if row != header)]


def _parse(lines: list[str]) -> pd.DataFrame:
    if not lines:
        return pd.DataFrame()
    if any(lines[0].count(separator) > lines[0].count(",") for separator in ";\t|"):
        raise ValueError(f"its first line, {lines[0][:40]!r}, is not separated by commas")
    # pandas only warns when it drops the cells of a row that is longer than the header.
    with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
        source = io.BytesIO("\n".join(lines).encode())
        frame = pd.read_csv(source, index_col=False, skipinitialspace=True, low_memory=False)
    return frame.rename(columns=str.strip).dropna(how="all", ignore_index=True)
