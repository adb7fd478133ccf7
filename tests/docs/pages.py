"""The manual's pages as blocks of code."""

import re
import shlex
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


class Block(NamedTuple):
    language: str
    code: str

    @property
    def file(self):
        """The name in a first line such as `# change.py`."""
        named = re.match(r"# (\w+\.\w+)\n", self.code)
        return named and Path(named[1])

    @property
    def commands(self):
        """Each as its words."""
        is_shell = self.language in ("", "sh", "bash")
        lines = self.code.replace("\\\n", " ").splitlines() if is_shell else []
        return [words for line in lines if (words := shlex.split(line, comments=True))]


def blocks_of(page):
    """The blocks of a page, or of one second-level section, as in `docs/runs.md#Export`."""
    name, _, section = Path(page).name.partition("#")
    text = (ROOT / page).with_name(name).read_text()
    if section:
        text = text.split(f"\n## {section}\n")[1].split("\n## ")[0]
    return [Block(*found) for found in re.findall(r"^```(\w*)\n(.*?)^```", text, re.S | re.M)]
