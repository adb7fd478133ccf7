"""Workers on a Ray cluster. hgail joins the cluster that the user names, and never starts one."""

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
from hgail.suite.sweep.pool import POLL_SECONDS, MachineLost
from hgail.suite.sweep.trials import Trial

_SECONDS_TO_CONNECT = 10


@contextmanager
def connect(address: str) -> Iterator[Any]:
    """Connect to the cluster, and yield the `ray` module."""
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
    """Fail fast: Ray would retry for minutes, and would start a new cluster for `local`."""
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
    """A Ray actor that reserves cores on a node. If the node is lost, a new actor is requested."""

    def __init__(self, ray: Any, threads: int) -> None:
        self._ray, self._threads = ray, threads
        self._remote = ray.remote(num_cpus=threads)(mirror.Node)
        self._request_actor()

    def is_ready(self) -> bool:
        try:
            return bool(self._ray.wait([self._version], timeout=POLL_SECONDS)[0])
        except self._ray.exceptions.RayError:
            return True  # The next trial will then hit the error and report it.

    def perform(self, kind: str, trial: Trial) -> Iterator[int | Outcome]:
        try:
            with ExitStack() as lock:
                if exists_locally := kind == "train" and is_taken(trial.folder):
                    lock.enter_context(Run(trial.folder).locked())
                self._send(kind, trial)
                while True:
                    report = self._get(self._node.poll.remote(POLL_SECONDS))
                    if report.files:
                        mirror.write_locally(trial, report.files)
                        if not exists_locally:
                            lock.enter_context(Run(trial.folder).locked())
                        exists_locally = True
                    if report.outcome:
                        break
                    yield report.iterations
        except Exception:  # Abandon the old actor, so that nothing more is copied from it.
            self.close()
            self._request_actor()
            raise
        yield report.outcome

    def interrupt(self) -> None:
        self._node.interrupt.remote()

    def close(self) -> None:
        with suppress(self._ray.exceptions.RayError):
            if self._ray.wait([self._version], timeout=0)[0]:
                self._ray.get(self._node.close.remote(), timeout=_SECONDS_TO_CONNECT)
            self._ray.kill(self._node)

    def _request_actor(self) -> None:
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
            raise MachineLost from error
