"""Imports TensorFlow quietly and quickly. Every other module takes `tf` from here."""

import atexit
import gc
import os
import re
import shutil
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hgail.errors import InputError
from hgail.options.machine import available_cores

# TensorFlow imports these if it can, which doubles its start-up. `tf.keras` still loads on use.
_UNUSED_BY_HGAIL = ("keras.src.optimizers", "scipy", "pandas", "jax")


@contextmanager
def _lean_import() -> Iterator[None]:
    hidden = [name for name in _UNUSED_BY_HGAIL if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        for name in hidden:
            del sys.modules[name]
        gc.freeze()
        if collecting:
            gc.enable()


def _private_executable_folder() -> Path:
    """Make XLA keep its executables in a folder private to this process. See `cache.py`."""
    folder = tempfile.mkdtemp(prefix="hgail-xla-")
    owner = os.getpid()

    @atexit.register
    def remove() -> None:
        if os.getpid() == owner:  # A forked child must not remove its parent's folder.
            shutil.rmtree(folder, ignore_errors=True)

    flag = "--tf_xla_persistent_cache_directory"
    others = re.sub(rf'\s*{flag}=("[^"]*"|\S*)', "", os.environ.get("TF_XLA_FLAGS", ""))
    os.environ["TF_XLA_FLAGS"] = f'{others} {flag}="{folder}"'.strip()
    return Path(folder)


os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # So that processes can share a GPU.
if "xla_backend_extra_options" not in os.environ.get("XLA_FLAGS", ""):
    # XLA's older code generator compiles in two thirds of the time, and its code runs as fast.
    _FLAG = "--xla_backend_extra_options=xla_cpu_disable_new_fusion_emitters=true"
    os.environ["XLA_FLAGS"] = f"{os.environ.get('XLA_FLAGS', '')} {_FLAG}".strip()
EXECUTABLE_FOLDER = _private_executable_folder()
with _lean_import():
    import tensorflow as tf

type Tensor = Any


def use_threads(wanted: int | None) -> int:
    """Set the threads that a kernel may use, and return the number in force.

    TensorFlow fixes the number when it first runs anything, for the life of the process.
    """
    threading = tf.config.threading
    try:
        threading.set_intra_op_parallelism_threads(
            wanted or threading.get_intra_op_parallelism_threads() or available_cores()
        )
    except RuntimeError:
        if wanted not in (None, threads_in_force()):
            warnings.warn(
                f"This process already runs TensorFlow on {threads_in_force()} threads, not "
                f"{wanted}, so the last digits of results may differ.",
                stacklevel=2,
            )
    return threads_in_force()


def threads_in_force() -> int:
    return tf.config.threading.get_intra_op_parallelism_threads() or available_cores()


def on_device(device: str, worth_a_gpu: bool = False) -> Any:
    """Return a context that runs kernels on `cpu` or `gpu`. `auto` uses a GPU if it is worth it."""
    if device == "cpu" or (device == "auto" and not worth_a_gpu):
        return tf.device("/CPU:0")
    if tf.config.list_physical_devices("GPU"):
        return tf.device("/GPU:0")
    if device == "gpu":
        raise InputError("--device gpu was given, but TensorFlow finds no GPU. Use --device cpu.")
    return tf.device("/CPU:0")
