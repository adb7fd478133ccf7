"""Demonstrations in the form of a batch, so that every part reads them as it reads a rollout."""

import numpy as np
from gymnasium import Space, spaces

from hgail.core.batch import Batch, Expert, Latent
from hgail.core.program import to_numpy, to_tensors
from hgail.core.tensors import Positions
from hgail.data.demonstrations import Demonstrations
from hgail.data.spaces import map_space
from hgail.data.spec import EnvSpec
from hgail.data.tree import Tree, map_tree
from hgail.policies.heads import from_recording
from hgail.rewards.discriminator import HORIZON_IF_NONE


def as_expert(
    demos: Demonstrations, spec: EnvSpec, subsample: int = 1, terminations_are_certain: bool = False
) -> Expert:
    """`demos` must fit `spec`. One step in `subsample` is kept, from each episode's first on.

    The batch's `steps` are those of the whole episodes, so they show the gaps.
    """
    steps = demos.steps
    last = np.roll(demos.episode_starts, -1)
    terminated = np.zeros_like(last) if demos.terminals is None else demos.terminals
    next_observations, has_next = demos.following()
    recorded, space = demos.actions is not None, spec.action_space
    batch = Batch(
        observations=demos.observations,
        actions=from_recording(space, demos.actions) if recorded else None,
        applied_actions=map_space(_clipped, space, demos.actions) if recorded else None,
        rewards=None,
        next_observations=next_observations,
        terminated=terminated,
        truncated=last & ~terminated,
        valid=np.ones_like(last),
        steps=steps,
    )
    kept = demos.one_step_in(subsample)
    batch, has_next = to_tensors(map_tree(lambda x: x[kept][:, None], (batch, has_next)))

    lengths = steps[terminated] + 1
    horizons = spec.horizon or lengths + HORIZON_IF_NONE
    padding = np.maximum(horizons - lengths, 0).sum()
    share = float(padding / (padding + demos.n_steps))
    return Expert(batch, has_next, share, terminations_are_certain)


def labelled_expert(expert: Expert | None, state: Tree) -> Expert | None:
    """The expert, with the latents that the warm start gave its steps, if there was one."""
    if expert is None or state["labels"] is None:
        return expert
    if state.get("base"):  # The base policy has cloned the actions, so the expert's residual is 0.
        zeros = to_tensors(np.zeros(expert.batch.actions.shape, np.float32))
        expert = expert._replace(batch=expert.batch._replace(actions=zeros))
    latents = tuple(Latent(**label) for label in state["labels"])
    return with_labels(expert, latents, state.get("expert_weight", 1.0))


def with_labels(expert: Expert, latents: tuple[Latent, ...], weight: float = 1.0) -> Expert:
    """The expert with `latents` `[S, 1]` for its steps, and a factor on the cloning weight."""
    valid, labels = to_numpy((expert.batch.valid, latents))
    # Cloning a level on its only skill would drive its logits past any gradient.
    weights = (weight, *(weight * bool(np.any(z.value != z.value[0])) for z in labels))
    return expert._replace(
        batch=expert.batch._replace(latents=to_tensors(latents)),
        cloning_weights=weights,
        decisions=tuple(map(_positions, (valid, *(z.decided for z in labels)))),
    )


def _positions(mask: np.ndarray) -> Positions:
    """Found once, since an iteration must not cost in proportion to the demonstrations."""
    rows = np.flatnonzero(mask)
    return to_tensors(Positions(np.pad(rows, (0, mask.size - rows.size)), np.int32(rows.size)))


def _clipped(space: Space, actions: np.ndarray) -> np.ndarray:
    if not isinstance(space, spaces.Box):
        return actions
    return np.clip(actions, space.low, space.high).astype(actions.dtype)
