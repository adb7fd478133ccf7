"""Deep Q-learning (Mnih et al., 2015), with a value for each choice in an action."""

import math
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from hgail.algos.algo import View
from hgail.algos.replay_buffer import bytes_in_a_row, draw, recall, size_of
from hgail.algos.transitions import store, transitions
from hgail.core.adam import init_adam, minimize
from hgail.core.backend import Tensor, tf
from hgail.core.distributions import Distribution
from hgail.core.kernel import kernel, part, unseen
from hgail.core.normalizer import normalize
from hgail.core.phases import phase
from hgail.core.program import to_numpy
from hgail.core.tensors import as_rows, as_vectors, gather, scan
from hgail.data.choices import Subset
from hgail.data.spaces import map_space, zeros
from hgail.data.tree import Tree, leaves, map_tree
from hgail.errors import InputError
from hgail.options.part_settings import DQNSettings
from hgail.policies.context import Context
from hgail.policies.greedy import GREEDY, is_legal, without_epsilon
from hgail.policies.policy import Policy

_MOST_BYTES = 2**32  # Of a replay buffer.
_BYTES_AT_ONCE = 2**26  # Of the minibatches that one kernel is handed.
_WINDOW = 8  # Consecutive rows, along which a recurrent policy is unrolled.
_UNTRAINED = {"epsilon": np.float32(1), "mean": np.float32(0), "std": np.float32(0)}


@part
class DQN(DQNSettings):
    """Fits Q(s, a) to R + γⁿ max Q'(s', ·) by the Huber loss, on rows from a replay buffer.

    R is the n-step return for n = `lookahead`, and the target network Q' is the network at the
    iteration's start. The policy's logits are the values, standardised by the targets' mean and
    their largest standard deviation so far, so the scale of rewards needs no tuning.

    Over the level's iterations the learning rate falls to 0,
    and over the first `exploration` of them the chance of a random action falls to `epsilon`.
    """

    env: Any = unseen()
    policy: Policy

    view = "replay"
    acts_greedily = True

    def __post_init__(self) -> None:
        map_space(_require_choices, self.policy.spec.action_space)
        above = self.policy.latent_sampler
        if above and above.constrains_actions and not above.explores_only:
            raise InputError(
                "DQN replays raw observations, from which a guide's mask can't be told. Set the "
                "guide's explores_only, or give level 0 --algo trpo."
            )
        most = _MOST_BYTES // (2 * bytes_in_a_row(zeros(self.policy.spec.observation_space, 1)))
        if (self.replay_size or 0) > most:
            raise InputError(
                f"--dqn_replay is {self.replay_size:,}, but with these observations it can be at "
                f"most {most:,}, which takes {_MOST_BYTES >> 30} GiB."
            )

    def init(self, policy_weights: Tree, rng: np.random.Generator) -> dict[str, Tree]:
        return {"policy": policy_weights, "adam": init_adam(policy_weights), "replay": []}

    def update(self, state: Tree, view: View) -> tuple[Tree, dict[str, Tensor]]:
        with phase("replay"):
            rows = transitions(view, self.lookahead)
            if not size_of([rows]):
                return state, {}
            state = store(state, rows, view.rescoring, self.lookahead, self.replay_size)
        replay, row_bytes = state["replay"], bytes_in_a_row(rows)
        if view.warming_up:
            return state, {"ReplayRows": size_of(replay)}

        weights = frozen = {GREEDY: _UNTRAINED} | state["policy"]
        adam, rate = state["adam"], float(self.learning_rate * (1 - view.progress))
        rounds = min(self.steps, 1 + self.steps * self.batch_size * row_bytes // _BYTES_AT_ONCE)
        with phase("dqn"):
            for numbers in np.array_split(self._windows(replay, view.key), rounds):
                drawn = recall(replay, numbers)
                weights, adam, metrics = self.fit(
                    weights, adam, frozen, view.normalizer, drawn, rate
                )
        # It never rises, so a run that is extended or fine-tuned does not act at random again.
        falling = min(1 - view.progress / self.exploration, float(frozen[GREEDY]["epsilon"]))
        epsilon = np.float32(max(self.epsilon, falling))
        weights[GREEDY]["epsilon"] = epsilon
        metrics |= {"Epsilon": epsilon, "ReplayRows": size_of(replay)}
        return state | {"policy": weights, "adam": adam}, metrics

    @kernel
    def fit(
        self, weights: Tree, adam: Tree, frozen: Tree, normalizer: Tree, drawn: Tree, rate: Tensor
    ) -> tuple[Tree, Tree, dict[str, Tensor]]:
        """An Adam step for each minibatch in `drawn`, whose arrays are `[steps, L, B, ...]`."""
        _, targets = scan(lambda _, rows: ((), self.targets(frozen, normalizer, rows)), (), drawn)
        mean = tf.reduce_mean(targets)
        std = tf.maximum(tf.math.reduce_std(targets), weights[GREEDY]["std"])
        # Targets that are all equal differ by rounding, which must not be magnified.
        standard = (targets - mean) / (std + 1e-3 * tf.abs(mean) + 1e-12)

        def loss(network: Tree, index: Tensor) -> Tensor:
            rows, wanted = gather((drawn, standard), index)
            # Where a window runs into another episode, the memory is taken up as it was recorded.
            starts = ~tf.concat([rows["continues"][:1], rows["continues"][:-1]], 0)
            context = self._seen(normalizer, rows["context"])._replace(starts=starts)
            values = value_of(self.policy.replay(network, context), as_rows(rows["actions"]))
            return tf.reduce_mean(huber(values - wanted))

        network, adam, value = minimize(
            loss, without_epsilon(weights), adam, targets.shape[0], rate
        )
        finite = tf.math.is_finite(value)
        units = {"mean": mean, "std": std}
        units = {name: tf.where(finite, x, weights[GREEDY][name]) for name, x in units.items()}
        metrics = {"Loss": value, "MeanTarget": mean, "NotFinite": ~finite}
        return network | {GREEDY: weights[GREEDY] | units}, adam, metrics

    def targets(self, frozen: Tree, normalizer: Tree, rows: Tree) -> Tensor:
        """[L × B], in the units of the rewards."""
        rows = as_rows(rows)
        following = map_tree(lambda x: x[None], self._seen(normalizer, rows["next_context"]))
        best, can_act = best_value(self.policy.replay(frozen, following))
        future = tf.where(can_act, frozen[GREEDY]["mean"] + frozen[GREEDY]["std"] * best, 0.0)
        return rows["rewards"] + rows["discounts"] * future

    def _windows(self, replay: Tree, key: Tensor) -> np.ndarray:
        """Row numbers `[steps, L, B]`: B windows of L rows, each of which ends in a drawn row."""
        length = _WINDOW if self.policy.memory_size else 1
        shape = self.steps, math.ceil(self.batch_size / length)
        last = draw(replay, np.random.default_rng(to_numpy(key)), shape, self.rewarded_share)
        return last[:, None] + np.arange(1 - length, 1)[:, None]

    def _seen(self, normalizer: Tree, stored: dict[str, Tree]) -> Context:
        space, context = self.policy.spec.observation_space, Context(**stored)
        seen = normalize(space, normalizer["observation"], context.observations)
        return context._replace(observations=seen)


def value_of(values: Distribution, actions: Tree) -> Tensor:
    """[B]: Q(s, a) = mean_i Q_i(s, a_i), over the choices i that an action is made of."""
    pairs = zip(leaves(values), leaves(actions), strict=True)
    chosen = [tf.reduce_sum(q * tf.one_hot(a, q.shape[-1]), -1) for q, a in pairs]
    return tf.reduce_mean(_side_by_side(chosen), 1)


def best_value(values: Distribution) -> tuple[Tensor, Tensor]:
    """[B] each: max_a Q(s, a) over the legal actions, and whether there is one."""
    best = _side_by_side([tf.reduce_max(q, -1) for q in leaves(values)])
    return tf.reduce_mean(best, 1), tf.reduce_all(is_legal(best), 1)


def huber(error: Tensor) -> Tensor:
    """e² / 2 within ±1, and |e| - 1/2 beyond."""
    inner = tf.minimum(tf.abs(error), 1.0)
    return inner * (tf.abs(error) - inner / 2)


def _side_by_side(arrays: list[Tensor]) -> Tensor:
    return tf.concat(list(map(as_vectors, arrays)), 1)


def _require_choices(space: Space) -> None:
    if isinstance(space, spaces.Box | Subset):
        kind = "continuous" if isinstance(space, spaces.Box) else "sets"
        raise InputError(
            f"DQN takes the best of a few actions, but those of {space} are {kind}. Give their "
            "level --algo trpo. A level above it can still use DQN, if its latent is categorical."
        )
