"""A disk cache of traced graphs and XLA executables, which processes share.

XLA crashes on a damaged entry, so it never reads the shared folder. Each entry is a zip file that
is renamed into place when complete and checked against its CRC when read. XLA gets a copy in a
folder private to this process. A cache that cannot be read or written only costs time.
"""

import functools
import hashlib
import os
import platform
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hgail.core.backend import EXECUTABLE_FOLDER, tf
from hgail.options.machine import cache_folder

_MAX_ENTRIES = 4000


def read_graph(identity: str) -> dict[str, bytes] | None:
    return _read(_entry("graph", identity, _SOURCE_VERSION))


def write_graph(identity: str, files: dict[str, bytes]) -> None:
    _write(_entry("graph", identity, _SOURCE_VERSION), files)


@contextmanager
def executable(identity: str) -> Iterator[None]:
    """Wrap a program's first call, to give XLA the cached executable or to cache a new one."""
    entry = _entry("executable", identity, _processor(), _gpus(), os.environ.get("XLA_FLAGS", ""))
    stored = _read(entry) or {}
    EXECUTABLE_FOLDER.mkdir(mode=0o700, exist_ok=True)
    try:
        for name, content in stored.items():
            (EXECUTABLE_FOLDER / Path(name).name).write_bytes(content)
        yield
        created = [path for path in EXECUTABLE_FOLDER.iterdir() if path.name not in stored]
        if created:
            _write(entry, {path.name: path.read_bytes() for path in created})
    finally:
        for path in EXECUTABLE_FOLDER.iterdir():
            path.unlink()


def _entry(kind: str, *identity: str) -> Path | None:
    """Return the path of an entry, or None if the cache is turned off."""
    folder = cache_folder()
    digest = hashlib.sha256("\n".join((tf.__version__, *identity)).encode()).hexdigest()
    return folder / f"{kind}-{digest[:32]}.zip" if folder else None


def _read(entry: Path | None) -> dict[str, bytes] | None:
    if entry is None:
        return None
    try:
        with zipfile.ZipFile(entry) as archive:
            return {name: archive.read(name) for name in archive.namelist()}
    except Exception:  # The file is missing or damaged, which zipfile reports in many ways.
        return None


def _write(entry: Path | None, files: dict[str, bytes]) -> None:
    if entry is None:
        return
    partial = entry.with_name(f"{entry.stem}.{platform.node()}.{os.getpid()}.zip")
    with suppress(OSError):
        entry.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        partial.replace(entry)
        _drop_oldest(entry.parent)


@functools.cache  # Pruning once per process is enough.
def _drop_oldest(folder: Path) -> None:
    entries = [*folder.glob("graph-*.zip"), *folder.glob("executable-*.zip")]
    for path in sorted(entries, key=os.path.getmtime)[:-_MAX_ENTRIES]:
        path.unlink()


def _stamp_sources() -> str:
    """Return a string that changes whenever a source file of hgail changes."""
    stats = {path: path.stat() for path in sorted(Path(__file__).parents[1].rglob("*.py"))}
    return repr([(str(path), stat.st_mtime_ns, stat.st_size) for path, stat in stats.items()])


@functools.cache
def _processor() -> str:
    """Return the CPU's instruction sets, which may differ between machines that share a cache."""
    with suppress(OSError):
        cpu_info = Path("/proc/cpuinfo").read_text()
        return "".join(re.findall(r"^(?:flags|Features).*", cpu_info, re.M)[:1])
    return platform.node()


@functools.cache
def _gpus() -> str:
    """Return the model and the compute capability of each GPU."""
    gpus = tf.config.list_physical_devices("GPU")
    return repr([sorted(tf.config.experimental.get_device_details(gpu).items()) for gpu in gpus])


# This is read at import, so that editing the source during a run cannot mislabel a graph.
_SOURCE_VERSION = _stamp_sources()
