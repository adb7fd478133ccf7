"""One level of a hierarchy."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from hgail.algos.algo import Algo
from hgail.algos.episodes import EpisodeView
from hgail.core import random
from hgail.core.backend import Tensor
from hgail.core.batch import Batch, Iteration
from hgail.core.kernel import part, unseen
from hgail.core.normalizer import action_units
from hgail.core.phases import phase
from hgail.data.tree import Tree
from hgail.errors import RunError
from hgail.hierarchy.collecting import ended_episodes
from hgail.hierarchy.pretraining import Pretraining
from hgail.hierarchy.view import capacity, level_view, raw_view
from hgail.options.options import Options
from hgail.policies.stack import Stack
from hgail.rewards.handler import RewardHandler, Term
from hgail.rewards.source import Reward, RewardSource, pay

_RECOGNITION_ALONE = RewardHandler({"recognition": Term()})


@part
class Level:
    """An algo with its policy, and what pays it. It trains while `start_itr <= itr < end_itr`."""

    depth: int
    algo: Algo
    reward_handler: RewardHandler
    recognition_model: RewardSource | None = None
    start_itr: int = 0
    end_itr: int | None = None
    discount: float = 0.99
    pretraining: Pretraining | None = None
    writer: Any = unseen(default=None)  # A `tf.summary` writer.
    built_from: Options | None = unseen(default=None)

    @property
    def prefix(self) -> str:
        """What its columns in the log start with."""
        return f"level_{self.depth}/" if self.depth else ""

    def trains_at(self, itr: int) -> bool:
        is_paid = bool(self.reward_handler.terms or self.pretraining_at(itr))
        return is_paid and self.start_itr <= itr and not self.is_done_by(itr)

    def pretraining_at(self, itr: int) -> Pretraining | None:
        lasts = self.pretraining and self.recognition_model and itr < self.pretraining.end_itr
        return self.pretraining if lasts else None

    def is_done_by(self, itr: int) -> bool:
        return self.end_itr is not None and itr >= self.end_itr

    def init(self, rng: np.random.Generator, normalizer: Tree) -> Tree:
        policy, recognition = self.algo.policy, self.recognition_model
        units = action_units(policy.spec.action_space) if self.depth else normalizer["action"]
        return {
            "algo": self.algo.init(policy.init(rng, units), rng),
            "recognition": recognition.init(rng) if recognition else None,
        }

    def update(
        self,
        state: Tree,
        stack: Stack,
        batch: Batch,
        shared_rewards: Mapping[str, Reward],
        iteration: Iteration,
        progress: float,
        warming_up: bool,
        algo_states: Sequence[Tree] = (),
    ) -> tuple[Tree, dict[str, Tensor]]:
        """Work out this level's rewards, and let its algo learn from them."""
        rewards, recognition = dict(shared_rewards), state["recognition"]
        metrics: dict[str, Tensor] = {}
        if self.recognition_model:
            with phase("recognition"):
                recognition, rewards["recognition"], metrics = pay(
                    "recognition", self.recognition_model, recognition, batch, iteration
                )
        handler, discount, learn = self.reward_handler, float(self.discount), self.algo.update
        if early := self.pretraining_at(int(iteration.number)):
            handler, discount = _RECOGNITION_ALONE, early.discount(self.algo.policy)
            learn = partial(early.update, self.algo)
        moved = {"recognition": recognition}
        view: Any
        with phase("rewards"):
            mix = handler.mix(rewards, int(iteration.number))
            own = iteration._replace(key=random.make_key(*iteration.key))
            wishes = None if early else self.algo  # Pre-training has its own algo.
            if getattr(wishes, "wants_episodes", False):
                moved["under_way"], ended, means = ended_episodes(
                    state.get("under_way"), batch, mix
                )
                view = EpisodeView(ended, stack, self.depth, own.normalizer, algo_states, own.key)
            else:
                as_seen = raw_view if getattr(wishes, "replays", False) else level_view
                rows = capacity(self.depth, batch)
                view, means = as_seen(stack, self.depth, rows, batch, mix, discount, own)
        metrics |= self._checked(means)
        algo, learned = learn(
            state["algo"], view._replace(progress=progress, warming_up=warming_up)
        )
        return moved | {"algo": algo}, {**learned, **metrics}

    def _checked(self, means: Mapping[str, Tensor]) -> dict[str, float]:
        """The mean of each reward, for the log."""
        for name, mean in means.items():
            if not np.isfinite(float(mean)):
                raise RunError(f"The reward {name!r} of level {self.depth} is not finite.")
        return {f"reward/{name}": float(mean) for name, mean in means.items()}
