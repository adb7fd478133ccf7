"""Slots on a Ray cluster. hgail joins the one that the user names, and never starts one."""

import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from hgail import __version__
from hgail.errors import InputError, import_extra
from hgail.runs.folder import Run, is_taken
from hgail.runs.user_data import data_paths
from hgail.suite.sweep import mirror
from hgail.suite.sweep.jobs import Outcome
from hgail.suite.sweep.pool import PATIENCE, Lost
from hgail.suite.sweep.trials import Trial

_SECONDS_TO_CONNECT = 10


@contextmanager
def joined(address: str) -> Iterator[Any]:
    """Yields the module `ray`, connected."""
    if address != "auto":
        _require_listener(address)
    ray = import_extra("ray", "sweep", "--ray_address")
    try:
        ray.init(address, logging_level="ERROR", log_to_driver=False)
    except (ConnectionError, ImportError, RuntimeError, ValueError) as error:
        raise InputError(f"Can't join the Ray cluster at {address}: {error}") from error
    try:
        yield ray
    finally:
        ray.shutdown()


def _require_listener(address: str) -> None:
    """Ray would go on trying for many minutes, and would take `local` to mean a new cluster."""
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        if parts.scheme not in ("", "ray") or not (parts.hostname and parts.port):
            raise ValueError("it must be HOST:PORT, ray://HOST:PORT or auto")
        socket.create_connection((parts.hostname, parts.port), _SECONDS_TO_CONNECT).close()
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Ray cluster answers at {address!r}: {error}. Start one with: ray start --head"
        ) from error


class RaySlot:
    """An actor that holds cores of some node. If that is lost, it asks for a place on another."""

    def __init__(self, ray: Any, threads: int) -> None:
        self._ray, self._threads = ray, threads
        self._remote = ray.remote(num_cpus=threads)(mirror.Node)
        self._ask_for_a_place()

    def is_ready(self) -> bool:
        try:
            return bool(self._ray.wait([self._version], timeout=PATIENCE)[0])
        except self._ray.exceptions.RayError:
            return True  # So that a trial meets the error, and it is reported.

    def perform(self, kind: str, trial: Trial) -> Iterator[int | Outcome]:
        try:
            with ExitStack() as lock:
                if at_home := kind == "train" and is_taken(trial.folder):
                    lock.enter_context(Run(trial.folder).locked())
                self._send(kind, trial)
                while True:
                    news = self._get(self._node.news.remote(PATIENCE))
                    if news.files:
                        mirror.bring_home(trial, news.files)
                        if not at_home:
                            lock.enter_context(Run(trial.folder).locked())
                        at_home = True
                    if news.outcome:
                        break
                    yield news.iterations
        except Exception:  # Whatever the old node is still doing, none of it will come home.
            self.close()
            self._ask_for_a_place()
            raise
        yield news.outcome

    def interrupt(self) -> None:
        self._node.interrupt.remote()

    def close(self) -> None:
        with suppress(self._ray.exceptions.RayError):
            if self._ray.wait([self._version], timeout=0)[0]:
                self._ray.get(self._node.close.remote(), timeout=_SECONDS_TO_CONNECT)
            self._ray.kill(self._node)

    def _ask_for_a_place(self) -> None:
        self._node = self._remote.remote(self._threads)
        self._version = self._node.version.remote()
        self._sent: set[Path] = set()

    def _send(self, kind: str, trial: Trial) -> None:
        if (version := self._get(self._version)) != __version__:
            raise InputError(f"A node has hgail {version}, but this is {__version__}.")
        for path in set(mirror.inputs_of(trial)) - self._sent:
            self._get(self._node.receive.remote(str(path), path.read_bytes()))
            self._sent.add(path)
        files = mirror.files_of(trial.folder) if kind == "train" else {}
        job = mirror.job_for(kind, trial, self._threads)
        self._get(self._node.start.remote(job, files, data_paths(trial.variant)))

    def _get(self, answer: Any) -> Any:
        errors = self._ray.exceptions
        try:
            return self._ray.get(answer)
        except errors.RayError as error:
            if getattr(error, "actor_init_failed", False):
                raise InputError(
                    f"A node can't run hgail. Is it installed there? {error}"
                ) from None
            if isinstance(error, errors.RayTaskError):
                raise
            raise Lost from error
