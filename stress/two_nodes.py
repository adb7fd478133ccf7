"""A two-node Ray cluster on this machine, isolated from every network.

Ray calls cloud metadata addresses when a node starts, so it runs in a network namespace with only
loopback. A process namespace ensures that nothing outlives the command.
"""

import os
import shutil
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

ADDRESS = "127.0.0.1:6379"
_RAY_FOLDER = Path("/tmp/ray")  # Short, since it holds sockets. The namespace has its own.
_OWN_PROCESSES = ["--pid", "--fork", "--kill-child", "--mount-proc"]
_ISOLATED = ["unshare", "-rn", *_OWN_PROCESSES, "sh", "-c", 'ip link set lo up && "$@"', "-"]


def can_isolate() -> bool:
    tried = shutil.which("unshare") and subprocess.run([*_ISOLATED, "true"], capture_output=True)
    return bool(tried) and tried.returncode == 0


def run_isolated(command: list[str], scratch: Path, timeout: float | None = None) -> None:
    """Run `command`, which may call `start_nodes`."""
    (home := scratch / "home").mkdir()
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    settings = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    settings["XDG_CACHE_HOME"] = os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache")
    environment = (
        os.environ | settings | {"HOME": str(home), "TMPDIR": str(home), "RAY_TMPDIR": "/tmp"}
    )
    environment["RAY_AUTH_MODE"] = "token"  # The cluster makes one, in the scratch home.
    subprocess.run([*_ISOLATED, *command], env=environment, check=True, timeout=timeout)


def start_nodes(hidden: Path) -> Callable[[], None]:
    """Start two one-CPU nodes that see `hidden` as empty. Return a function to kill the second."""
    _RAY_FOLDER.mkdir(exist_ok=True)
    subprocess.run(["mount", "-t", "tmpfs", "none", _RAY_FOLDER], check=True)
    hiding = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', hidden]
    host = subprocess.Popen(
        [*hiding, sys.executable, __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd="/"
    )

    def wait_for(word: bytes) -> None:
        if word not in iter(host.stdout.readline, b""):
            raise RuntimeError("The nodes' process has ended.")

    def kill_second() -> None:
        host.stdin.write(b"kill\n")
        host.stdin.flush()
        wait_for(b"killed\n")

    wait_for(b"started\n")
    return kill_second


def _host_nodes() -> None:
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        raise SystemExit("Ray is only started under run_isolated.")
    from ray.cluster_utils import Cluster

    # isort: split
    import psutil  # Ray brings it.

    cluster, own = Cluster(), {"node_ip_address": "127.0.0.1", "include_dashboard": False}
    cluster.add_node(gcs_server_port=int(ADDRESS.rpartition(":")[2]), **own)
    second = cluster.add_node(**own)
    print("started", flush=True)
    for _ in sys.stdin:  # Kill the node and all its processes without warning, as in a power cut.
        raylet = psutil.Process(second.all_processes["raylet"][0].process.pid)
        for process in [raylet, *raylet.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        print("killed", flush=True)


if __name__ == "__main__":
    _host_nodes()
