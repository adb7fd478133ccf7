"""Compares workflow-guided exploration with cloning on four MiniWoB++ tasks."""

import ctypes
import os
import sys
import time
from contextlib import suppress

from domains_scoring import CONFIGS, N_ENVS, make_parser, write_table

import hgail

EPISODES, FIRST_TEST_SEED = 200, 1000
PR_SET_CHILD_SUBREAPER = 36
CONFIG_OF = {
    "click-button": "miniwob_click_button.args",
    "login-user": "miniwob_login_user.args",
    "enter-text": "miniwob_login_user.args",
    "click-checkboxes": "miniwob_login_user.args",
}
CLONING = {
    "method": "bc",
    "policy": "hgail.domains.miniwob.network:DomPolicy",
    "algo": "trpo",
    "bc_epochs": 4000,
    "n_itr": 0,
}


def cpu_seconds() -> float:
    """Return the CPU time of this process and of the browsers that have exited."""
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    return sum(os.times()[:4])


parser = make_parser(__doc__)
parser.add_argument("--data", required=True, help="the folder of recordings, one folder a task")
parser.add_argument("--tasks", nargs="+", choices=CONFIG_OF, default=list(CONFIG_OF))
parser.add_argument("--max_demos", type=int, default=10)
args, rows = parser.parse_args(), []
if sys.platform == "linux":  # Adopt Chromium's orphaned renderers, to count their time too.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
for seed in range(args.seeds):
    for task in args.tasks:
        for method, changes in {"guided": {}, "cloning": CLONING}.items():
            cpu, wall = cpu_seconds(), time.perf_counter()
            run = hgail.train(
                hgail.parse_args([f"@{CONFIGS / CONFIG_OF[task]}"]),
                env_kwargs={"task": task, "data": args.data},
                max_demos=args.max_demos,
                exp_dir=args.exp_dir,
                seed=seed,
                threads=1,
                quiet=True,
                **changes,
            )
            cost = {"cpu_seconds": cpu_seconds() - cpu, "wall_seconds": time.perf_counter() - wall}
            scores = hgail.evaluate(run, EPISODES, FIRST_TEST_SEED + seed, n_envs=N_ENVS)
            rows.append({"task": task, "method": method, "seed": seed} | scores | cost)
            print(rows[-1], flush=True)
            write_table(args, f"miniwob_{args.max_demos}_demos", rows)
