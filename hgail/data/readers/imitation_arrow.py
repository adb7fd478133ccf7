"""The `imitation` library's Hugging Face data set format, with one row per episode."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hgail.data.demonstrations import Demonstrations
from hgail.data.readers.arrow import read_tables, to_numpy
from hgail.data.readers.selection import Selection
from hgail.errors import InputError

FIELDS = {"obs": "observations", "acts": "actions", "rews": "rewards"}


def matches(folder: Path) -> bool:
    return (folder / "state.json").is_file()


def read(path: Path, selection: Selection) -> Demonstrations:
    """Read the data set's folder, or one of its Arrow or Parquet files."""
    files = [path]
    if path.is_dir():
        shards = json.loads((path / "state.json").read_bytes())["_data_files"]
        files = [path / shard["filename"] for shard in shards]
    tables = read_tables(files, [*FIELDS, "terminal"])
    episodes = (episode for table in tables for episode in _episodes(table, selection))
    return Demonstrations.from_episodes(episodes, format="imitation-arrow")


def _episodes(table: Any, selection: Selection) -> Iterator[dict[str, Any]]:
    if "obs" not in table.column_names:
        raise InputError(
            "The table has no column obs, so the imitation library did not write it. "
            "Save a table of steps as CSV."
        )
    columns = {name: table[name] for name in FIELDS if name in table.column_names}
    flags = table["terminal"].to_pylist() if "terminal" in table.column_names else None
    for row in range(len(table)):
        episode = {FIELDS[key]: to_numpy(key, part[row].values) for key, part in columns.items()}
        episode["observations"] = selection.observations(episode["observations"])
        yield episode | {"terminal": flags[row] if flags else None}
