"""An environment written as pure tensor functions, so that a whole rollout is one XLA program.

Any environment, compiled or not, may also have:

- `demonstrations()`, which stand in for `--expert_filepath`.
- `evaluation_kwargs`, the arguments under which a run is played, such as an unseen split. The
  user's own are merged over them. It may be a function of those.
- `evaluation_episodes`, the default of `hgail evaluate --n_traj`.
- `summarize(info)`, from each `info` entry's largest value in each episode, `[E]`, to the numbers
  that are reported. Without it they are the means.

A Gymnasium one may also have `info_metrics`, the names of the numbers in `info` to report.

A compiled one may also have:

- `at_iteration(itr)`, the environment for that iteration of training, for a curriculum.
- `past_steps(state)`, `[N]`, and `recall(state, ago)`, the observations `ago` `[N]` steps before
  an episode's start. They prime a recurrent policy.
- `render_fps`, the rate at which its films play, if that is not 20.
"""

from typing import NamedTuple, Protocol, runtime_checkable

from hgail.core.backend import Tensor
from hgail.data.spec import EnvSpec
from hgail.data.tree import Tree


class Outcome(NamedTuple):
    """What one step did, in each of N environments."""

    state: Tree
    reward: Tensor  # [N] float32
    terminated: Tensor  # [N] bool. The task ended, so nothing is bootstrapped.
    truncated: Tensor = None  # [N] bool. Cut short. The sampler adds `spec.horizon` itself.
    valid: Tensor = None  # [N] bool. False for a slot that held no agent during this step.
    info: dict[str, Tensor] | None = None  # Each [N], such as `is_success`.


@runtime_checkable
class CompiledEnv(Protocol):
    """N environments at once. Every array of a state has N rows."""

    @property
    def spec(self) -> EnvSpec: ...

    def reset(self, key: Tensor, n: int) -> Tree:
        """The first states of `n` episodes."""

    def observe(self, state: Tree) -> Tree:
        """Observations, in the types of `hgail.data.spaces`."""

    def step(self, state: Tree, action: Tree, key: Tensor) -> Outcome:
        """Apply actions, which lie inside the action space."""
