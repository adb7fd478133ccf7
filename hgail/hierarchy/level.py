"""One level of a hierarchy."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from hgail.algos.algo import Algo, View, view_kind
from hgail.algos.episodes import EpisodeView
from hgail.core import random
from hgail.core.backend import Tensor
from hgail.core.batch import Batch, Iteration
from hgail.core.kernel import is_kernel, part, unseen
from hgail.core.normalizer import action_statistics
from hgail.core.phases import phase
from hgail.data.tree import Tree
from hgail.errors import RunError, with_metrics
from hgail.hierarchy.episode_view import ended_episodes
from hgail.hierarchy.pretraining import Pretraining
from hgail.hierarchy.rescoring import rescoring_for
from hgail.hierarchy.view import capacity, level_view, raw_view
from hgail.options.options import Options
from hgail.policies.stack import Stack
from hgail.rewards.handler import Mix, RewardHandler, Term
from hgail.rewards.source import Reward, RewardSource, Scorer, scorers_of, update_source

_RECOGNITION_ALONE = RewardHandler({"recognition": Term()})


@part
class Level:
    """One level of the hierarchy: its policy, its learning algorithm and its rewards.

    It trains while `start_itr <= itr < end_itr`.
    """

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

    @property
    def algo_name(self) -> str:
        return f"The algo {type(self.algo).__name__} of level {self.depth}"

    def trains_at(self, itr: int) -> bool:
        has_rewards = bool(self.reward_handler.terms or self.pretraining_at(itr))
        return has_rewards and self.start_itr <= itr and not self.is_done_by(itr)

    def pretraining_at(self, itr: int) -> Pretraining | None:
        lasts = self.pretraining and self.recognition_model and itr < self.pretraining.end_itr
        return self.pretraining if lasts else None

    def is_done_by(self, itr: int) -> bool:
        return self.end_itr is not None and itr >= self.end_itr

    def init(self, rng: np.random.Generator, normalizer: Tree) -> Tree:
        policy, recognition = self.algo.policy, self.recognition_model
        units = action_statistics(policy.spec.action_space) if self.depth else normalizer["action"]
        return {
            "algo": self._holding_policy(self.algo.init(policy.init(rng, units), rng)),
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
        shared_scorers: Mapping[str, Scorer] | None = None,
    ) -> tuple[Tree, dict[str, Tensor]]:
        """Compute this level's rewards, and let its algo learn from them."""
        rewards, recognition = dict(shared_rewards), state["recognition"]
        scorers = dict(shared_scorers or {})
        metrics: dict[str, Tensor] = {}
        if self.recognition_model:
            # The expert of a level that pre-trains is its self-distillation data, for its algo.
            shown = iteration._replace(expert=None) if self.pretraining else iteration
            with phase("recognition"):
                recognition, rewards["recognition"], metrics = update_source(
                    "recognition", self.recognition_model, recognition, batch, shown
                )
            scorers |= scorers_of("recognition", self.recognition_model, recognition, shown)
        itr, moved = int(iteration.number), {"recognition": recognition}
        early = self.pretraining_at(itr)
        own = iteration._replace(key=random.make_key(*iteration.key))
        view: Any
        with phase("rewards"):
            mix = (_RECOGNITION_ALONE if early else self.reward_handler).mix(rewards, itr)
            if not early and view_kind(self.algo) == "episodes":
                moved["under_way"], ended, means = ended_episodes(
                    state.get("under_way"), batch, mix
                )
                view = EpisodeView(ended, stack, self.depth, own.normalizer, algo_states, own.key)
            else:
                view, means = self._view(stack, batch, mix, own, early, scorers)
        metrics |= self._checked(means)
        learn = partial(early.update, self.algo) if early else self.algo.update
        returned = learn(state["algo"], view._replace(progress=progress, warming_up=warming_up))
        algo, learned = with_metrics(returned, self.algo_name, "state")
        return moved | {"algo": self._holding_policy(algo)}, {**learned, **metrics}

    def _view(
        self,
        stack: Stack,
        batch: Batch,
        mix: Mix,
        iteration: Iteration,
        early: Pretraining | None,
        scorers: Mapping[str, Scorer],
    ) -> tuple[View, dict[str, Tensor]]:
        """The batch as this level's algo takes it, or as its pre-training does."""
        discount = early.discount(self.algo.policy) if early else float(self.discount)
        rows = capacity(stack, self.depth, batch)
        if early or view_kind(self.algo) != "replay":
            return level_view(stack, self.depth, rows, batch, mix, discount, iteration)
        view, means = raw_view(stack, self.depth, rows, batch, mix, discount, iteration)
        if is_kernel(self.algo.update):  # It could not call a source.
            return view, means
        rescoring = rescoring_for(stack, self.depth, batch, mix, discount, scorers)
        return view._replace(rescoring=rescoring), means

    def _holding_policy(self, state: Tree) -> Tree:
        if not (isinstance(state, dict) and "policy" in state):
            raise RunError(
                f"{self.algo_name} must return a state that is a dict, with the policy's weights "
                'under "policy".'
            )
        return state

    def _checked(self, means: Mapping[str, Tensor]) -> dict[str, float]:
        """The mean of each reward, for the log."""
        for name, mean in means.items():
            if not np.isfinite(float(mean)):
                raise RunError(f"The reward {name!r} of level {self.depth} is not finite.")
        return {f"reward/{name}": float(mean) for name, mean in means.items()}
