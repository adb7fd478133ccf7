"""Headless Chromium, controlled through the DevTools protocol over a pipe.

A pipe needs no driver and opens no port. The browser quits when the pipe closes, so it never
outlives this process.
"""

import itertools
import json
import os
import select
import shutil
import signal
import subprocess
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, cast

from hgail.errors import InputError, RunError

SETTING = "MINIWOB_CHROME_BINARY"
REPLY_TIMEOUT, _QUIT_TIMEOUT = 60, 5
_NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
_OFFLINE = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ^NOTFOUND",
)
_BARE = (
    "--headless",
    "--no-first-run",
    "--disable-gpu",
    "--disable-extensions",
    "--disable-crash-reporter",
    "--disable-background-timer-throttling",
    "--disable-renderer-backgrounding",
    "--password-store=basic",
    "--no-startup-window",
    # These pages take two thirds of the start-up time, even with no window.
    "--disable-features=InitialWebUI,WebUIOmniboxPopup,WebUIOmniboxAimPopup,PreloadTopChromeWebUI,"
    "SpareRendererForSitePerProcess",
)
# Chromium reads commands from descriptor 3, and answers on 4. The shell removes the profile, $0,
# even if this process is killed.
_LAUNCHER = ("/bin/sh", "-c", '"$@" 3<&0 4>&1 </dev/null >/dev/null; rm -rf -- "$0"')


class BrowserLost(RunError):
    """The browser or one of its tabs crashed or hung, and the browser has been closed."""


class PageError(RunError):
    """A script failed or its page was unloaded, but the browser is still running."""


def find_browser(given: str | None = None) -> str:
    """Return the given executable, or else the one in the environment variable or on PATH."""
    named = given or os.environ.get(SETTING)
    for name in [str(Path(named).expanduser())] if named else _NAMES:
        if found := shutil.which(name):
            return found
    missing = f"{named} is not an executable" if named else "none is on PATH"
    raise InputError(
        f"MiniWoB needs Chromium or Chrome, but {missing}. Install one with "
        f'"apt-get install chromium", or name it in {SETTING} or the argument "browser".'
    )


def command_line(executable: str, profile: Path) -> list[str]:
    # Chromium refuses to start its sandbox as root.
    unsandboxed = ["--no-sandbox"] if os.geteuid() == 0 else []
    own = ["--remote-debugging-pipe", f"--user-data-dir={profile}"]
    return [executable, *own, *_BARE, *_OFFLINE, *unsandboxed]


class Browser:
    def __init__(self, executable: str) -> None:
        self.executable, self.tabs = executable, 0
        profile = Path(tempfile.mkdtemp(prefix="hgail-browser-"))
        self._log = (profile / "errors.log").open("a+b")
        self.process = subprocess.Popen(
            [*_LAUNCHER, str(profile), *command_line(executable, profile)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=os.environ | {"XDG_CONFIG_HOME": str(profile)},
            start_new_session=True,  # Ctrl-C should reach only the parent, which saves the run.
        )
        self._commands = cast(IO[bytes], self.process.stdin)
        self._answers = cast(IO[bytes], self.process.stdout)
        self._numbers, self._unread = itertools.count(1), b""
        files = self._commands, self._answers, self._log
        self.close = weakref.finalize(self, _stop, self.process, files, profile)

    def call(self, method: str, session: str | None = None, **params: Any) -> dict[str, Any]:
        if not self.close.alive:
            raise BrowserLost("it was closed")
        request = {"id": next(self._numbers), "method": method, "params": params}
        try:
            addressed = request | {"sessionId": session} if session else request
            self._commands.write(json.dumps(addressed).encode() + b"\0")
            self._commands.flush()
            while (answer := self._receive()).get("id") != request["id"]:
                if answer.get("method") == "Inspector.targetCrashed":
                    raise OSError("a tab crashed")
        except OSError as error:
            self._log.seek(0)
            last_line = self._log.read().decode(errors="replace").strip().splitlines()[-1:]
            self.close()
            raise BrowserLost("; ".join([str(error), *last_line])) from error
        if "error" in answer:
            raise PageError(answer["error"]["message"])
        return answer["result"]

    def _receive(self) -> dict[str, Any]:
        waiting = select.poll()
        waiting.register(self._answers, select.POLLIN)
        while b"\0" not in self._unread:
            if not waiting.poll(1000 * REPLY_TIMEOUT):
                raise OSError(f"it gave no answer in {REPLY_TIMEOUT} s")
            if not (more := os.read(self._answers.fileno(), 2**20)):
                raise OSError("it quit")
            self._unread += more
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)


_running: weakref.WeakSet[Browser] = weakref.WeakSet()


class Tab:
    """A page, opened in a running browser that has fewer than `max_tabs` or else in a new one."""

    def __init__(self, executable: str, url: str, max_tabs: int) -> None:
        alike = (b for b in _running if b.executable == executable and b.close.alive)
        self.browser = next((b for b in alike if b.tabs < max_tabs), None) or Browser(executable)
        _running.add(self.browser)
        self._target = self.browser.call("Target.createTarget", url=url)["targetId"]
        attached = self.browser.call("Target.attachToTarget", targetId=self._target, flatten=True)
        self._session = attached["sessionId"]
        # Otherwise only the front tab would fire focus events and run animations.
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)
        self.browser.tabs += 1

    def call(self, method: str, **params: Any) -> dict[str, Any]:
        return self.browser.call(method, self._session, **params)

    def evaluate(self, script: str) -> Any:
        """Return the value of a JavaScript expression, awaiting it if it is a promise."""
        answer = self.call(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        if "exceptionDetails" in answer:
            raise PageError(answer["result"].get("description", "a script failed").splitlines()[0])
        return answer["result"].get("value")

    def close(self) -> None:
        self.browser.tabs -= 1
        if self.browser.tabs:
            with suppress(RunError):
                self.browser.call("Target.closeTarget", targetId=self._target)
        else:
            self.browser.close()


def _stop(process: subprocess.Popen[bytes], files: tuple[IO[bytes], ...], profile: Path) -> None:
    for file in files:
        with suppress(BrokenPipeError):
            file.close()
    with suppress(subprocess.TimeoutExpired):
        process.wait(_QUIT_TIMEOUT)
    with suppress(ProcessLookupError, PermissionError):  # The renderers share its process group.
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    shutil.rmtree(profile, ignore_errors=True)
