"""A sampler that compiles a whole rollout to one XLA program, for a `CompiledEnv`."""

import math
from typing import Any

import numpy as np
from gymnasium import Space

from hgail.core import random
from hgail.core.backend import Tensor, tf
from hgail.core.batch import Batch
from hgail.core.kernel import kernel, part
from hgail.core.program import to_numpy
from hgail.core.tensors import repeat, scan, where
from hgail.data.masks import choices_of
from hgail.data.spaces import map_space, varies_in_size
from hgail.data.tree import Tree, map_tree, take
from hgail.envs.compiled.horizon import with_spec
from hgail.envs.protocol import CompiledEnv, Outcome
from hgail.errors import InputError
from hgail.policies.stack import Act, ActOptions, Stack
from hgail.sampling.sampler import Result, as_batch, require_finite, require_legal_action


@part
class CompiledSampler:
    env: CompiledEnv
    env_name: str
    stack: Stack
    manner: ActOptions
    n: int
    length: int

    holds_all_state = True

    def start(self, seeds: np.random.SeedSequence) -> Tree:
        return {
            "env": self._reset(seeds.generate_state(2)),
            "steps": np.zeros(self.n, np.int32),
            "stack": self.stack.initial_state(self.n),
        }

    def sample(self, weights: Tree, state: Tree, key: Tensor) -> tuple[Tree, Batch]:
        state, batch = self._rollout(weights, state, key)
        require_finite(self.env_name, *to_numpy((batch.rewards, batch.next_observations)))
        if choices := choices_of(self.stack.spec):
            acted_on = take(*to_numpy((batch.observations, batch.valid)))
            require_legal_action(self.env_name, choices, acted_on)
        return state, batch

    def set_iteration(self, itr: int) -> None:
        if hasattr(self.env, "at_iteration"):
            self.env = with_spec(self.env.at_iteration(itr), self.env.spec)

    def close(self) -> None:
        """There is nothing to release."""

    @kernel
    def _reset(self, key: Tensor) -> Tree:
        return self.env.reset(key, self.n)

    @kernel
    def _rollout(self, weights: Tree, state: Tree, key: Tensor) -> tuple[Tree, Batch]:
        times = tf.range(self.length)
        keys = random.fold(key, 3 * times[:, None] + tf.range(3))
        state, (acts, results) = scan(lambda s, k: self._step(weights, s, k), state, keys)
        return state, as_batch(self.stack, weights, acts, results, key)

    def _step(self, weights: Tree, state: Tree, keys: Tensor) -> tuple[Tree, tuple[Act, Result]]:
        act_key, step_key, reset_key = tf.unstack(keys)
        steps, observations = state["steps"], self.env.observe(state["env"])
        self._check_observations(observations)
        starts = tf.equal(steps, 0)
        memories = self._burn_in(weights, state["env"], starts, act_key)
        act = self.stack.act(
            weights, self.manner, state["stack"], observations, starts, act_key, memories
        )
        outcome = self.env.step(state["env"], act.applied_actions, step_key)
        self._check_outcome(outcome)

        never, horizon = tf.zeros([self.n], tf.bool), self.env.spec.horizon
        terminated = never | outcome.terminated
        truncated = never if outcome.truncated is None else outcome.truncated
        truncated = truncated | (steps + 1 >= horizon) if horizon else truncated
        result = Result(
            observations,
            steps,
            tf.cast(outcome.reward, tf.float32),
            self.env.observe(outcome.state),
            terminated,
            truncated & ~terminated,
            ~never if outcome.valid is None else outcome.valid,
            outcome.info and map_tree(lambda x: tf.cast(x, tf.float32), outcome.info),
        )
        ended = terminated | truncated
        state = {
            "env": where(ended, self.env.reset(reset_key, self.n), outcome.state),
            "steps": tf.where(ended, 0, steps + 1),
            "stack": act.state,
        }
        return state, (act, result)

    def _burn_in(self, weights: Tree, state: Tree, starts: Tensor, key: Tensor) -> Tree:
        """Return the recurrent states after the recorded steps that precede new episodes, or None.

        `key` is that of the episode's first action, so that the burn-in samples the same style.
        """
        env: Any = self.env
        if not (hasattr(env, "recall") and any(p.memory_size for p in self.stack.policies)):
            return None
        lengths = tf.where(starts, env.past_steps(state), 0)
        longest = tf.reduce_max(lengths)

        def step(index: Tensor, before: Tree) -> Tree:
            ago = longest - index
            observations = env.recall(state, tf.minimum(ago, lengths))
            first = tf.equal(ago, lengths)
            after = self.stack.act(weights, self.manner, before, observations, first, key).state
            memories = where(ago <= lengths, after["memories"], initial["memories"])
            return after | {"memories": memories}

        initial = map_tree(tf.convert_to_tensor, self.stack.initial_state(self.n))
        return repeat(step, initial, longest)["memories"]

    def _check_observations(self, observations: Tree) -> None:
        """Validate the shapes. Like `_check_outcome`, this runs only during tracing."""

        def check(space: Space, value: Tensor) -> None:
            declared = (self.n, *(space.shape or ()))
            if tf.TensorShape(value.shape).num_elements() not in (None, math.prod(declared)):
                raise InputError(
                    f"The observe of {self.env_name} gave the shape {tuple(value.shape)}, but "
                    f"{self.n} observations of {space} have {declared}."
                )

        if not varies_in_size(space := self.env.spec.observation_space):
            map_space(check, space, observations)

    def _check_outcome(self, outcome: Outcome) -> None:
        if not isinstance(outcome, Outcome):
            raise InputError(
                f"The step of {self.env_name} returned a {type(outcome).__name__}, but must "
                "return hgail.Outcome(state, reward, terminated)."
            )
        flags = {"terminated": outcome.terminated, "truncated": outcome.truncated}
        each = {"reward": outcome.reward, "valid": outcome.valid, **flags}
        each |= {f"info[{name!r}]": value for name, value in (outcome.info or {}).items()}
        for name, value in each.items():
            shape = tf.TensorShape(None) if value is None else tf.convert_to_tensor(value).shape
            broadcasts = name in flags and shape.num_elements() == 1
            if not (broadcasts or shape.is_compatible_with([self.n])):
                raise InputError(
                    f"The step of {self.env_name} returned {name} of shape {shape}, but must "
                    f"return {(self.n,)}: one for each environment."
                )
