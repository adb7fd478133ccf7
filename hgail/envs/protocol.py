"""An environment written as pure tensor functions, so that a whole rollout is one XLA program.

Any environment, compiled or not, may also have:

- `demonstrations()`, which supplies the demonstrations if `--expert_filepath` is not given.
- `evaluation_kwargs`, the arguments for evaluation, such as a held-out split. The user's arguments
  override them. It may also be a function of the user's arguments.
- `evaluation_episodes`, the default of `hgail evaluate --n_traj`.
- `summarize(info)`, which maps the per-episode maxima `[E]` of the `info` entries to the reported
  metrics. By default their means are reported.

A Gymnasium one may also have `info_metrics`, the names of the numbers in `info` to report.

A compiled one may also have:

- `at_iteration(itr)`, the environment for that iteration of training, for a curriculum.
- `past_steps(state)`, `[N]`, and `recall(state, ago)`, the observations `ago` `[N]` steps before
  an episode's start. They are used for the burn-in of a recurrent policy.
- `render_fps`, the frame rate of its videos, if that is not 20.
"""

from typing import NamedTuple, Protocol, runtime_checkable

from hgail.core.backend import Tensor
from hgail.data.spec import EnvSpec
from hgail.data.tree import Tree


class Outcome(NamedTuple):
    """The result of one step in each of N environments."""

    state: Tree
    reward: Tensor  # [N] float32
    terminated: Tensor  # [N] bool. A terminal state was reached, so nothing is bootstrapped.
    truncated: Tensor = None  # [N] bool. The sampler itself truncates at `spec.horizon`.
    valid: Tensor = None  # [N] bool. False where an environment held no agent in this step.
    info: dict[str, Tensor] | None = None  # Each [N], such as `is_success`.


@runtime_checkable
class CompiledEnv(Protocol):
    """A batch of N environments. Every array of a state has N rows."""

    @property
    def spec(self) -> EnvSpec: ...

    def reset(self, key: Tensor, n: int) -> Tree:
        """Return the initial states of `n` episodes."""

    def observe(self, state: Tree) -> Tree:
        """Return observations `[N, ...]`, in the types of `hgail.data.spaces`."""

    def step(self, state: Tree, action: Tree, key: Tensor) -> Outcome:
        """Apply actions `[N, ...]`, which lie inside the action space."""
