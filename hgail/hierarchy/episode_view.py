"""A batch as the whole episodes that ended in it, for an algo whose view is "episodes"."""

import numpy as np

from hgail.algos.episodes import Episodes
from hgail.core.backend import Tensor
from hgail.core.batch import Batch
from hgail.core.kernel import kernel
from hgail.core.program import to_numpy
from hgail.data.tree import Tree
from hgail.rewards.handler import Mix
from hgail.sampling.episodes import assemble


def ended_episodes(
    under_way: Tree, batch: Batch, mix: Mix
) -> tuple[Tree, Episodes, dict[str, Tensor]]:
    """The episodes that go on after `batch`, those that ended, and the mean of each reward.

    `under_way` is None at first.
    """
    rewards, means = to_numpy(_mixed_rewards(mix, batch.valid))
    batch = to_numpy(batch)
    unknown = np.full(batch.valid.shape, np.nan)
    latents = [
        {"value": z.value, "previous": z.previous, "decided": z.decided} for z in batch.latents
    ]
    rows = {
        "steps": {"observations": batch.observations, "actions": batch.actions, "latents": latents},
        "paid": rewards,
        "earned": batch.rewards,
        "times": batch.steps,
        "success": (batch.info or {}).get("is_success", unknown),
    }
    under_way, ended = assemble(under_way, batch, rows)
    # A level that starts late has missed the beginning of some.
    whole = [_as_episode(**episode) for _, episode in ended if episode.pop("times")[0] == 0]
    return under_way, Episodes().join(*whole), means


def _as_episode(steps: Tree, paid: np.ndarray, earned: np.ndarray, success: np.ndarray) -> Episodes:
    """Where the environment says nothing of success, a positive return counts as one."""
    won = earned.sum() > 0 if np.isnan(success).all() else np.nanmax(success) > 0
    return Episodes(
        steps, np.array([len(paid)]), np.array([paid.sum(dtype=float)]), np.array([won])
    )


@kernel
def _mixed_rewards(mix: Mix, valid: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
    return mix.total().steps, mix.means(valid)
