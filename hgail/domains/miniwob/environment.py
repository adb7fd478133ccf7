"""`hgail/MiniWoB-v0`: MiniWoB++ tasks (Liu et al., 2018), as a choice among a page's actions."""

import difflib
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import gymnasium

from hgail.data.choices import Pointer
from hgail.data.demonstrations import Demonstrations
from hgail.domains.miniwob.browser import PageError, find_browser
from hgail.domains.miniwob.observations import observation_space, observe
from hgail.domains.miniwob.pages import actions_on, goal_of
from hgail.domains.miniwob.player import Player
from hgail.domains.miniwob.recordings import read_demonstrations
from hgail.errors import InputError, import_extra, require_among, require_number, require_whole

SPLITS = ("train", "test")  # Training pages have even seeds, and test pages odd ones.
_MAX_ACTIONS = 100_000


class MiniWoB(gymnasium.Env):
    """The reward is the page's raw reward at termination. Only a reward of 1 is a success.

    The browser starts at the first `reset`. docs/domains/miniwob.md describes the arguments.
    """

    metadata = {  # noqa: RUF012
        "render_modes": ["ansi", "rgb_array"],
        "render_fps": 1,
        "render_tells_episode": True,
    }
    evaluation_kwargs: ClassVar = {"split": "test"}

    def __init__(
        self,
        task: str = "click-button",
        data: str | None = None,
        min_reward: float = 1.0,
        split: str = "train",
        browser: str | None = None,
        tabs: int = 4,
        wait_ms: int = 0,
        traces: str | None = None,
        render_mode: str | None = None,
    ) -> None:
        require_among("split", split, SPLITS)
        require_number("min_reward", min_reward, -math.inf, math.inf)
        require_whole("tabs", tabs, 1, 1000)
        require_whole("wait_ms", wait_ms, 0, 10_000)
        page = _page_of(task)
        self.player: Player = Player(find_browser(browser), page, tabs, wait_ms)
        self.observation_space = observation_space()
        self.action_space = Pointer(_MAX_ACTIONS, over="actions")
        self.render_mode = render_mode
        self._task, self._split = task, split
        self._traces: Path | None = Path(traces).expanduser() if traces else None
        if self._traces:
            self._traces.mkdir(parents=True, exist_ok=True)
        self.demonstrations: Callable[[], Demonstrations] | None = None
        if data is not None:
            self.demonstrations = partial(read_demonstrations, data, task, min_reward)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._seed = 2 * int(self.np_random.integers(2**48)) + SPLITS.index(self._split)
        page = self.player.start(self._seed, self._split)
        self.goal = goal_of(self._task, page["utterance"])
        self.actions = actions_on(page["dom"], self.goal)
        self._trace = [f"goal: {self.goal.utterance}"]
        if self.goal.fields:
            self._trace.append(f"fields: {self.goal.fields}")
        return observe(self.actions, self.goal), {}

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Perform `self.actions[action]`. An index out of range, as `sample` gives, is a no-op."""
        page: dict[str, Any] = {"done": False}
        if 0 <= action < len(self.actions):
            chosen = self.actions[action]
            self._trace.append(chosen.describe(self.goal))
            text = "" if chosen.field is None else self.goal.fields[chosen.field]
            try:
                page = self.player.act(chosen.element.ref, text)
            except PageError as error:
                self._trace.append(f"the page was lost: {error}")
                page = {"done": True, "reward": -1}
        if page.get("dom"):
            self.actions = actions_on(page["dom"], self.goal)
        reward = float(page["reward"]) if page["done"] else 0.0
        if page["done"]:
            self._trace.append(f"reward: {reward:g}")
        if self._traces:  # Write at every step, since a wrapper may truncate the episode.
            file = self._traces / f"{self._task}-{self._seed}.txt"
            file.write_text("\n".join(self._trace) + "\n", "utf-8")
        info = {"is_success": reward >= 1, "raw_reward": reward}
        return observe(self.actions, self.goal), reward, page["done"], False, info

    def render(self) -> Any:
        if self.render_mode == "rgb_array":
            return self.player.screenshot()
        return "\n".join(self._trace) if self.render_mode == "ansi" else None

    def close(self) -> None:
        self.player.close()


def _page_of(task: str) -> Path:
    package = import_extra("miniwob", "miniwob", "hgail/MiniWoB-v0")
    pages = {page.stem: page for page in Path(package.__path__[0]).glob("html/miniwob/*.html")}
    if task not in pages:
        close = difflib.get_close_matches(str(task), pages, cutoff=0)
        raise InputError(f"MiniWoB has no task {task!r}. The nearest are {', '.join(close)}.")
    return pages[task]
