"""Runs the episodes of one task in one tab, with one round trip to the browser per step."""

import base64
import io
import json
import time
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from hgail.domains.miniwob.browser import REPLY_TIMEOUT, BrowserLost, PageError, Tab
from hgail.errors import RunError

_ATTEMPTS = 3
_TASK_AREA = {"x": 0, "y": 0, "width": 160, "height": 210, "scale": 1}
_IS_LOADED = "document.readyState == 'complete' && !!window.core?.cover_div"
# This script builds on core.js, which every MiniWoB++ page loads.
_PLAYER = """{
  core.EPISODE_MAX_TIME = 2 ** 31 - 1;  // Steps are limited, and not the time spent in learning.
  for (const name of ['countdownTimer', 'updateDisplay', 'canvasClear', 'prepareCanvas'])
    core[name] = () => false;
  window.alert = window.confirm = window.prompt = console.log = () => {};
  if (window.jQuery) jQuery.fx.off = true;

  const pause = ms => new Promise(resolve => setTimeout(resolve, ms));
  const report = async wait => {
    if (wait && !WOB_DONE_GLOBAL) await pause(wait);
    const outcome = {done: WOB_DONE_GLOBAL, reward: WOB_RAW_REWARD_GLOBAL};
    return JSON.stringify({...outcome, utterance: core.getUtterance(), dom: core.getDOMInfo()});
  };
  const press = key => {
    const fire = (type, keyCode, charCode = 0) => document.activeElement.dispatchEvent(
      new KeyboardEvent(type, {key, keyCode, charCode, bubbles: true, cancelable: true}));
    const code = key.toUpperCase().charCodeAt(0), character = key.charCodeAt(0);
    if (fire('keydown', code) && fire('keypress', character, character))
      document.execCommand('insertText', false, key);
    fire('keyup', code);
  };
  window.player = {
    async start(wait, seed, mode) {
      core.endEpisode(0);
      WOB_EPISODE_ID++;  // An episode's last click marks its element with the next one's number.
      document.activeElement?.blur();
      Math.seedrandom(seed);
      core.setDataMode(mode);
      core.startEpisodeReal();
      while (!WOB_TASK_READY) await pause(10);
      return report(wait);
    },
    act(wait, ref, text) {
      if (!WOB_DONE_GLOBAL) {
        core.elementClick(ref);
        [...text].forEach(press);
      }
      return report(wait);
    },
  };
}"""


class Player:
    """Each call returns the page's `utterance`, `dom`, `done` and `reward`.

    A page is determined by its seed, so after a crash the episode is replayed in a new browser.
    """

    def __init__(self, executable: str, page: Path, max_tabs: int, wait_ms: int) -> None:
        self._executable, self._url = executable, page.as_uri()
        self._max_tabs, self._wait_ms = max_tabs, wait_ms
        self._calls: list[str] = []
        self.tab: Tab | None = None

    def start(self, seed: int, mode: str) -> dict[str, Any]:
        self._calls = []
        try:
            return self._call("start", seed, mode)
        except PageError:  # The previous episode's last click may have navigated away.
            self._calls = []
            return self._call("start", seed, mode)

    def act(self, ref: int, text: str) -> dict[str, Any]:
        """Click an element and type. Raises `PageError` if that breaks or leaves the page."""
        return self._call("act", ref, text)

    def screenshot(self) -> np.ndarray:
        from PIL import Image

        assert self.tab is not None
        self.tab.call("Page.bringToFront")
        encoded = self.tab.call("Page.captureScreenshot", clip=_TASK_AREA)["data"]
        return np.asarray(Image.open(io.BytesIO(base64.b64decode(encoded))).convert("RGB"))

    def close(self) -> None:
        tab, self.tab = self.tab, None
        if tab:
            tab.close()

    def _call(self, name: str, *arguments: Any) -> dict[str, Any]:
        self._calls.append(f"player.{name}(...{json.dumps([self._wait_ms, *arguments])})")
        for attempt in range(1, _ATTEMPTS + 1):
            try:
                due = self._calls[-1:] if self.tab else self._calls
                tab = self.tab or self._open()
                return json.loads([tab.evaluate(script) for script in due][-1])
            except PageError:
                self.close()
                raise
            except BrowserLost as error:
                self.close()
                cause = error
                if attempt < _ATTEMPTS:
                    warnings.warn(f"The browser failed ({error}). Restarting it.", stacklevel=1)
        raise RunError(f"{self._executable} failed {_ATTEMPTS} times in a row: {cause}")

    def _open(self) -> Tab:
        tab = self.tab = Tab(self._executable, self._url, self._max_tabs)
        deadline = time.monotonic() + REPLY_TIMEOUT
        while time.monotonic() < deadline:
            with suppress(PageError):  # The task's page is still replacing the blank one.
                if tab.evaluate(_IS_LOADED):
                    break
            time.sleep(0.02)
        tab.evaluate(_PLAYER)
        return tab
