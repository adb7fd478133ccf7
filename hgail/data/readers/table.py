"""CSV with one row per step: an `episode` column, `obs_*`, `action_*` and perhaps `reward`."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from hgail.data.demonstrations import Demonstrations
from hgail.data.limits import check_size
from hgail.data.readers import flat
from hgail.data.readers.selection import Selection, listed
from hgail.data.readers.table_cells import check_commas, numbers_in, read_rows, require_filled
from hgail.data.readers.table_header import Header, columns_of, find_header
from hgail.errors import InputError

EPISODE_NAMES = ("episode", "episode_id", "episode_index")
STEP_NAMES = ("step", "timestep", "t")


def read(path: Path, selection: Selection) -> Demonstrations:
    check_size(4 * path.stat().st_size)  # A digit and a comma become 8 bytes.
    header = find_header(path, selection)
    columns = columns_of(header, selection)
    table = read_rows(path, header)
    starts = None
    if episode := header.one(selection.episode_column, EPISODE_NAMES):
        table, starts = _by_episode(table, header, episode[0])
    elif not columns.keys() & flat.FLAGS.keys():
        raise InputError(
            f"There is no column 'episode', only {listed(header.names, 60)}. "
            "Add one, or name it with --episode_column."
        )
    check_commas(table, header, [at for positions in columns.values() for at in positions])
    numbers = {field: numbers_in(table, header, at) for field, at in columns.items()}
    finals = None
    if starts is not None and "actions" in numbers:
        # A last row with no action, in every episode, holds the final observation.
        last = np.append(starts[1:], True)
        if np.isnan(numbers["actions"][last]).all() and not (starts & last).any():
            finals = numbers["observations"][last]
            require_filled(finals, table.index[last], header, columns["observations"])
            _warn_of_dropped(numbers, last, table.index)
            numbers = {field: values[~last] for field, values in numbers.items()}
            table, starts = table[~last], starts[~last]
    for field, values in numbers.items():
        require_filled(values, table.index, header, columns[field])
    fields = {"episode_starts": starts, **numbers, "actions": _typed(numbers.get("actions"))}
    order = None if table.index.is_monotonic_increasing else table.index.argsort()
    return flat.from_steps(**fields, final_observations=finals, file_order=order, format="csv")


def _by_episode(table: pd.DataFrame, header: Header, at: int) -> tuple[pd.DataFrame, np.ndarray]:
    """The rows in order, episodes as they first appear, and which rows start one."""
    labels = table[at]
    if labels.isna().any():
        raise InputError(f"Line {labels.isna().idxmax()} has no {header.names[at]}.")
    if not pd.api.types.is_numeric_dtype(labels):
        labels = labels.astype(str).str.strip()
    episodes = pd.factorize(labels)[0]
    if step := header.one(None, STEP_NAMES):
        steps = numbers_in(table, header, step)
        require_filled(steps, table.index, header, step)
        order = np.lexsort((steps[:, 0], episodes))
        if (np.diff(order) < 0).any():
            table, episodes, steps = table.iloc[order], episodes[order], steps[order]
        wrong = (np.diff(episodes) == 0) & (np.diff(steps[:, 0]) == 0)
        problem = f"repeats the episode and {header.names[step[0]]} of another line"
    else:
        wrong = np.diff(episodes) < 0
        problem = "goes back to an earlier episode, and no step column gives the order"
    if wrong.any():
        line = table.index[wrong.argmax() + 1]
        raise InputError(f"Line {line} {problem}. Give each episode its own label.")
    return table, np.diff(episodes, prepend=-1) != 0


def _warn_of_dropped(numbers: dict[str, np.ndarray], last: np.ndarray, lines: pd.Index) -> None:
    """Some recorders put a step's reward and flags on the next row, with what it led to."""
    for field in ("rewards", "terminals", "timeouts"):
        if field not in numbers:
            continue
        values = np.nan_to_num(numbers[field][:, 0])
        lost = last & (values != 0)
        if field != "rewards":  # A flag may be on both rows.
            lost &= np.roll(values, 1) == 0
        if lost.any():
            warnings.warn(
                f"Line {lines[lost.argmax()]} of the CSV is a final observation, so its value "
                f"among the {field} is dropped. Put each on the row of the action that caused it.",
                stacklevel=1,
            )


def _typed(actions: np.ndarray | None) -> np.ndarray | None:
    """Whole numbers are discrete actions. Text does not keep the difference between 1 and 1.0."""
    if actions is None or (actions != np.rint(actions)).any() or np.abs(actions).max() > 2**31:
        return actions
    return actions.astype(np.int64)
