"""Learning from answers alone: MAPO (Liang et al., 2018), its sketch level, and plain REINFORCE."""

import itertools
from typing import Any

import numpy as np

from hgail.algos.episodes import Episodes, EpisodeView
from hgail.algos.likelihood import ascend, decisions_in, log_probs
from hgail.algos.successes import Memory, SuccessReplay
from hgail.core.adam import init_adam
from hgail.core.kernel import part, unseen
from hgail.core.program import to_numpy
from hgail.data.tree import Tree
from hgail.domains.programs.episodes import as_sketches, as_tokens, replayed
from hgail.domains.programs.networks import Sketches, prior
from hgail.domains.programs.observations import NUMBER, max_statements_of, require_programs
from hgail.domains.programs.search import search, sketches
from hgail.errors import InputError, require_number, require_whole
from hgail.policies.policy import Policy

Metrics = dict[str, Any]

_TINY = 1e-12  # The least of a setting that must be above 0.


def memory_weights(log_p: np.ndarray, floor: float, power: float = 1.0) -> np.ndarray:
    """For one question's remembered programs: max(π(B), floor), shared in proportion to π^power."""
    shares = np.exp(power * (log_p - log_p.max()))
    return np.clip(np.exp(log_p).sum(), floor, 1.0) * shares / shares.sum()


@part
class _Ascending:
    """Learns from whole episodes by Adam, at a rate that falls to 0."""

    env: Any = unseen()
    policy: Policy
    learning_rate: float = 0.01

    wants_episodes = True

    def __post_init__(self) -> None:
        require_number("learning_rate", self.learning_rate, _TINY, 10)

    def init(self, policy_weights: Tree, rng: np.random.Generator) -> dict[str, Tree]:
        return {"policy": policy_weights, "adam": init_adam(policy_weights)}

    def _step(
        self, state: Tree, view: EpisodeView, episodes: Episodes, weights: np.ndarray
    ) -> tuple[Tree, float]:
        if view.warming_up or not len(weights):
            return state, np.nan
        rate = self.learning_rate * (1 - view.progress)
        state, loss = ascend(view, state, episodes, weights / len(weights), rate)
        return state, float(loss)


@part
class Reinforce(_Ascending):
    """One step on each batch, with its mean reward as the baseline. No memory, and no search."""

    def update(self, state: Tree, view: EpisodeView) -> tuple[Tree, Metrics]:
        returns = view.episodes.returns
        advantages = returns - returns.sum() / max(1, len(returns))
        state, loss = self._step(state, view, view.episodes, advantages)
        return state, {"Loss": loss}


@part
class _Weighing(_Ascending):
    """Takes `steps` steps on `rows` decisions each, from programs drawn by their weights."""

    steps: int = 16
    rows: int = 128

    def __post_init__(self) -> None:
        super().__post_init__()
        require_whole("steps", self.steps, 1, 10_000)
        require_whole("rows", self.rows, 64, 10_000)

    def _learn(
        self, state: Tree, view: EpisodeView, episodes: Episodes, weights: np.ndarray
    ) -> tuple[Tree, Metrics]:
        if not len(weights):
            return state, {"Loss": np.nan}
        rng, losses = np.random.default_rng([*view.key, 1]), []
        for drawn in rng.choice(len(weights), (self.steps, self.rows), p=weights / weights.sum()):
            drawn = drawn[np.cumsum(episodes.lengths[drawn]) <= self.rows]
            state, loss = self._step(state, view, episodes.take(drawn), np.ones(len(drawn)))
            losses.append(loss)
        return state, {"Loss": np.mean(losses)}


@part
class MAPO(_Weighing):
    """Remembers the programs that gave each question's answer, the likeliest `capacity` of them.

    They are weighted by their probability, with at least `floor` for them all. The rest of the
    weight goes to the sampled program, if it is right and new. Where the sampled one is wrong,
    the programs of `n_sketches` sketches are searched. Those are drawn from the level above, if
    there is one.

    With a `first_power` below 1 their shares are more even at first (Guu et al., 2017), so that a
    program that is often right by luck does not crowd out the one that always is. The power
    reaches 1 halfway through the run.
    """

    floor: float = 0.1
    first_power: float = 1.0
    capacity: int = 16
    n_sketches: int = 60
    max_hypotheses: int = 1000
    max_seconds: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        require_number("floor", self.floor, _TINY, 1)
        require_number("first_power", self.first_power, _TINY, 1)
        require_number("max_seconds", self.max_seconds, _TINY, 3600)
        require_whole("capacity", self.capacity, 2, 1000)
        require_whole("n_sketches", self.n_sketches, 0, 1_000_000)
        require_whole("max_hypotheses", self.max_hypotheses, 1, 1_000_000_000)
        require_programs(self.policy.spec.observation_space)
        above = self.policy.latent_sampler
        if self.policy.memory_size or not (above is None or isinstance(above, Sketches)):
            raise InputError("MAPO needs --memory_size 0, and above it Sketches or no level.")

    def init(self, policy_weights: Tree, rng: np.random.Generator) -> dict[str, Tree]:
        return super().init(policy_weights, rng) | {"replay": Memory(), "sketches": Episodes()}

    def update(self, state: Tree, view: EpisodeView) -> tuple[Tree, Metrics]:
        sampled, replay = view.episodes, SuccessReplay(capacity=self.capacity)
        if not len(sampled.lengths):
            return state, {}
        seen = sampled.steps["observations"]
        numbers = seen[NUMBER][sampled.firsts, 0].astype(int)
        memory = replay.add(state["replay"], *self._explore(view, numbers))
        written = sampled._replace(steps={"actions": sampled.steps["actions"]})
        new = np.flatnonzero(sampled.successes & ~replay.holds(memory, written, numbers))
        held = np.flatnonzero(np.isin(memory.groups, numbers))

        metrics: Metrics = {}
        if len(held) or len(new):
            owners = np.r_[memory.groups[held], numbers[new]]
            programs = memory.episodes.take(held).join(written.take(new))
            drafts, episodes = replayed(self.env.hook("start"), owners, programs, seen)
            log_p = log_probs(view, state["policy"], episodes)
            weights = self.weights(log_p[: len(held)], owners, view.progress)
            state, metrics = self._learn(state, view, episodes, weights)
            shares = weights / np.bincount(owners, weights)[owners]
            state = state | {"sketches": as_sketches(drafts, episodes, shares)}
            # A full group drops its least probable, and never one that has yet to be scored.
            priorities = memory.episodes.returns.copy()
            priorities[held] = log_p[: len(held)]
            memory = memory._replace(episodes=memory.episodes._replace(returns=priorities))

        memory = replay.add(memory, written.take(new), numbers[new])
        metrics["replay/episodes"] = len(memory.groups)
        metrics["replay/groups"] = len(np.unique(memory.groups))
        return state | {"replay": memory}, metrics

    def weights(self, log_p: np.ndarray, owners: np.ndarray, progress: float) -> np.ndarray:
        """`owners` are the questions of the remembered programs, and then of the new ones."""
        remembered, new = np.split(owners, [len(log_p)])
        weights = np.zeros(len(remembered))
        power = float(np.interp(progress, [0, 0.5], [self.first_power, 1]))
        for question in np.unique(remembered):
            own = remembered == question
            weights[own] = memory_weights(log_p[own], self.floor, power)
        left = [(1 - weights[remembered == n].sum()) / np.sum(new == n) for n in new]
        return np.r_[weights, np.maximum(left, 0)]

    def _explore(self, view: EpisodeView, numbers: np.ndarray) -> tuple[Episodes, np.ndarray]:
        """Right programs for the questions that were answered wrongly, with their numbers."""
        guide, start = self.policy.latent_sampler, self.env.hook("start")
        most = max_statements_of(self.policy.spec.observation_space)
        logits = np.broadcast_to(prior(most), (len(numbers), len(sketches(most))))
        if guide:
            batch, _ = decisions_in(view.episodes, view.stack, 1)
            logits = guide.logits(view.states[1]["policy"], view.stack, view.normalizer, batch)
            logits = to_numpy(logits)
        rng, found, owners = np.random.default_rng([*view.key, 0]), [], []
        for index in np.flatnonzero(~view.episodes.successes):
            # Sorting under Gumbel noise draws without replacement.
            drawn = np.argsort(-logits[index] - rng.gumbel(size=logits.shape[1]))
            order = [sketches(most)[i] for i in drawn[: self.n_sketches]]
            right = search(start(numbers[index]), order, self.max_hypotheses, self.max_seconds)
            for draft in itertools.islice(right, self.capacity // 2):
                found.append(draft.tokens)
                owners.append(numbers[index])
        return as_tokens(found), np.array(owners, int)


@part
class SketchLearning(_Weighing):
    """Fits `Sketches` to the sketches of the programs that MAPO last weighed, in their shares."""

    steps: int = 4
    rows: int = 64

    def update(self, state: Tree, view: EpisodeView) -> tuple[Tree, Metrics]:
        if view.depth != 1 or "sketches" not in view.states[0]:
            raise InputError("SketchLearning is for level 1, and needs MAPO as level 0's --algo.")
        lesson = view.states[0]["sketches"]
        return self._learn(state, view, lesson, lesson.returns)
