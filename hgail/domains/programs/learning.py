"""Learning from answers alone, with MAPO (Liang et al., 2018), a sketch level, or REINFORCE."""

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
from hgail.domains.programs.episodes import as_sketches, as_tokens, rebuild_episodes
from hgail.domains.programs.networks import Sketches, prior
from hgail.domains.programs.observations import NUMBER, max_statements_of, require_programs
from hgail.domains.programs.search import search, sketches
from hgail.errors import InputError, require_number, require_whole
from hgail.policies.policy import Policy

Metrics = dict[str, Any]

_TINY = 1e-12  # The lower limit of settings that must be positive.


def memory_weights(log_p: np.ndarray, floor: float, power: float = 1.0) -> np.ndarray:
    """Divide the weight max(π(B), floor) among a question's buffer B in proportion to π^power."""
    shares = np.exp(power * (log_p - log_p.max()))
    return np.clip(np.exp(log_p).sum(), floor, 1.0) * shares / shares.sum()


@part
class _PolicyGradient:
    """A policy gradient on whole episodes, using Adam with a learning rate that decays to 0."""

    env: Any = unseen()
    policy: Policy
    learning_rate: float = 0.01

    view = "episodes"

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
class Reinforce(_PolicyGradient):
    """REINFORCE, with one gradient step per batch and the batch's mean return as the baseline."""

    def update(self, state: Tree, view: EpisodeView) -> tuple[Tree, Metrics]:
        returns = view.episodes.returns
        advantages = returns - returns.sum() / max(1, len(returns))
        state, loss = self._step(state, view, view.episodes, advantages)
        return state, {"Loss": loss}


@part
class _WeightedLikelihood(_PolicyGradient):
    """Takes `steps` gradient steps of `rows` decisions each, sampling programs by weight."""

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
class MAPO(_WeightedLikelihood):
    """Memory Augmented Policy Optimization, which stores each question's correct programs.

    A question's buffer keeps the `capacity` most probable. They are weighted by their probability,
    with a total of at least `floor`. The remaining weight goes to the sampled program, if it is
    correct and new. If it is wrong, `n_sketches` sketches are searched, which are sampled from the
    level above if there is one.

    A `first_power` below 1 flattens the weights early in training (Guu et al., 2017), so that
    spurious programs do not crowd out the true one. The power reaches 1 halfway through the run.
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
            raise InputError("MAPO needs --memory_size 0, and Sketches or no level above it.")

    def init(self, policy_weights: Tree, rng: np.random.Generator) -> dict[str, Tree]:
        return super().init(policy_weights, rng) | {"replay": Memory(), "sketches": Episodes()}

    def update(self, state: Tree, view: EpisodeView) -> tuple[Tree, Metrics]:
        sampled, replay = view.episodes, SuccessReplay(capacity=self.capacity)
        if not len(sampled.lengths):
            return state, {}
        seen = sampled.steps["observations"]
        numbers = seen[NUMBER][sampled.firsts, 0].astype(int)
        memory = replay.add(state["replay"], *self._explore(view, numbers))
        sampled_tokens = sampled._replace(steps={"actions": sampled.steps["actions"]})
        new = np.flatnonzero(sampled.successes & ~replay.holds(memory, sampled_tokens, numbers))
        in_batch = np.flatnonzero(np.isin(memory.groups, numbers))

        metrics: Metrics = {}
        if len(in_batch) or len(new):
            owners = np.r_[memory.groups[in_batch], numbers[new]]
            programs = memory.episodes.take(in_batch).join(sampled_tokens.take(new))
            drafts, episodes = rebuild_episodes(self.env.hook("start"), owners, programs, seen)
            log_p = log_probs(view, state["policy"], episodes)
            weights = self.weights(log_p[: len(in_batch)], owners, view.progress)
            state, metrics = self._learn(state, view, episodes, weights)
            shares = weights / np.bincount(owners, weights)[owners]
            state = state | {"sketches": as_sketches(drafts, episodes, shares)}
            # A full buffer evicts its least probable program, but never one not yet scored.
            priorities = memory.episodes.returns.copy()
            priorities[in_batch] = log_p[: len(in_batch)]
            memory = memory._replace(episodes=memory.episodes._replace(returns=priorities))

        memory = replay.add(memory, sampled_tokens.take(new), numbers[new])
        metrics["replay/episodes"] = len(memory.groups)
        metrics["replay/groups"] = len(np.unique(memory.groups))
        return state | {"replay": memory}, metrics

    def weights(self, log_p: np.ndarray, owners: np.ndarray, progress: float) -> np.ndarray:
        """Weight the stored programs, then the new ones. `owners` has the question of each."""
        stored, new = np.split(owners, [len(log_p)])
        weights = np.zeros(len(stored))
        power = float(np.interp(progress, [0, 0.5], [self.first_power, 1]))
        for question in np.unique(stored):
            own = stored == question
            weights[own] = memory_weights(log_p[own], self.floor, power)
        left = [(1 - weights[stored == n].sum()) / np.sum(new == n) for n in new]
        return np.r_[weights, np.maximum(left, 0)]

    def _explore(self, view: EpisodeView, numbers: np.ndarray) -> tuple[Episodes, np.ndarray]:
        """Search the questions answered wrongly, and return correct programs with their numbers."""
        guide, start = self.policy.latent_sampler, self.env.hook("start")
        most = max_statements_of(self.policy.spec.observation_space)
        logits = np.broadcast_to(prior(most), (len(numbers), len(sketches(most))))
        if guide:
            batch, _ = decisions_in(view.episodes, view.stack, 1)
            logits = guide.logits(view.states[1]["policy"], view.stack, view.normalizer, batch)
            logits = to_numpy(logits)
        rng, found, owners = np.random.default_rng([*view.key, 0]), [], []
        for index in np.flatnonzero(~view.episodes.successes):
            # Sorting with Gumbel noise samples without replacement.
            drawn = np.argsort(-logits[index] - rng.gumbel(size=logits.shape[1]))
            order = [sketches(most)[i] for i in drawn[: self.n_sketches]]
            correct = search(start(numbers[index]), order, self.max_hypotheses, self.max_seconds)
            for draft in itertools.islice(correct, self.capacity // 2):
                found.append(draft.tokens)
                owners.append(numbers[index])
        return as_tokens(found), np.array(owners, int)


@part
class SketchLearning(_WeightedLikelihood):
    """Trains `Sketches` on the sketches of MAPO's latest programs, with the same weights."""

    steps: int = 4
    rows: int = 64

    def update(self, state: Tree, view: EpisodeView) -> tuple[Tree, Metrics]:
        if view.depth != 1 or "sketches" not in view.states[0]:
            raise InputError("SketchLearning is for level 1, and needs MAPO as level 0's --algo.")
        examples = view.states[0]["sketches"]
        return self._learn(state, view, examples, examples.returns)
