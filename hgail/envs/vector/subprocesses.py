"""Slots shared among a few processes, of which this is one."""

import itertools
import os
import pickle
import subprocess
import sys
import weakref
from collections.abc import Sequence
from contextlib import suppress
from typing import IO, Any, cast

import cloudpickle
import numpy as np

from hgail.data.spec import EnvSpec
from hgail.data.tree import Tree, concatenate, map_tree, take
from hgail.envs.recipe import Recipe
from hgail.envs.registry import export_registrations
from hgail.envs.vector import Transition
from hgail.envs.vector.local import LocalVector
from hgail.envs.vector.trial import Trial, run_trial
from hgail.envs.vector.worker import send
from hgail.errors import InputError, RunError

_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
_SECONDS_TO_CLOSE = 2


class SubprocessVector:
    """Raises `InputError` unless the workers can make the environment that gave `trial`."""

    def __init__(self, recipe: Recipe, spec: EnvSpec, n: int, processes: int, trial: Trial) -> None:
        edges = [n * index // processes for index in range(processes + 1)]
        self._own, *self._shares = itertools.starmap(slice, itertools.pairwise(edges))
        self._local = LocalVector(recipe, spec)
        self._workers: list[_Worker] = []
        try:
            self._start(recipe, spec, trial)
        except Exception as error:
            self.close()
            raise InputError(
                f"{recipe.name} cannot run in subprocesses: {str(error).rstrip('.')}. "
                "Use --vectorize sync."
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
        self._workers = [_Worker(recipe.name) for _ in self._shares]
        for worker in self._workers:
            worker.send(message)
        digests = {worker.receive() for worker in self._workers}
        # An environment that differs even from itself is no worse off in a subprocess.
        if digests - {trial.digest} and run_trial(recipe, spec).digest == trial.digest:
            raise RunError("it behaves differently there, as if changed after it was made")

    def _call(self, method: str, rows: Tree) -> Tree:
        for worker, share in zip(self._workers, self._shares, strict=True):
            worker.send((method, take(rows, share)))
        own = getattr(self._local, method)(take(rows, self._own))
        return concatenate([own, *(worker.receive() for worker in self._workers)])


class _Worker:
    """A fresh interpreter. Forking is unsafe beside TensorFlow's threads, and `multiprocessing`
    would run the user's script again.
    """

    def __init__(self, name: str) -> None:
        self._name = name
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "hgail.envs.vector.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**_ONE_THREAD, **os.environ, "PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            start_new_session=True,  # Ctrl-C is for the parent, which still has a run to save.
        )
        self._requests = cast(IO[bytes], self.process.stdin)
        self._replies = cast(IO[bytes], self.process.stdout)
        self.close = weakref.finalize(self, _stop, self.process, self._requests, self._replies)

    def send(self, message: Any) -> None:
        with suppress(BrokenPipeError):  # `receive` reports the death.
            send(self._requests, message)

    def receive(self) -> Any:
        try:
            reply = pickle.load(self._replies)
        except (EOFError, pickle.UnpicklingError):
            self.close()
            raise RunError(
                f"A process that was stepping {self._name} died with status "
                f"{self.process.returncode}."
            ) from None
        if isinstance(reply, Exception):
            raise reply
        return reply


def _stop(process: subprocess.Popen[bytes], *pipes: IO[bytes]) -> None:
    for pipe in pipes:
        with suppress(BrokenPipeError):
            pipe.close()
    try:
        process.wait(_SECONDS_TO_CLOSE)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
