"""Imports a user's file as it is on disk now, with the helpers that it imports from its folder."""

import ast
import functools
import hashlib
import importlib.util
import sys
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from hgail.errors import InputError


class _Version(NamedTuple):
    file: Path
    source: bytes
    spec: Any  # None until it is imported, and a new object whenever it is reloaded.


_helpers: dict[str, _Version] = {}  # By module name, as each was last seen.
_ran_with: dict[str, dict[str, _Version]] = {}  # The helpers of each imported file when it ran.
_folders: set[str] = set()  # Those that were added to `sys.path`.


def import_file(path: Path) -> ModuleType:
    """Import a file, and again whenever it or a helper has been edited, or a helper reloaded."""
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    path, source = path.resolve(), path.read_bytes()
    name = f"{path.stem}_{hashlib.sha256(bytes(path) + source).hexdigest()[:12]}"
    files = imported_files(path, path.parent)[1:]
    _unload_if_edited(_versions(files, path.parent))
    if name not in sys.modules or not _are_same(_ran_with[name], _versions(files, path.parent)):
        _search_before_other_folders(str(path.parent))
        module = sys.modules[name] = ModuleType(name)
        module.__file__, _ran_with[name] = str(path), {}
        try:
            # Not through the import system, whose bytecode misses an edit made within a second.
            exec(compile(source, path, "exec", dont_inherit=True), module.__dict__)
        except BaseException:
            del sys.modules[name]
            raise
        finally:
            _ran_with[name] = _versions(files, path.parent)
            _helpers.update(_ran_with[name])
    return sys.modules[name]


def _versions(files: list[Path], root: Path) -> dict[str, _Version]:
    versions = {}
    for file in files:
        name = ".".join(file.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
        spec = getattr(sys.modules.get(name), "__spec__", None)
        versions[name] = _Version(file, file.read_bytes(), spec)
    return versions


def _are_same(before: dict[str, _Version], now: dict[str, _Version]) -> bool:
    return all(
        name in now
        and now[name].source == old.source
        and (old.spec is None or old.spec is now[name].spec)
        for name, old in before.items()
    )


def _unload_if_edited(helpers: dict[str, _Version]) -> None:
    """Unload all if one has changed, since the others may hold its values.

    Those that the user has reloaded stay, as do installed modules that hide a helper's name.
    """
    kept = {
        name: old
        for name, now in helpers.items()
        if (old := _helpers.get(name))
        and getattr(now.spec, "origin", None) == str(old.file)
        and (old.spec is None or old.spec is now.spec)
    }
    if any(old[:2] != helpers[name][:2] for name, old in kept.items()):
        for name in kept:
            del sys.modules[name], _helpers[name]
            with suppress(OSError):
                Path(importlib.util.cache_from_source(helpers[name].file)).unlink()


def _search_before_other_folders(folder: str) -> None:
    """Two projects may each have a helper of one name. Installed packages still come first."""
    if folder not in sys.path:
        sys.path.append(folder)
        _folders.add(folder)
    sys.path.sort(key=lambda entry: entry in _folders and entry != folder)
    importlib.invalidate_caches()


def imported_files(file: Path, root: Path) -> list[Path]:
    """`file`, and then the files under `root` that it may import. Nothing is run to find them."""
    found = [file]
    for importer in found:
        for name in _imports(importer.read_bytes(), importer.relative_to(root)):
            found += [each for each in files_of(name, root) if each not in found]
    return found


def files_of(module: str, root: Path) -> list[Path]:
    """The files under `root` that importing `module` would run."""
    parts = module.split(".")
    stems = [root.joinpath(*parts[: depth + 1]) for depth in range(len(parts))]
    files = [file for stem in stems for file in (Path(f"{stem}.py"), stem / "__init__.py")]
    return [file for file in files if file.is_file() and parts[0] != "hgail"]


@functools.lru_cache(256)  # A file is asked for once for each copy of an environment.
def _imports(source: bytes, file: Path) -> tuple[str, ...]:
    """What a file may import. A string such as "my.envs:Maze" counts, as Gymnasium imports it."""
    try:
        tree = ast.parse(source)
    except SyntaxError, ValueError:  # Importing it will say so.
        return ()
    found: list[str] = []
    for node in ast.walk(tree):
        match node:
            case ast.Import(names):
                found += [alias.name for alias in names]
            case ast.ImportFrom(module, names, level):
                package = file.parts[:-level] if level else ()
                found += [".".join(filter(None, (*package, module, x.name))) for x in names]
            case ast.Constant(str(text)) if text.count(":") == 1 and len(text) < 200:
                if text.replace(".", "").replace(":", "").isidentifier():
                    found.append(text.partition(":")[0].strip(".") or "_")
    return tuple(found)
