import re
import shlex
from pathlib import Path

import pytest

import hgail
from hgail.cli.main import main

PAGE = Path(__file__).parents[2] / "docs" / "your-own-environment.md"


def test_the_page_runs_from_top_to_bottom(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for language, code in re.findall(r"```(\w+)\n(.*?)```", PAGE.read_text(), re.DOTALL):
        if file := re.match(r"# (\w+\.\w+)\n", code):
            Path(file[1]).write_text(code)
        elif language == "python":
            exec(code, {})
        else:
            for line in code.splitlines():
                assert not main(shlex.split(line)[1:]), line

    floor, plain, compiled = (
        hgail.evaluate(f"runs/{name}", 200, env="change.py:Change")["mean_return"]
        for name in ("floor", "change", "compiled")
    )
    assert floor < -3.5
    assert plain == compiled == pytest.approx(-2.3, abs=0.2)
    assert len(list(Path("runs/steps").rglob("progress.csv"))) == 4 and Path("steps.png").exists()
