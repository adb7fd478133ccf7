"""A sampler for Gymnasium environments, which makes one compiled call per step."""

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
from hgail.policies.stack import ActOptions, Stack
from hgail.sampling.sampler import Result, as_batch, require_finite, require_legal_action

_MAX_BATCH_ITEMS = 2**24


@dataclass
class VectorSampler:
    envs: VectorEnv
    env_name: str
    stack: Stack
    manner: ActOptions
    n: int
    length: int
    trains: bool  # In training, networks process a whole batch at once, which limits its size.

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
        observations, steps, stack_state = state["observations"], state["steps"], state["stack"]
        all_valid = np.ones(self.n, bool)
        acts, results = [], []
        choices = choices_of(self.stack.spec)
        check_size = self.trains and varies_in_size(self.stack.spec.observation_space)
        for step_key in keys:
            if check_size:
                self._check_batch_size(observations)
            if choices:
                require_legal_action(self.env_name, choices, observations)
            act = act_on(stack_state, observations, steps == 0, step_key)
            stepped = self.envs.step(to_numpy(act.applied_actions))
            acts.append(act)
            ends = stepped.terminated, stepped.truncated & ~stepped.terminated
            transition = observations, steps, stepped.rewards, stepped.next_observations
            results.append(Result(*transition, *ends, all_valid, stepped.info))
            # Check at once, or the next actions would be NaN and would hide the cause.
            require_finite(self.env_name, stepped.rewards, stepped.observations)
            observations, stack_state = stepped.observations, act.state
            steps = (steps + 1) * ~(stepped.terminated | stepped.truncated)
        joined = stack(results)
        require_finite(self.env_name, joined.rewards, joined.next_observations)
        acted = to_tensors(stack(to_numpy(acts)))
        batch = as_batch(self.stack, weights, acted, to_tensors(joined), key)
        return {"observations": observations, "steps": steps, "stack": stack_state}, batch

    def set_iteration(self, itr: int) -> None:
        """Only compiled environments have a curriculum."""

    def _check_batch_size(self, observations: Tree) -> None:
        """Refuse a batch with too many items to embed. Padding counts, and is known only now."""
        arrays = named_leaves(observations).items()
        n_items = sum(array[0].size for name, array in arrays if name.endswith("present"))
        if n_items * self.n * self.length > _MAX_BATCH_ITEMS:
            raise RunError(
                f"The observations of {self.env_name} are padded to {n_items:,} items each, and a "
                f"batch holds at most {_MAX_BATCH_ITEMS:,}. Give a --batch_size of at most "
                f"{_MAX_BATCH_ITEMS // n_items:,}, or make the observations shorter."
            )

    def close(self) -> None:
        self.envs.close()
