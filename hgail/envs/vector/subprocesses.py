"""A vector environment that divides its environments between this process and workers."""

import itertools
import pickle
import weakref
from collections.abc import Sequence
from typing import Any

import cloudpickle
import numpy as np

from hgail.data.spec import EnvSpec
from hgail.data.tree import Tree, concatenate, map_tree, take
from hgail.envs.recipe import Recipe
from hgail.envs.registry import export_registrations
from hgail.envs.vector import Transition
from hgail.envs.vector.local import LocalVector
from hgail.envs.vector.trial import Trial, run_trial
from hgail.errors import InputError, RunError
from hgail.processes import Process


class SubprocessVector:
    """Raises `InputError` unless the workers can reproduce the environment's `trial`."""

    def __init__(self, recipe: Recipe, spec: EnvSpec, n: int, processes: int, trial: Trial) -> None:
        edges = [n * index // processes for index in range(processes + 1)]
        self._own_slice, *self._worker_slices = itertools.starmap(slice, itertools.pairwise(edges))
        self._local = LocalVector(recipe, spec)
        self._workers: list[_Worker] = []
        try:
            self._start(recipe, spec, trial)
        except Exception as error:
            self.close()
            raise InputError(
                f"{recipe.name} cannot run in subprocesses, so use --vectorize sync: {error}"
            ) from error

    def reset(self, seeds: Sequence[int]) -> Tree:
        return self._call("reset", np.asarray(seeds))

    def step(self, actions: Tree) -> Transition:
        return self._call("step", map_tree(np.asarray, actions))

    def close(self) -> None:
        for worker in self._workers:
            worker.close()
        self._local.close()

    def _start(self, recipe: Recipe, spec: EnvSpec, trial: Trial) -> None:
        message = export_registrations(), cloudpickle.dumps((recipe, spec))
        self._workers = [_Worker(recipe.name) for _ in self._worker_slices]
        for worker in self._workers:
            worker.send(message)
        digests = {worker.receive() for worker in self._workers}
        # A mismatch only matters if the environment is reproducible within this process.
        if digests - {trial.digest} and run_trial(recipe, spec).digest == trial.digest:
            raise RunError("it behaves differently there, as if changed after it was made.")

    def _call(self, method: str, rows: Tree) -> Tree:
        for worker, rows_slice in zip(self._workers, self._worker_slices, strict=True):
            worker.send((method, take(rows, rows_slice)))
        own = getattr(self._local, method)(take(rows, self._own_slice))
        return concatenate([own, *(worker.receive() for worker in self._workers)])


class _Worker:
    def __init__(self, name: str) -> None:
        self._name = name
        self.process = Process("hgail.envs.vector.worker", threads=1)
        self.close = weakref.finalize(self, _stop, self.process)

    def send(self, message: Any) -> None:
        self.process.request(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))

    def receive(self) -> Any:
        try:
            reply = pickle.load(self.process.stdout)
        except EOFError, pickle.UnpicklingError:
            self.close()
            raise RunError(
                f"A process that was stepping {self._name} died with status "
                f"{self.process.returncode}."
            ) from None
        if isinstance(reply, Exception):
            raise reply
        return reply


def _stop(process: Process) -> None:
    process.stdout.close()  # The worker may be blocked on a reply that will never be read.
    process.stop()
