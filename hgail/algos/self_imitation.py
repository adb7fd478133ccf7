"""Self-imitation learning: weighted maximum likelihood of the episodes that succeeded."""

from typing import Any

import numpy as np
from gymnasium import Space, spaces

from hgail.algos.episodes import Episodes, EpisodeView
from hgail.algos.likelihood import ascend
from hgail.algos.successes import SuccessReplay
from hgail.core.adam import init_adam
from hgail.core.kernel import part, unseen
from hgail.data.demonstrations import Demonstrations
from hgail.data.tree import Tree
from hgail.errors import InputError, require_whole
from hgail.policies.heads import from_recording
from hgail.policies.policy import Policy


@part
class ReplayLearning:
    """Each update remembers the new successes, and takes `steps` steps of Adam on about `rows`
    remembered steps each. The rate falls to 0 over the level's iterations.

    A policy that needs no latent starts with the demonstrations in its replay buffer.
    """

    env: Any = unseen()
    policy: Policy
    demonstrations: Demonstrations | None = unseen(default=None)
    group_by: str | None = None
    capacity: int = 1000
    steps: int = 50
    rows: int = 64
    learning_rate: float = 3e-3

    view = "episodes"

    def __post_init__(self) -> None:
        require_whole("The replay's steps", self.steps, 1, 1_000_000)
        require_whole("The replay's rows", self.rows, 1, 1_000_000)
        if not self.learning_rate > 0:
            raise InputError(f"The learning_rate is {self.learning_rate}, but must be above 0.")
        names = ["", *_entry_names(self.policy.spec.observation_space)]
        if self.group_by is not None and self.group_by not in names:
            raise InputError(
                f"group_by is {self.group_by!r}, but must be one of the observation's {names}."
            )

    @property
    def replay(self) -> SuccessReplay:
        return SuccessReplay(self.group_by, self.capacity)

    def init(self, policy_weights: Tree, rng: np.random.Generator) -> dict[str, Tree]:
        memory, demos = self.replay.init(), self.demonstrations
        if demos and demos.actions is not None and not self._needs_latents:
            actions = from_recording(self.policy.spec.action_space, demos.actions)
            shown = Episodes.of(demos.observations, actions, demos.lengths, demos.returns)
            memory = self.replay.add(memory, shown)
        return {"policy": policy_weights, "adam": init_adam(policy_weights), "replay": memory}

    def update(self, state: Tree, view: EpisodeView) -> tuple[Tree, dict[str, Any]]:
        found = view.episodes
        if found.steps and not self._needs_latents:
            found = found._replace(steps=found.steps | {"latents": []})
        state = state | {"replay": self.replay.add(state["replay"], found)}
        rng, losses = np.random.default_rng(view.key), []
        for _ in range(0 if view.warming_up else self.steps):
            episodes, weights = self.minibatch(state, view, rng)
            if len(weights):
                rate = self.learning_rate * (1 - view.progress)
                state, loss = ascend(view, state, episodes, weights, rate)
                losses.append(float(loss))
        groups = state["replay"].groups
        return state, {
            "Loss": np.mean(losses) if losses else np.nan,
            "replay/episodes": len(groups),
            "replay/groups": len(np.unique(groups)),
        }

    def minibatch(
        self, state: Tree, view: EpisodeView, rng: np.random.Generator
    ) -> tuple[Episodes, np.ndarray]:
        """Episodes to learn from, and the weight of each. Every group is as likely as another."""
        episodes, groups, _ = state["replay"]
        if not len(groups):
            return episodes, np.zeros(0)
        _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
        drawn = rng.choice(len(groups), self.rows, p=1 / (sizes[group] * len(sizes)))
        fit = max(1, int(np.sum(np.cumsum(episodes.lengths[drawn]) <= self.rows)))
        return episodes.take(drawn[:fit]), np.full(fit, 1 / fit)

    @property
    def _needs_latents(self) -> bool:
        return bool(self.policy.inputs.latent or self.policy.inputs.previous)


def _entry_names(space: Space) -> list[str]:
    names = []
    for key, inner in space.items() if isinstance(space, spaces.Dict) else ():
        names += [key, *(f"{key}/{name}" for name in _entry_names(inner))]
    return names
