"""`hgail/MILP-v0`: the agent chooses the neighbourhoods of a large-neighbourhood search."""

import copy
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from hgail.data.choices import Subset
from hgail.data.demonstrations import Demonstrations
from hgail.data.masks import MASK
from hgail.data.padding import MOST_ITEMS, padded
from hgail.domains.milp import graph
from hgail.domains.milp.instances import SPLITS, Files, SetCovers
from hgail.domains.milp.model_files import model_files
from hgail.domains.milp.neighbourhoods import HEURISTICS, KINDS, choose_by, neighbourhoods
from hgail.domains.milp.program import primal_gap
from hgail.domains.milp.search import Search
from hgail.errors import InputError, import_extra, require_among, require_number, require_whole

_UNLIMITED = 2**40  # The default number of instances.
_MAX_FREED = 2000
_DEMONSTRATED_STEPS = 1000
_DEMONSTRATED_ITEMS = 2**22  # The limit on nodes and edges over all demonstrated steps.


class MILP(gymnasium.Env):
    """Each step frees `k` integer variables for HiGHS to optimise. The reward is minus the gap.

    docs/domains/milp.md describes the arguments.
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 2, "render_tells_episode": True}  # noqa: RUF012
    evaluation_kwargs = {"split": "test", "n_instances": None, "pay_progress": False}  # noqa: RUF012
    evaluation_episodes = 100
    info_metrics = ("primal_gap", "start_gap", "objective")

    def __init__(
        self,
        data: str | None = None,
        k: int = 20,
        moves: int = 10,
        rows: int = 100,
        columns: int = 200,
        density: float = 0.05,
        split: str = "train",
        n_instances: int | None = None,
        pay_progress: bool = False,
        kinds: bool = False,
        teacher: str = "lp_sampled",
        follow: str | None = None,
        move_seconds: float = 10.0,
        optimum_seconds: float = 60.0,
        render_mode: str | None = None,
    ) -> None:
        import_extra("highspy", "milp", "hgail/MILP-v0")
        require_whole("k", k, 1, _MAX_FREED)
        require_whole("moves", moves, 1, 100_000)
        require_among("teacher", teacher, HEURISTICS)
        require_among("follow", follow, (None, *HEURISTICS))
        require_number("move_seconds", move_seconds, 0.001, 1e6)
        require_number("optimum_seconds", optimum_seconds, 0, 1e6)
        self.k, self.moves, self.render_mode = k, moves, render_mode
        self._teacher, self._follow, self._seconds = teacher, follow, move_seconds
        self._rewards_progress = pay_progress
        self._source = (
            _set_covers(rows, columns, density, split, n_instances, optimum_seconds)
            if data is None
            else Files(model_files(data), optimum_seconds)
        )
        self.action_space = Subset(MOST_ITEMS, k, over="graph")
        entries = {
            "graph": graph.SPACE,
            "progress": spaces.Box(0, 1, (4,)),
            MASK: spaces.Sequence(spaces.Discrete(2), stack=True),
        }
        if kinds:
            entries["kinds"] = spaces.Sequence(spaces.MultiBinary(len(KINDS)), stack=True)
        self._shows_kinds, self.observation_space = kinds, spaces.Dict(entries)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        """The seed determines the instances and initial solutions, regardless of the actions."""
        super().reset(seed=seed)
        program, relaxation, start, self.optimum = self._source.draw(self.np_random)
        self._rng = np.random.default_rng(self.np_random.integers(2**63))
        self.search = Search(program, relaxation, start)
        self._graph_builder, self._costs = graph.GraphBuilder(self.search), [self.search.cost]
        return self._observe(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Free the chosen variables and solve for them. Masked indices are ignored."""
        search, program = self.search, self.search.program
        action = self.suggestion(self._follow) if self._follow else np.ravel(action)[: self.k]
        freed = np.zeros(len(search.solution), bool)
        freed[action[(action >= 0) & (action < len(freed))]] = True
        search.move(freed & program.choosable, self._seconds)
        self._costs.append(search.cost)
        before, gap = (primal_gap(cost, self.optimum) for cost in self._costs[-2:])
        reward = before**0.5 - gap**0.5 if self._rewards_progress else -gap
        terminated, info = len(self._costs) > self.moves or search.bound_gap == 0, {}
        if terminated:
            info = {
                "primal_gap": gap,
                "start_gap": primal_gap(self._costs[0], self.optimum),
                "objective": program.sign * search.cost,
                "solution": search.solution.copy(),
            }
        return self._observe(), reward, terminated, False, info

    def suggestion(self, heuristic: str) -> np.ndarray:
        """Return the action that a heuristic would take in the current state."""
        return choose_by(heuristic, self.search, self.k, self._rng)

    def demonstrations(self) -> Demonstrations:
        """Record whole episodes of the teacher: 1,000 steps, or fewer if the graphs are large."""
        env, items = copy.copy(self), 0
        env.np_random, env._follow = np.random.default_rng(0), None
        steps: list[tuple[Any, ...]] = []
        while len(steps) < _DEMONSTRATED_STEPS and items < _DEMONSTRATED_ITEMS:
            observation, terminated = env.reset()[0], False
            while not terminated:
                action = env.suggestion(self._teacher)
                next_observation, reward, terminated, _, _ = env.step(action)
                steps.append((observation, action, reward, terminated))
                items += len(observation["graph"].nodes) + len(observation["graph"].edges)
                observation = next_observation
        observations, *columns = zip(*steps, strict=True)
        actions, rewards, ends = map(np.array, columns)
        arrays = padded(self.observation_space, observations)
        return Demonstrations(arrays, actions, np.roll(ends, 1), rewards, ends)

    def render(self) -> Any:
        """Return the objective after each step, and the nonzero values of the solution."""
        program, x = self.search.program, self.search.solution
        names = program.variables or [f"x{j}" for j in range(len(x))]
        moves = (
            f"move {move}: objective {program.sign * cost + 0.0:.10g}, "
            f"gap {primal_gap(cost, self.optimum):.4f}"
            for move, cost in enumerate(self._costs)
        )
        values = (f"{names[j]} = {x[j]:.15g}" for j in np.flatnonzero(x).tolist())
        return "\n".join([program.name, *moves, *values])

    def _observe(self) -> dict[str, Any]:
        search, legal = self.search, self.search.program.choosable
        moves_left = max(0, 1 - (len(self._costs) - 1) / self.moves)
        counts = np.array([search.stalled, np.count_nonzero(search.lp_delta[legal]) / self.k])
        progress = np.array([moves_left, search.bound_gap, *graph.softsign(counts)], np.float32)
        others = 0, len(search.program.row_lower) + 1  # The nodes that are not variables.
        mask = np.pad(legal, others).astype(np.int64)
        observation = {"graph": self._graph_builder.graph(), "progress": progress, MASK: mask}
        if self._shows_kinds:
            kinds = neighbourhoods(search, self.k, self._rng)
            observation["kinds"] = np.pad(kinds, [others, (0, 0)]).astype(np.int8)
        return observation


def _set_covers(
    rows: int, columns: int, density: float, split: str, count: int | None, seconds: float
) -> SetCovers:
    require_whole("rows", rows, 1, 100_000)
    require_whole("columns", columns, 2, 100_000)
    require_whole("n_instances", _UNLIMITED if count is None else count, 1, _UNLIMITED)
    require_number("density", density, 0, 1)
    require_among("split", split, SPLITS)
    if (nonzeros := rows * columns * density) > MOST_ITEMS // 2:
        raise InputError(
            f"rows × columns × density is {nonzeros:,.0f}, but can be at most {MOST_ITEMS // 2:,}."
        )
    return SetCovers(rows, columns, density, split, count or _UNLIMITED, seconds)
