"""NumPy's .npz as an `Archive`. Nothing in it is ever unpickled."""

from functools import partial
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy

from hgail.data.readers.archive import Archive, Stored
from hgail.errors import InputError

PICKLE_ADVICE = (
    "hgail never unpickles, because a pickle can run any code. If you trust the file, load it in "
    "Python, join its episodes end to end, and save plain arrays: numpy.savez('demos.npz', "
    "observations=..., actions=..., episode_starts=...)."
)


class NpzArchive(Archive):
    kind = "npz"

    def __init__(self, file: ZipFile) -> None:
        self._file = file
        names = file.namelist()
        if any(name.endswith(".pkl") for name in names):  # As PyTorch saves.
            raise InputError(f"This is an archive of pickles. {PICKLE_ADVICE}")
        self._paths = [name.removesuffix(".npy") for name in names if name.endswith(".npy")]
        if not self._paths:
            raise InputError(
                "This is a zip archive with no NumPy arrays in it. Unpack it, or if it is a "
                "spreadsheet, save it as CSV."
            )

    def __contains__(self, path: str) -> bool:
        return path in self._paths or bool(self.children(path))

    def children(self, path: str = "") -> list[str]:
        prefix = f"{path}/" if path else ""
        below = (name.removeprefix(prefix) for name in self._paths if name.startswith(prefix))
        return list(dict.fromkeys(name.partition("/")[0] for name in below))

    def stored(self, path: str) -> Stored | None:
        if path not in self._paths:
            return None
        with self._file.open(f"{path}.npy") as member:
            is_old = npy.read_magic(member) == (1, 0)
            read_header = npy.read_array_header_1_0 if is_old else npy.read_array_header_2_0
            shape, _, dtype = read_header(member)
        return Stored(shape, dtype.itemsize, partial(self._read, path, dtype))

    def _read(self, path: str, dtype: np.dtype) -> np.ndarray:
        if dtype.hasobject:
            raise InputError(f"{path} holds pickled Python objects. {PICKLE_ADVICE}")
        with self._file.open(f"{path}.npy") as member:
            return npy.read_array(member, allow_pickle=False)
