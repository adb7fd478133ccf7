"""Conversion of Apache Arrow tables to NumPy arrays."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from hgail.data.limits import check_size
from hgail.errors import InputError, import_extra


def read_tables(files: Iterable[Path], columns: list[str]) -> Iterator[Any]:
    """Read each Parquet or Arrow IPC file, keeping those of `columns` that it has."""
    arrow = import_extra("pyarrow", "formats", "Reading Arrow files")
    total = 0
    for file in files:
        check_size(total + file.stat().st_size)
        with file.open("rb") as stream:
            magic = stream.read(4)
        if magic == b"PAR1":
            table = _read_parquet(file, columns)
        else:
            reader = arrow.ipc.open_file if magic == b"ARRO" else arrow.ipc.open_stream
            table = reader(arrow.memory_map(str(file))).read_all()
        table = table.select([name for name in columns if name in table.column_names])
        total += table.nbytes
        check_size(total)
        yield table


def _read_parquet(path: Path, columns: list[str]) -> Any:
    file = import_extra("pyarrow.parquet", "formats", "Reading Parquet files").ParquetFile(path)
    groups = [file.metadata.row_group(i) for i in range(file.num_row_groups)]
    # Parquet compresses repeated values well, so bound the size by the number of values.
    check_size(sum(g.column(i).num_values for g in groups for i in range(g.num_columns)))
    return file.read(columns)


def to_numpy(name: str, array: Any) -> Any:
    """Convert an Arrow array. Nested lists become axes, and a struct becomes a dict."""
    array = getattr(array, "storage", array)  # Extension types, such as tensors, wrap lists.
    if array.null_count:
        raise InputError(f"{name} has missing values.")
    if hasattr(array, "field"):
        return {part.name: to_numpy(name, array.field(part.name)) for part in array.type}
    if not hasattr(array, "value_lengths") or not hasattr(array, "flatten"):
        return array.to_numpy(zero_copy_only=False)
    values = to_numpy(name, array.flatten())
    if not hasattr(array.type, "list_size") and np.unique(array.value_lengths()).size > 1:
        raise InputError(f"The rows of {name} differ in shape.")
    return values.reshape(len(array), -1, *values.shape[1:])
