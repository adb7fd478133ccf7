"""A wrapper that changes the time limit of a compiled environment."""

from typing import Any

from hgail.core.backend import Tensor
from hgail.core.kernel import part
from hgail.data.spec import EnvSpec
from hgail.data.tree import Tree
from hgail.envs.protocol import CompiledEnv, Outcome


def with_spec(task: CompiledEnv, spec: EnvSpec) -> CompiledEnv:
    return task if task.spec == spec else WithHorizon(task, spec)


@part
class WithHorizon:
    task: CompiledEnv
    spec: EnvSpec

    def reset(self, key: Tensor, n: int) -> Tree:
        return self.task.reset(key, n)

    def observe(self, state: Tree) -> Tree:
        return self.task.observe(state)

    def step(self, state: Tree, action: Tree, key: Tensor) -> Outcome:
        return self.task.step(state, action, key)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "task":
            raise AttributeError(name)
        return getattr(self.task, name)
