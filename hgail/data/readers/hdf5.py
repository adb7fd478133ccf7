"""The `Archive` for HDF5 files."""

from functools import partial
from typing import Any

import h5py
import numpy as np

from hgail.data.readers.archive import Archive, Stored


class Hdf5Archive(Archive):
    """Uses h5py's low-level API, which is faster for files with many small arrays."""

    kind = "hdf5"

    def __init__(self, file: h5py.File) -> None:
        self._file = file

    def __contains__(self, path: str) -> bool:
        return path.encode() in self._file.id

    def children(self, path: str = "") -> list[str]:
        node = self._open(path or "/")
        return [name.decode() for name in node] if isinstance(node, h5py.h5g.GroupID) else []

    def stored(self, path: str) -> Stored | None:
        node = self._open(path)
        if not isinstance(node, h5py.h5d.DatasetID):
            return None
        shape, dtype = node.shape, node.dtype
        return Stored(shape, dtype.itemsize, partial(self._read, path, shape, dtype))

    def attribute(self, name: str, path: str = "/") -> Any:
        return self._file[path].attrs.get(name)

    def _open(self, path: str) -> Any:
        return h5py.h5o.open(self._file.id, path.encode())

    def _read(self, path: str, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
        if dtype.kind not in "biuf":
            return np.asarray(self._file[path][()])
        array = np.zeros(shape, dtype.newbyteorder("="))
        self._open(path).read(h5py.h5s.ALL, h5py.h5s.ALL, array)
        return array
