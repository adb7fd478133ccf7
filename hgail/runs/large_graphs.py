"""The default batch, cut down for an environment whose graphs would not fit in memory."""

from contextlib import closing

from hgail.data.spaces import zeros
from hgail.data.tree import Tree, named_leaves
from hgail.envs.environment import Environment
from hgail.options.options import Options
from hgail.runs.display import say

MOST_DEFAULT_EDGES = 2**19  # In a batch. An update holds about 4 kB of messages for each.
_EPISODES = 16  # Whose first observations stand for all.


def shrink_default_batch(options: Options, env: Environment | None) -> None:
    """Lower `batch_size`, and `n_envs` if that is not enough. What the user gave stands."""
    if "batch_size" in options.given or not options.n_itr or env is None or env.task:
        return
    if not _edges_in(zeros(env.observation_space)):
        return
    with closing(env.vector(1)) as one:
        edges = max(_edges_in(one.reset([seed])) for seed in range(_EPISODES))
    steps = max(1, MOST_DEFAULT_EDGES // edges)
    if steps >= options.batch_size:
        return
    n_envs = options.n_envs if "n_envs" in options.given else min(options.n_envs, steps)
    batch_size = max(1, steps // n_envs) * n_envs
    options.n_envs, options.batch_size = n_envs, batch_size
    options.as_resolved |= {"n_envs": n_envs, "batch_size": batch_size}  # They are still defaults.
    say(f"graphs take up to {edges:,} edges, so --batch_size is {batch_size:,}", options.quiet)


def _edges_in(observation: Tree) -> int:
    """With their padding."""
    arrays = named_leaves(observation).items()
    return sum(ends.size // 2 for name, ends in arrays if name.endswith("edges/items/ends"))
