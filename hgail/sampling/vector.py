"""Rollouts in Gymnasium environments, with one compiled call for each step."""

from dataclasses import dataclass

import numpy as np

from hgail.core.backend import Tensor
from hgail.core.batch import Batch
from hgail.core.kernel import bind
from hgail.core.program import to_numpy, to_tensors
from hgail.data.masks import choices_of
from hgail.data.spaces import varies_in_size
from hgail.data.tree import Tree, named_leaves, stack
from hgail.envs.vector import VectorEnv
from hgail.errors import RunError
from hgail.policies.stack import Manner, Stack
from hgail.sampling.sampler import Result, as_batch, require_finite, require_legal_action

MOST_BATCH_ITEMS = 2**24


@dataclass
class VectorSampler:
    envs: VectorEnv
    env_name: str
    stack: Stack
    manner: Manner
    n: int
    length: int
    trains: bool  # Then networks will take a whole batch at once, and not only a step.

    holds_all_state = False

    def start(self, seeds: np.random.SeedSequence) -> Tree:
        observations = self.envs.reset((seeds.generate_state(self.n) >> 1).tolist())
        require_finite(self.env_name, np.zeros(0), observations)
        return {
            "observations": observations,
            "steps": np.zeros(self.n, np.int32),
            "stack": self.stack.initial_state(self.n),
        }

    def sample(self, weights: Tree, state: Tree, key: Tensor) -> tuple[Tree, Batch]:
        act_on = bind(Stack.act, self.stack, weights, self.manner)
        keys = np.random.SeedSequence(key.tolist()).generate_state(2 * self.length).reshape(-1, 2)
        observations, steps, memory = state["observations"], state["steps"], state["stack"]
        everywhere = np.ones(self.n, bool)
        acts, results = [], []
        choices = choices_of(self.stack.spec)
        may_outgrow = self.trains and varies_in_size(self.stack.spec.observation_space)
        for step_key in keys:
            if may_outgrow:
                self._require_room(observations)
            if choices:
                require_legal_action(self.env_name, choices, observations)
            act = act_on(memory, observations, steps == 0, step_key)
            moved = self.envs.step(to_numpy(act.applied_actions))
            acts.append(act)
            results.append(
                Result(
                    observations,
                    steps,
                    moved.rewards,
                    moved.next_observations,
                    moved.terminated,
                    moved.truncated & ~moved.terminated,
                    everywhere,
                    moved.info,
                )
            )
            # At once, since the environment would next be sent actions of NaN, and blame those.
            require_finite(self.env_name, moved.rewards, moved.observations)
            observations, memory = moved.observations, act.state
            steps = (steps + 1) * ~(moved.terminated | moved.truncated)
        joined = stack(results)
        require_finite(self.env_name, joined.rewards, joined.next_observations)
        acted = to_tensors(stack(to_numpy(acts)))
        batch = as_batch(self.stack, weights, acted, to_tensors(joined), key)
        return {"observations": observations, "steps": steps, "stack": memory}, batch

    def set_iteration(self, itr: int) -> None:
        """Only compiled environments have a curriculum."""

    def _require_room(self, observations: Tree) -> None:
        """Sizes that vary are known only now. Each place, real or padding, gets an embedding."""
        arrays = named_leaves(observations).items()
        places = sum(array[0].size for name, array in arrays if name.endswith("present"))
        if places * self.n * self.length > MOST_BATCH_ITEMS:
            raise RunError(
                f"The observations of {self.env_name} are padded to {places:,} items each, and a "
                f"batch holds at most {MOST_BATCH_ITEMS:,}. Give a --batch_size of at most "
                f"{MOST_BATCH_ITEMS // places:,}, or make the observations shorter."
            )

    def close(self) -> None:
        self.envs.close()
